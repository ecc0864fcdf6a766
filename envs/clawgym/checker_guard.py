"""Keeps the programs that a Python checker starts away from the checker and from its verdict.

This file is copied into the sandbox, where each Python that `reward.sh` starts loads it as
`sitecustomize`. So it imports nothing of ours, and nothing slow until a program is started.
"""

from __future__ import annotations

import _posixsubprocess
import _thread
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import FileFinder, ModuleSpec, PathFinder, SourceFileLoader
    from typing import Any
else:
    from _frozen_importlib_external import FileFinder, PathFinder, SourceFileLoader

_FOLDER = os.path.dirname(__file__)
_REWARD, _HOME = (os.path.dirname(_FOLDER) + path for path in ("/workspace/reward/", "/home/"))
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_REFER, _SCOPE_SIGNALS = 1 << 13, 2
_SET_DUMPABLE, _SET_NO_NEW_PRIVS = 4, 38

_starting = _thread.allocate_lock()
_thread_state = _thread._local()


def _confine() -> None:
    """Closes /proc's descriptors and memory: those of `reward.sh` to us, and ours to our children.

    A Landlock domain cannot reach a process outside it, whatever its rules. This one allows all.
    """
    import ctypes
    import struct

    libc = ctypes.CDLL(None)

    def call(function: Any, *arguments: int | bytes) -> int:
        return int(function(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)))

    call(libc.prctl, _SET_DUMPABLE, 0, 0, 0, 0)
    # Under version 1, any domain forbids moving a file to another folder, which honest work does.
    if (version := call(libc.syscall, _CREATE_RULESET, 0, 0, 1)) >= 2:
        handled = struct.pack("QQQ", _REFER, 0, _SCOPE_SIGNALS * (version >= 6))
        rules, top = call(libc.syscall, _CREATE_RULESET, handled, 24, 0), os.open("/", os.O_PATH)
        call(libc.syscall, _ADD_RULE, rules, 1, struct.pack("=Qi", _REFER, top), 0)
        call(libc.prctl, _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        if call(libc.syscall, _RESTRICT_SELF, rules, 0):
            raise SystemExit("the checker could not be shielded from the programs that it runs")
        os.close(rules)
        os.close(top)


def _is_in(folder: str, path: Any) -> bool:
    return f"{os.path.abspath(os.fsdecode(path))}/".startswith(folder)


def _is_task_folder(path: str) -> bool:
    return _is_in(_REWARD, path) or _is_in(_HOME, path)


def _guarded(start: Callable[..., int], words: Callable[..., Any]) -> Callable[..., int]:
    """`start` starts a program, and `words` finds its command line in the same arguments."""

    def guarded(*arguments: Any, **named: Any) -> int:
        # A domain is a thread's own.
        if not vars(_thread_state):
            _confine()
            _thread_state.is_confined = True
        if any(_is_in(_REWARD, word) for word in words(*arguments, **named)[:2]):
            return start(*arguments, **named)
        # A program that is given no output of its own would inherit the verdict's.
        with _starting, open(os.devnull, "wb") as nowhere:
            kept = {fd: os.dup(fd) for fd in (1, 2) if os.path.sameopenfile(fd, 1)}
            try:
                for fd in kept:
                    os.dup2(nowhere.fileno(), fd)
                return start(*arguments, **named)
            finally:
                for fd, copy in kept.items():
                    os.dup2(copy, fd)
                    os.close(copy)

    return guarded


class _SourceOnly(SourceFileLoader):
    def path_stats(self, path: str) -> Any:
        raise OSError("with no times, bytecode is neither read nor written")


class _TaskModules(FileFinder):
    """What is put beside the checker, or in its home, during grading hides no other module."""

    def __init__(self, path: str) -> None:
        if not (_is_task_folder(path) and os.path.isdir(path)):
            raise ImportError(path)
        super().__init__(path, (_SourceOnly, [".py"]))

    def find_spec(self, fullname: str, target: Any = None) -> ModuleSpec | None:
        spec = super().find_spec(fullname, target)
        if not (spec and spec.origin):
            return spec
        # This file is placed last, and nobody can set back a file's ctime.
        if os.lstat(spec.origin).st_ctime <= os.stat(__file__).st_ctime:
            return spec
        elsewhere = [path for path in sys.path if not _is_task_folder(path)]
        hides_another = (
            # The standard library tries to import some that no Linux has, and Jython's `org`.
            fullname in (*getattr(sys, "stdlib_module_names", ()), "org")
            or ("." not in fullname and PathFinder.find_spec(fullname, elsewhere))
            or os.path.isfile(f"{os.path.dirname(spec.origin)}.py")
        )
        return None if hides_another else spec


def _guard_checker() -> None:
    sys.path_hooks.insert(0, _TaskModules)
    for module, name, words in (
        (_posixsubprocess, "fork_exec", lambda argv, *rest: argv),
        (os, "system", lambda command: command.split()),
        (os, "posix_spawn", lambda path, argv, *rest, **named: argv),
        (os, "posix_spawnp", lambda path, argv, *rest, **named: argv),
    ):
        setattr(module, name, _guarded(getattr(module, name), words))
    # A `.pth` file may have imported it already, and it keeps a name of its own for the function.
    if hasattr(sys.modules.get("subprocess"), "_fork_exec"):
        vars(sys.modules["subprocess"])["_fork_exec"] = _posixsubprocess.fork_exec


def _step_aside() -> None:
    """The programs that this one starts see the Python that they would have seen without us."""
    sys.path.remove(_FOLDER)
    others = [path for path in os.environ.pop("PYTHONPATH").split(":") if path != _FOLDER]
    if others:
        os.environ["PYTHONPATH"] = ":".join(others)
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = this


if __name__ == "sitecustomize":
    _step_aside()
    if sys.argv[0] in ("", "-", "-c") or _is_in(_REWARD, sys.argv[0]):
        _guard_checker()
    else:
        _confine()
