"""The part of this machine that a sandbox may read: programs and libraries, and no more."""

import mimetypes
import os
from collections.abc import Iterable
from dataclasses import dataclass
from glob import glob
from pathlib import Path

from harness_gym.envs.sandbox.interpreter import Interpreter
from harness_space import UsageError

SHARED_VARIABLE = "HARNESS_GYM_SHARED"

# Not the whole of a prefix: people keep projects in /usr/src, and in the folder of a venv.
_SYSTEM_PARTS = ("bin", "sbin", "lib", "lib64", "libexec", "share", "include")
_PYTHON_PARTS = ("bin", "lib", "lib64", "pyvenv.cfg")
# A conda Python keeps its time zones, certificates and helpers in its own prefix.
_CONDA_PARTS = ("share", "ssl", "libexec", "include")
_CONFIGURATION = ("/etc/alternatives", "/etc/ld.so.cache", "/etc/java-*", "/etc/fonts")
_OUR_PACKAGE = "harness_gym"


@dataclass(frozen=True)
class View:
    """`visible` and `hidden` are real paths. `links` are the other names for visible ones."""

    visible: tuple[str, ...]
    hidden: tuple[str, ...]
    links: dict[str, str]

    def shows(self, path: str) -> bool:
        return any(_within(os.path.realpath(path), folder) for folder in self.visible)

    def without_holes(self) -> tuple[list[str], list[str]]:
        """(readable trees, folders that may only be listed), for a backend that cannot hide."""
        readable, listable = [], []
        pending = list(self.visible)
        while pending:
            path = pending.pop()
            if not any(_within(hidden, path) for hidden in self.hidden):
                readable.append(path)
            elif path not in self.hidden:
                listable.append(path)
                with os.scandir(path) as entries:
                    pending += [entry.path for entry in entries if not entry.is_symlink()]
        return readable, listable


def shared_paths(given: Iterable[str]) -> list[str]:
    """`given`, and those that the user shares with every sandbox on this machine."""
    named = filter(None, os.environ.get(SHARED_VARIABLE, "").split(os.pathsep))
    paths = [os.path.expanduser(path) for path in named]
    for path in paths:
        if not os.path.isabs(path) or not os.path.exists(path):
            raise UsageError(f"{SHARED_VARIABLE} has {path!r}, not a full path that exists")
    given = [given] if isinstance(given, str | os.PathLike) else given
    return [*map(os.path.abspath, given), *paths]


def build_view(
    python: Interpreter, private: Iterable[os.PathLike[str] | str], shared: Iterable[str] = ()
) -> View:
    """`private` stays hidden even inside a visible folder; `shared` adds to what is visible."""
    wanted = [f"{top}/{part}" for top in ("", "/usr", "/usr/local") for part in _SYSTEM_PARTS]
    wanted = [path for path in wanted if path not in ("/share", "/include")]
    wanted += [f"{prefix}/{part}" for prefix in python.prefixes for part in _PYTHON_PARTS]
    conda = [prefix for prefix in python.prefixes if os.path.isdir(f"{prefix}/conda-meta")]
    wanted += [f"{prefix}/{part}" for prefix in conda for part in _CONDA_PARTS]
    wanted += [path for pattern in _CONFIGURATION for path in glob(pattern)]
    wanted += map(str, mimetypes.knownfiles)
    wanted += [*python.site_folders, python.user_site, *_link_chain(python.executable), *shared]
    wanted = [os.path.normpath(path) for path in wanted if path and os.path.exists(path)]
    # Each is a mount that every jail pays for, and several are usually empty.
    wanted = [path for path in wanted if not (path.startswith("/usr/local/") and _is_empty(path))]
    visible = _outermost(map(os.path.realpath, wanted))
    links = {
        path: os.path.realpath(path)
        for path in _outermost(wanted)
        if not any(_within(path, folder) for folder in visible)
    }

    sites = filter(None, (*python.site_folders, python.user_site))
    hidden = hidden_within(visible, [*private, *(Path(site, _OUR_PACKAGE) for site in sites)])
    return View(tuple(visible), tuple(hidden), links)


def hidden_within(visible: list[str], private: Iterable[os.PathLike[str] | str]) -> list[str]:
    """The paths under `visible` that must be covered."""
    # Our own package holds the starter tasks' checkers and solutions.
    secrets = [Path(__file__).parents[1], Path(__file__).parents[2], *private]
    return [
        folder + path.removeprefix(real)
        for path in _outermost(os.path.realpath(s) for s in secrets if os.path.exists(s))
        for folder in visible
        if _within(path, real := os.path.realpath(folder)) and path != real
    ]


def _is_empty(path: str) -> bool:
    try:
        with os.scandir(path) as entries:
            return next(entries, None) is None
    except OSError:
        return False


def _link_chain(path: str) -> list[str]:
    chain = [path]
    while os.path.islink(chain[-1]):
        chain.append(os.path.join(os.path.dirname(chain[-1]), os.readlink(chain[-1])))
    return chain


def _outermost(paths: Iterable[str]) -> list[str]:
    kept: list[str] = []
    for path in sorted(set(paths), key=lambda each: each.split("/")):
        if not kept or not _within(path, kept[-1]):
            kept.append(path)
    return kept


def _within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + "/")
