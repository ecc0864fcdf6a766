"""A patch given as a shell command, as in `cd src && apply_patch <<'END'`."""

import re
import shlex
from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness_space.calls import ToolCall, ToolResult
from harness_space.tools.patch_tool import Call, Writes, refusal, run_patch
from harness_space.tools.patches import BadPatch

if TYPE_CHECKING:
    from harness_space.config.settings import PatchCalls

_PREAMBLE = re.compile(r"\s*+(?:(?:cd|mkdir|set) [^\n;&|<]*+(?:&&|;|\n)\s*+)*+")
_HEREDOC = r"<<-?[ \t]*(?P<quote>['\"]?)(?P<mark>[\w-]+)(?P=quote)[ \t]*"
_SHOW_FOLDER = "printf '\\nfolder=%s\\n' \"$PWD\""
_FOLDER = re.compile(r"^folder=(/.*)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class PatchCommand:
    """The shell runs `preamble` itself. `text` is the rest, and calls the program `name`."""

    name: str
    preamble: str
    text: str

    def patch(self) -> str:
        first, *lines = self.text.rstrip().split("\n")
        for form in (rf"{self.name}[ \t]*{_HEREDOC}", rf"cat[ \t]*{_HEREDOC}\|[ \t]*{self.name}"):
            if heredoc := re.fullmatch(form, first.rstrip()):
                # As in a shell, the input's end also ends the document.
                end = lines.index(heredoc["mark"]) if heredoc["mark"] in lines else len(lines)
                if not lines[end + 1 :]:
                    return "\n".join(lines[:end])
        try:
            words = shlex.split(self.text)
        except ValueError:
            words = []
        if len(words) == 2 and "\n" in words[1]:
            return words[1]
        raise BadPatch(f"{self.name} must be the whole command, with the patch in a here-document")


def patch_command(name: str, line: str) -> PatchCommand | None:
    """None if the command is not for the program `name`, and so is the shell's to run."""
    text = _PREAMBLE.sub("", line, count=1)
    if re.match(rf"(?:cat[ \t]*{_HEREDOC}\|[ \t]*)?{name}(?![^\s<])", text):
        return PatchCommand(name, line.removesuffix(text), text)
    return None


def run_patch_command(
    command: PatchCommand, calls: "PatchCalls", shell: ToolCall, argument: str, call: Call
) -> tuple[ToolResult, Writes]:
    """Paths start in the shell's folder. `shell` is the call whose `argument` held the command."""
    try:
        patch = command.patch()
    except BadPatch as problem:
        return refusal(problem), []
    asking = ToolCall(shell.tool, {**shell.arguments, argument: command.preamble + _SHOW_FOLDER})
    answer = call(asking)
    folders = _FOLDER.findall(answer.output)
    if answer.exit_code or not folders:
        return ToolResult(answer.output, answer.exit_code or 1, answer.done), [(asking, answer)]
    result, writes = run_patch(patch, calls, call, folders[-1])
    return result, [(asking, answer)] * bool(command.preamble.strip()) + writes
