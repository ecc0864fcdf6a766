"""Runs a task's `tests/test.sh`, and reads the reward that it writes."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from harness_gym.envs.harbor.task_container import TaskContainer
from harness_gym.envs.sandbox.grading_turns import grading_turn
from harness_gym.envs.sandbox.placing import TaskFile

_LOGS = "/logs/verifier"
_DOWNLOADS = re.compile(
    rb"^[^#\n]*(?:\b(?:apt(?:-get)?|apk|yum|dnf|pip3?|uv|npm|yarn|pnpm|conda|gem|cargo)\s+"
    rb"(?:-\S+\s+)*(?:install|add|update|sync|run|ci|pip|tool)\b|\b(?:uvx|npx)\s|\bgit\s+clone\b"
    rb"|\b(?:curl|wget)\b.*://(?!localhost|127\.))",
    re.MULTILINE,
)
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
# The reward is read at once, by bash itself, before anything else can change it.
_RUN = f"""
(/tests/test.sh) >{_LOGS}/test-stdout.txt 2>&1
for name in reward.json reward.txt; do
    text=absent
    [[ -f {_LOGS}/$name ]] && IFS= read -rN 30000 text <{_LOGS}/$name
    printf '%s\\0' "$text"
done"""
_WATCH_FOR_WRITERS = f"""
rm -f {_LOGS}/reward.{{json,txt}}; sleep 1
[[ -e {_LOGS}/reward.json || -e {_LOGS}/reward.txt ]] && printf rewritten"""
_OUTPUT = f"head -c 100000 {_LOGS}/test-stdout.txt; tail -c 100000 {_LOGS}/test-stdout.txt; :"


@dataclass(frozen=True)
class Verdict:
    """With no `reward`, `problem` says why. `terms` are the numbers of a `reward.json`."""

    reward: float | None
    problem: str = ""
    output: str = ""
    terms: dict[str, float] = field(default_factory=dict)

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


def download_in(scripts: Sequence[TaskFile]) -> str:
    """The first line of these shell scripts that looks like a download."""
    for file in scripts:
        if file.path.endswith(".sh"):
            for line in (file.content or b"").split(b"\n"):
                if _DOWNLOADS.match(line[:1000]):
                    return line.decode(errors="replace").strip()[:200]
    return ""


def failed_download_in(output: str) -> str:
    return _first_line(_FAILED_DOWNLOAD, output)


def run_checker(box: TaskContainer, tests: Sequence[TaskFile], has_jobs: bool = False) -> Verdict:
    """`has_jobs` says that some of the policy's processes go on meanwhile."""
    verifier = box.task.config.verifier
    planted = f"find /tests ! -type d -newerct @{box.started} -delete"
    clear = (
        f"{planted if box.image_has_tests else 'rm -rf /tests'}; "
        f"[[ -d /logs && ! -L /logs ]] || rm -f /logs; rm -rf {_LOGS} && mkdir -p {_LOGS} && "
        f"chmod a+rx /logs && chmod 777 {_LOGS}"
    )
    box.use_network(box.checker_network)
    box.container.put("/tests", tests, first=clear)
    box.container.request("chmod -R a+rX /tests && chmod a+x /tests/test.sh")
    login = box.login(verifier, verifier.env)
    with grading_turn():
        script = _RUN + _WATCH_FOR_WRITERS * has_jobs
        done = box.host.run(script, box.limits.checker_seconds + has_jobs, login)
    output = box.container.request(f"[[ -f {_LOGS}/test-stdout.txt ]] && {{ {_OUTPUT}; }}; :")
    if done.cause != "disk":
        box.host.require_room()
    if done.stdout.count("\0") != 2:
        return Verdict(None, f"the checker was stopped: {done.stopped or 'it was killed'}", output)
    as_json, as_text, is_rewritten = done.stdout.split("\0")
    if is_rewritten:
        return Verdict(0.0, "a process that the policy left running wrote a reward file")
    source = b"\n".join(file.content or b"" for file in tests)
    if b"reward.txt" in source and b".json" not in source.replace(b"ctrf.json", b""):
        # Only the policy's code, which the checker may run, can have written the other.
        as_json = "absent"
    try:
        reward, terms = _parsed(as_json, as_text)
    except (ValueError, OverflowError, RecursionError) as error:
        return Verdict(None, str(error), output)
    return Verdict(reward, "", output, terms)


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
