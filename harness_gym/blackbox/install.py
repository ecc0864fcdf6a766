"""Finds an installed program, and the least of this machine that it needs to read."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from harness_gym.blackbox.adapter import Adapter
from harness_gym.envs.sandbox.interpreter import find_interpreter
from harness_space import UsageError

# Not the whole of a prefix, since people keep projects and keys beside these.
_PREFIX_PARTS = ("bin", "lib", "lib64", "pyvenv.cfg")


@dataclass(frozen=True)
class Install:
    """`command` names the interpreter too, so that the PATH that tasks see stays as it is."""

    command: list[str]
    readable: list[str]


def find_install(adapter: Adapter, program: str | os.PathLike[str] | None) -> Install:
    wanted = os.path.expanduser(adapter.program if program is None else program)
    found = shutil.which(wanted)
    if found is None:
        where = "is not a program" if "/" in wanted else "is not on PATH"
        raise UsageError(f"{adapter.name} needs {wanted!r}, which {where}. {adapter.install_hint}")
    real = Path(found).resolve()
    packages = [folder for folder in real.parents if folder.name == "node_modules"]
    readable = [str(packages[-1] if packages else real)]
    readable += [os.path.abspath(os.path.expanduser(path)) for path in adapter.readable]
    interpreter, *options = _interpreter(real, Path(found).absolute().parent) or [""]
    if not interpreter:
        return Install([str(real)], readable)
    if Path(interpreter).name.startswith("python"):
        prefixes = find_interpreter(interpreter).prefixes
        readable += [f"{prefix}/{part}" for prefix in prefixes for part in _PREFIX_PARTS]
    else:
        interpreter = os.path.realpath(interpreter)
        readable += [interpreter, str(Path(interpreter).parent.parent / "lib")]
    return Install([interpreter, *options, str(real)], readable)


def _interpreter(script: Path, found_in: Path) -> list[str]:
    with script.open("rb") as file:
        first_line = file.readline(4096)
    if not first_line.startswith(b"#!"):
        return []
    # Where a venv's path is long or has spaces, pip starts its scripts through /bin/sh.
    if (script.parent.parent / "pyvenv.cfg").is_file():
        return [str(script.with_name("python"))]
    words = os.fsdecode(first_line[2:]).split()
    if not words or Path(words[0]).name != "env":
        return words
    name, *options = [word for word in words[1:] if word != "-S"] or [""]
    # The one beside it comes first, since a version manager installs for one Node alone.
    interpreter = shutil.which(name, path=f"{found_in}{os.pathsep}{os.environ.get('PATH', '')}")
    if interpreter is None:
        raise UsageError(f"{script} runs with {name!r}, which is not on PATH")
    return [os.path.abspath(interpreter), *options]
