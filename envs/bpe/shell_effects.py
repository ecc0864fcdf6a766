"""What a shell command and its result prove about files. Where in doubt, they prove nothing."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from harness_space import ToolResult

_LONGEST_COMMAND = 2000
_HEREDOC = re.compile(r"([^\n]*?)<<-? ?(['\"]?)(\w+)\2([^\n]*)\n")
# Anything that the shell expands, or after which exit code 0 no longer vouches for every part.
_UNCERTAIN = re.compile(r"[$`*?\[\]{}~|;()<#\\\n]|(?<!&)&(?!&)|\d>")
_QUOTED = re.compile(r"'[^']*'|\"[^\"$`\\]*\"")
_NOT_FOUND = re.compile(
    r"^(?:cat: |ls: cannot access '|head: cannot open ')([\w./-]+)(?:'| ?' for reading)?"
    r": No such file or directory$",
    re.MULTILINE,
)
_EFFECTS = {"cat": "read", "touch": "exists", "mkdir": "exists", "rm": "missing"}
_PLAIN_FLAGS = {"-p", "-f", "-r", "-rf", "-fr", "-n", "-1"}


def file_effects(command: str, result: ToolResult) -> Iterator[tuple[str, str]]:
    """Pairs of a path, as the command has it, and "exists", "read", "written" or "missing"."""
    parts = _simple_parts(command)
    if result.exit_code:
        if len(parts) == 1:
            named = set(parts[0]).intersection(_NOT_FOUND.findall(result.output))
            yield from ((path, "missing") for path in sorted(named))
        return
    for words in parts:
        written = []
        while len(words) > 2 and words[-2] in (">", ">>"):
            written.append(words[-1])
            words = words[:-2]
        program, *paths = [word for word in words if word not in _PLAIN_FLAGS] or [""]
        if not any(path.startswith(("-", ">")) for path in paths):
            if program in _EFFECTS:
                yield from ((path, _EFFECTS[program]) for path in paths)
            elif program == "mv" and len(paths) == 2 and "-n" not in words:
                yield from ((paths[0], "missing"), (paths[1], "exists"))
            elif program == "ls" and len(parts) == 1 and len(paths) < 2 and not written:
                yield from _listed("".join(paths), result.output)
        yield from ((path, "written") for path in written if not path.startswith("/dev/"))


def _listed(folder: str, output: str) -> Iterator[tuple[str, str]]:
    for entry in output.split("\n"):
        if entry and not entry.startswith("["):
            # Given a file, ls prints its path.
            yield entry if entry == folder else posixpath.join(folder, entry), "exists"


def _simple_parts(command: str) -> list[list[str]]:
    """The words of each command in a chain of `&&`; none if it is anything cleverer."""
    command = command.strip()
    if heredoc := _HEREDOC.match(command[:_LONGEST_COMMAND]):
        lines = command.split("\n")
        if heredoc[3] not in lines or lines.index(heredoc[3]) != len(lines) - 1:
            return []
        command = heredoc[1] + heredoc[4]
    if len(command) > _LONGEST_COMMAND or _UNCERTAIN.search(_QUOTED.sub("", command)):
        return []
    lexer = shlex.shlex(command, posix=True, punctuation_chars="&>")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:
        return []
    if sum(word in ("&&", ">", ">>") for word in words) != len(
        re.findall("&&|>>?", _QUOTED.sub("", command))
    ):
        return []
    parts: list[list[str]] = [[]]
    for word in words:
        if word == "&&":
            parts.append([])
        else:
            parts[-1].append(word)
    return parts
