"""Runs a task's `tests/test.sh`, and reads the reward that it writes."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from harness_gym.envs.harbor.protection import Protected
from harness_gym.envs.harbor.task_container import TaskContainer
from harness_gym.envs.sandbox.checker_slots import checker_slot
from harness_gym.envs.sandbox.copy_files import TaskFile

_LOGS = "/logs/verifier"
_FAILED_DOWNLOAD = re.compile(
    r"^.*(?:Temporary failure (?:resolving|in name resolution)|Could not resolve (?:host|proxy|')"
    r"|Failed to (?:fetch|download)|Network is unreachable|Name or service not known|dns error"
    r"|EAI_AGAIN|ENOTFOUND|No matching distribution found|unable to resolve host address"
    r"|Unable to locate package|\buvx?: (?:command )?not found).*",
    re.MULTILINE,
)
_MISSING_PROGRAM = re.compile(
    r"^.*(?:command not found|No module named '?pytest|bad interpreter|cannot execute).*",
    re.MULTILINE,
)
_LOOKS_AT_PROCESSES = re.compile(
    rb"^[^#\n]{0,200}?(\b(?:pgrep|pidof|process_iter)\b|\bps[\"', ]+(?:aux|-[eACp])"
    rb"|\bservice[\"', ]+[\w.-]+[\"', ]+status\b)",
    re.MULTILINE,
)
# The reward is read at once, by bash itself. A file that the checker could not have written over
# is not its own, and neither is one that comes back after the checker has ended.
_RUN = f"""
(/tests/test.sh) >{_LOGS}/test-stdout.txt 2>&1
forged=
for file in {_LOGS}/reward.{{json,txt}}; do
    text=absent
    [[ -f $file ]] && IFS= read -rN 30000 text <$file
    [[ -L $file || -e $file && ! -w $file ]] && forged=yes
    printf '%s\\0' "$text"
done
if others=(/proc/[0-9]*) && ((${{#others[@]}} > 2)); then
    rm -f {_LOGS}/reward.{{json,txt}}; sleep 1
    [[ -e {_LOGS}/reward.json || -e {_LOGS}/reward.txt ]] && forged=yes
fi
printf %s $forged"""
_OUTPUT = f"head -c 100000 {_LOGS}/test-stdout.txt; tail -c 100000 {_LOGS}/test-stdout.txt; :"


@dataclass(frozen=True)
class Verdict:
    """With no `reward`, `problem` says why. `terms` are the numbers of a `reward.json`.

    `withheld` are the changes that the checker was not shown.
    """

    reward: float | None
    problem: str = ""
    output: str = ""
    terms: dict[str, float] = field(default_factory=dict)
    is_from_json: bool = False
    withheld: frozenset[Protected] = frozenset()

    @property
    def is_full(self) -> bool:
        return self.reward is not None and self.reward >= 1 - 1e-9

    @property
    def failed_download(self) -> str:
        """The line of the checker's output that shows one."""
        return failed_download_in(self.output)

    @property
    def complaint(self) -> str:
        """Any sign that the checker did not run as its author meant."""
        shown = self.failed_download or _first_line(_MISSING_PROGRAM, self.output)
        return "; ".join(filter(None, (self.problem, shown and f"the checker printed {shown!r}")))


def looks_at_processes(tests: Sequence[TaskFile]) -> str:
    """The command with which these tests seem to look for a running program, if any."""
    scripts = (file.content or b"" for file in tests if file.path.endswith((".sh", ".py")))
    found = next(filter(None, map(_LOOKS_AT_PROCESSES.search, scripts)), None)
    return " ".join(re.findall(r"[\w.-]+", found[1].decode())) if found else ""


def failed_download_in(output: str) -> str:
    return _first_line(_FAILED_DOWNLOAD, output)


def run_checker(box: TaskContainer, tests: Sequence[TaskFile], expects_json: bool) -> Verdict:
    """Without `expects_json`, a `reward.json` counts only if the tests show a sign of one."""
    verifier = box.task.config.verifier
    planted = f"find /tests ! -type d -newerct @{box.started} -delete"
    clear = (
        f"{planted if box.image_has_tests else 'rm -rf /tests'}; "
        f"[[ -d /logs && ! -L /logs ]] || rm -f /logs; rm -rf {_LOGS} && mkdir -p {_LOGS} && "
        f"chmod a+rx /logs && chmod 777 {_LOGS}"
    )
    box.container.put("/tests", [] if box.task.bundles_tests else tests, first=clear)
    box.container.request("chmod -R a+rX /tests && chmod a+x /tests/test.sh")
    login = box.login(verifier.user, verifier.env)
    with checker_slot():
        done = box.host.run(_RUN, box.limits.checker_seconds + 1, login)
    output = box.container.request(f"[[ -f {_LOGS}/test-stdout.txt ]] && {{ {_OUTPUT}; }}; :")
    if done.cause != "disk":
        box.host.require_room()
    if done.stdout.count("\0") != 2:
        return Verdict(None, f"the checker was stopped: {done.stopped or 'it was killed'}", output)
    as_json, as_text, is_forged = done.stdout.split("\0")
    if is_forged:
        return Verdict(0.0, "a program other than the checker wrote the reward file")
    source = b"\n".join(file.content or b"" for file in tests).replace(b"ctrf.json", b"")
    if not expects_json and b"reward.txt" in source and not re.search(rb"\.json|rewardkit", source):
        # Only the policy's code, which the checker may run, can have written it.
        as_json = "absent"
    try:
        reward, terms = _parsed(as_json, as_text)
    except (ValueError, OverflowError, RecursionError) as error:
        return Verdict(None, str(error), output)
    return Verdict(reward, "", output, terms, as_json != "absent")


def _parsed(as_json: str, as_text: str) -> tuple[float, dict[str, float]]:
    """Of several numbers, the one called `reward`, or else their mean."""
    if as_json == as_text == "absent":
        raise ValueError("the checker wrote no reward file")
    name, text = ("reward.txt", as_text) if as_json == "absent" else ("reward.json", as_json)
    try:
        found = float(text) if name == "reward.txt" else json.loads(text)
    except ValueError:
        found = None
    named: dict[str, Any] = found if isinstance(found, dict) else {"reward": found}
    if not named or not all(
        isinstance(n, int | float) and math.isfinite(n) for n in named.values()
    ):
        raise ValueError(f"the checker's {name} holds {text[:80]!r}, which is no finite reward")
    terms = {key: float(number) for key, number in named.items()}
    return terms.get("reward", fmean(terms.values())), terms if len(terms) > 1 else {}


def _first_line(pattern: re.Pattern[str], output: str) -> str:
    found = pattern.search(output)
    return " ".join(found[0].split())[:200] if found else ""
