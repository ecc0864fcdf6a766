"""Reads and writes the policy's files by running commands as the policy's user."""

import base64
import binascii
import errno
import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress

_ERRORS = {os.strerror(code): code for code in errno.errorcode}
_READ = """
read_file() {
    size=$(stat -Lc %s -- "$1") || return
    [[ -d $1 ]] && echo ": Is a directory" && return 1
    [[ ! -f $1 ]] && echo ": Not a regular file" && return 1
    ((size > $2)) && echo ": The file is larger than $2 bytes" && return 1
    head -c "$2" -- "$1" | base64
    return "${PIPESTATUS[0]}"
}
"""

Execute = Callable[[str], tuple[int, str]]
"""Runs a bash script in the workspace, and gives its exit code and all that it printed."""


class CommandFiles:
    def __init__(self, execute: Execute, has_room: Callable[[int], bool] = lambda _: True) -> None:
        self._execute, self._has_room = execute, has_room

    def read(self, path: str, max_bytes: int) -> str:
        return _decoded(self._run(f"{_READ}read_file {_quoted(path)} {max_bytes}"))

    def write(self, path: str, text: str) -> None:
        data, file = text.encode(errors="surrogateescape"), _quoted(path)
        if not self._has_room(len(data)):
            raise OSError(errno.EDQUOT, "That would go over the disk limit")
        self._run(
            f"[[ -e {file} && ! -f {file} && ! -d {file} ]] && "
            'echo ": Not a regular file" && exit 1\n'
            f'mkdir -p -- "$(dirname -- {file})" &&\n'
            f"printf %s '{base64.b64encode(data).decode()}' | base64 -d >{file}"
        )

    def tree(self, path: str, max_depth: int, max_entries: int) -> list[str]:
        listing = self._run(
            f"cd -- {_quoted(path)} && ls >/dev/null || exit\n"
            f"find . -xdev -mindepth 1 -maxdepth {max_depth} -name '.*' -prune -o "
            r"-type d -printf '%d %P/\0' -o -printf '%d %P\0' 2>&- | "
            f"sort -zk1,1n -k2 | head -zn {max_entries} | base64"
        )
        return [entry.partition(" ")[2] for entry in _decoded(listing).split("\0")[:-1]]

    def texts(
        self, paths: list[str], max_bytes: int, total_bytes: int
    ) -> Iterator[tuple[str, str]]:
        paths = [path for path in paths if not path.endswith("/")]
        answers = self._run(
            f"{_READ}left={total_bytes}; for path in {' '.join(map(_quoted, paths))}; do\n"
            f'read_file "$path" $((left < {max_bytes} ? left : {max_bytes})) && ((left -= size))\n'
            "echo -n '|'; done"
        )
        for path, answer in zip(paths, answers.split("|"), strict=False):
            with suppress(OSError):
                yield path, _decoded(answer)

    def _run(self, script: str) -> str:
        code, output = self._execute(f"export LC_ALL=C; {script}")
        if code:
            cause = output.strip().rpartition(": ")[2] or "The file could not be reached"
            raise OSError(_ERRORS.get(cause, errno.EIO), cause[:200])
        return output


def _quoted(path: str) -> str:
    if "\0" in path:
        raise OSError(errno.EINVAL, "The path contains a NUL character")
    return shlex.quote(path if path.startswith("/") else f"./{path}")


def _decoded(text: str) -> str:
    try:
        data = base64.b64decode("".join(text.splitlines()), validate=True)
    except (binascii.Error, ValueError):
        raise OSError(errno.EIO, "The file could not be read") from None
    return data.decode(errors="surrogateescape")
