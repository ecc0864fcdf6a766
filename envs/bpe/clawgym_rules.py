"""The scratchpad's rules for ClawGym. They read calls and results, and never the sandbox."""

import posixpath
import re
from collections.abc import Mapping
from typing import Any, ClassVar

from harness_gym.envs.bpe.belief import Belief, call_text
from harness_gym.envs.bpe.shell_effects import file_effects
from harness_gym.envs.bpe.wording import keywords, one_line
from harness_gym.envs.clawgym import tools
from harness_gym.envs.sandbox.layout import NOTES, WORKSPACE
from harness_space import ToolCall, ToolResult

_SHOWN_CHARS = 120
_LONGEST_PATH = 300
_TASK_WORDS = {
    "code_change": "bug code debug fix function implement module pytest refactor script tests",
    "data_analysis": "aggregate average columns compute csv data metrics rows statistics total",
    "document_writing": "article document draft email letter markdown notes summarize summary",
    "file_management": "archive backup copy delete duplicates folders move organize rename",
    "web_research": "cite http page pages research search sources url web website",
}
_STATES = {"exists": ["missing"], "missing": ["exists", "read", "written", "edited"]}
_GOES_HOME = re.compile(rf"\s*cd {re.escape(WORKSPACE)}/? *&& *")
_CHANGES_FOLDER = re.compile(r"\b(cd|pushd|popd|source|eval)\b|(^|[;&|(\n])\s*\.\s")
_SIDE_FILE = re.compile(rf"{re.escape(NOTES)}/[\w.-]+")
_SHOWS_SIDE_FILE = re.compile(rf"""\s*cat(?: -n| --)* (['"]?){_SIDE_FILE.pattern}\1\s*""")


class ClawGymRules:
    """Every fact carries the step at which it was seen, since a later program may undo it."""

    top_k: ClassVar[int] = 6
    ends_with_answer: ClassVar[bool] = True

    def __init__(self, task: str) -> None:
        self.objective, self.start = task, ""
        words = keywords(re.sub(r"\W", " ", task))
        hits = {name: len(words.intersection(cues.split())) for name, cues in _TASK_WORDS.items()}
        self.task_type = max(hits, key=hits.__getitem__) if any(hits.values()) else "other_work"
        self.finds: list[tuple[str, str]] = []
        self.belief = Belief(landmark="read")
        self._shell_has_moved = False

    def action(self, tool: str, arguments: Mapping[str, Any]) -> str:
        return call_text(tool, arguments)

    def is_rejected(self, result: ToolResult) -> bool:
        """A command that fails has still run, and is often how the work gets done."""
        return False

    def only_reads_side_file(self, tool: str, arguments: Mapping[str, Any]) -> bool:
        if tool == tools.EDITOR.name and arguments["command"] == "view":
            return bool(_SIDE_FILE.fullmatch(arguments["path"]))
        return tool == tools.BASH.name and bool(_SHOWS_SIDE_FILE.fullmatch(arguments["command"]))

    def observe(self, call: ToolCall, result: ToolResult) -> None:
        if call.tool == tools.EDITOR.name:
            self._editor(call.arguments, result)
            return
        given = " ".join(map(str, call.arguments.values()))
        if call.tool == tools.BASH.name:
            if homing := _GOES_HOME.match(given):
                given, self._shell_has_moved = given[homing.end() :], False
            self._shell_has_moved |= bool(_CHANGES_FOLDER.search(given))
            for path, effect in file_effects(given, result):
                if path.startswith("/") or not self._shell_has_moved:
                    self._file(path, effect)
        outcome = f"failed (exit {result.exit_code})" if result.exit_code else "succeeded"
        printed = result.output.rstrip().removesuffix(f"[exit code {result.exit_code}]")
        last_line = one_line(printed.rstrip().rpartition("\n")[2], _SHOWN_CHARS)
        ending = f"ending in: {last_line}" if last_line else "with no output"
        self.belief.link(f"`{one_line(given, _SHOWN_CHARS)}`", outcome, ending)

    def _editor(self, arguments: Mapping[str, Any], result: ToolResult) -> None:
        path, operation, output = arguments["path"], arguments["command"], result.output
        if result.exit_code:
            if output.endswith(": No such file or directory."):
                self._file(path, "missing")
        elif operation != "view":
            self._file(path, "written" if operation == "create" else "edited")
        elif re.match(r" *\d+\t|\(The file is empty\.\)", output):
            self._file(path, "read")
        else:
            for entry in output.split("\n"):
                if entry and not entry.startswith(("(The folder is empty", "[... ")):
                    self._file(posixpath.join(path, entry), "exists")

    def _file(self, path: str, effect: str) -> None:
        name = posixpath.normpath(posixpath.join(WORKSPACE, path)).removeprefix(f"{WORKSPACE}/")
        if name != one_line(name, _LONGEST_PATH) or name == WORKSPACE:
            return
        belief = self.belief
        if effect == "missing":
            for inside in [each for each in belief.nodes if each.startswith(f"{name}/")]:
                belief.flag(inside, ["missing"], _STATES["missing"])
                belief.link(inside, "missing from", posixpath.dirname(inside))
        is_given = "written" not in belief.nodes.get(name, ())
        state = "missing" if effect == "missing" else "exists"
        belief.flag(name, {state, effect}, _STATES[state])
        folder, base = posixpath.split(name)
        belief.link(name, "missing from" if effect == "missing" else "in", folder or ".")
        if effect == "read" and is_given and not name.startswith("/"):
            self.finds.append((base.lower(), folder or "."))
