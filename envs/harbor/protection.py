"""Says which changes to a task's container would alter the checker itself, and not the work."""

import re
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import IntEnum
from posixpath import basename, dirname, normpath, split
from typing import NamedTuple

from harness_gym.envs.sandbox.copy_files import TaskFile


class Entry(NamedTuple):
    """`kind` is find's letter: f, d, l and so on. `target` is a link's."""

    kind: str
    target: str = ""


Tree = Mapping[str, Entry]


class Risk(IntEnum):
    """A solution may need to change a program or a setting. No task may need the checker's core."""

    PROGRAM, SETTING, CORE = range(3)


class Protected(NamedTuple):
    """A program, a package or a folder of settings, which is shown or withheld as a whole."""

    risk: Risk
    path: str


_DOWNLOADS = re.compile(
    r"^[^#\n]{0,1000}(?:\b(?:apt(?:-get)?|apk|yum|dnf|pip3?|uv|npm|yarn|pnpm|conda|gem|cargo)\s+"
    r"(?:-\S+\s+)*(?:install|add|update|sync|run|ci|pip|tool)\b|\b(?:uvx|npx)\s|\bgit\s+clone\b"
    r"|\b(?:curl|wget)\b.*://(?!localhost|127\.)).*",
    re.MULTILINE,
)
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives")
_PROGRAM_FOLDERS = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_CORE_PROGRAM = re.compile(r"python[\d.]*|py\.?test[-\d.]*|uvx?|rewardkit|(ba|da)?sh|env")
_PYTEST = {"pytest", "_pytest", "pluggy", "iniconfig", "py", "rewardkit"}
# Python looks for these as it starts, or as its own modules load, and does without them.
_PROBED = "sitecustomize|usercustomize|apport_python_hook|msvcrt|nt|_winapi|winreg|_wmi|_scproxy"
_CORE = re.compile(
    rf"/etc/ld\.so\.preload$|.*/(?:{_PROBED})(?:\.py[cw]?|(?:\..*)?\.so|/__init__\.[^/]*)$"
    r"|.*/org/python(?=/|$|\.py)|.*/lib(?:64)?/python\d+\.zip(?=/|$)"
)
_SETTINGS = re.compile(
    r"(?:/etc/(?:ld\.so\.[^/]*|profile(?:\.d)?|bash\.bashrc|bashrc|environment|zsh|nsswitch\.conf"
    r"|apt|dpkg|yum[^/]*|dnf|pip\.conf|uv|xdg|python[^/]*|gitconfig|wgetrc|npmrc"
    r"|ssl/(?:certs/ca-certificates\.crt|certs/\w{8}\.\d|openssl\.cnf)|ca-certificates[^/]*|pki)"
    r"|/var/(?:lib|cache)/(?:apt|dpkg|debconf|rpm|dnf)|/usr/local/share/ca-certificates"
    r"|.*/(?:conftest\.py|\.?pytest\.(?:ini|toml)|uv\.toml|pip\.conf|\.python-versions?))(?=/|$)"
)
_HOME_SETTINGS = (
    r"/(?:\.bash(?:rc|_profile|_login|_aliases)|\.profile|\.zsh[^/]*|\.curlrc|\.wgetrc|\.npmrc"
    r"|\.gitconfig|\.pip|\.pydistutils\.cfg|\.cargo/env|\.local/share/uv"
    r"|\.(?:config|cache)/(?:uv|pip|git|curlrc|go|go-build))(?=/|$)"
)
# Files that are harmless unless they hold code for Python's start, or plugins or flags for pytest.
_BY_CONTENT = (
    (re.compile(r".*-packages/[^/]*\.pth"), re.compile(rb"import[ \t]")),
    (re.compile(r".*/entry_points\.txt"), re.compile(rb"pytest11")),
    (
        re.compile(r".*/(?:pyproject\.toml|setup\.cfg|tox\.ini)"),
        re.compile(rb"(?m)^\s*\[[^\]\n]*pytest|ini_options|addopts|pythonpath|\\[uU]00"),
    ),
)
_PYTHON = re.compile(r"(.*)/lib(?:64)?/python3[.\d]*")
_PACKAGE = re.compile(
    r"(.*/(?:(?:site|dist)-packages|node_modules|lib(?:64)?/python3[.\d]*|lib-dynload))"
    r"/(?!(?:site|dist)-packages(?:/|$))([^/]+)"
)
_MODULE = re.compile(r"(.*?)/([^/.]+)(?:\.pyc?|(?:\.[^/]*)?\.so|/__init__\.[^/]*)")
_LIBRARY = re.compile(r"lib.*\.so(?:\.\d+)*")
_INTERPRETER_FILE = re.compile(r"pyvenv\.cfg|pybuilddir\.txt|.*\._pth")
# As a link, one of these would put a whole folder beyond the reach of the rules on paths.
_SEARCHED = re.compile(
    r"s?bin|lib(?:64)?|local|\.local|python3[.\d]*|(?:site|dist)-packages|glibc-hwcaps|tls"
)


class Protection:
    """`image` is the checker's untouched container, and `variables` its environment."""

    def __init__(
        self, image: Tree, workdir: str, variables: Mapping[str, str], tests: Sequence[TaskFile]
    ) -> None:
        self._image, self._workdir = image, resolve(image, workdir)
        scripts = b"\n".join(f.content or b"" for f in tests if f.path.endswith(".sh"))
        script = scripts.decode(errors="replace").replace("\\\n", " ")
        # What the checker is about to install can be planted as well as what it has already.
        installed = set(re.findall(r"[\w.+-]+", " ".join(downloads_in(script))))
        home = resolve(image, variables["HOME"])

        def folders(name: str, *more: str) -> set[str]:
            written = re.findall(rf"\b{name}=[\"']?([^\s\"';]+)", script)
            paths = ":".join([variables.get(name, ""), *written, *more]).replace("$HOME", home)
            return {resolve(image, path) for path in paths.split(":") if path.startswith("/")}

        pythons = {found[1] for path in image if (found := _PYTHON.fullmatch(path))}
        own_bins = (f"{top}/bin" for top in (*pythons, f"{home}/.local", f"{home}/.cargo"))
        self._bins = folders("PATH", _PROGRAM_FOLDERS, *own_bins)
        prefixes = {dirname(path) for path in self._bins if basename(path) == "bin"}
        self._prefixes = {*_SYSTEM, *folders("LD_LIBRARY_PATH"), *prefixes} - {"/", home}
        self._shared_prefixes = {"/usr", "/usr/local", f"{home}/.local"}
        # Python imports from a script's folder, and with -m or -c from the current one.
        current = [workdir, *re.findall(r"\bcd\s+[\"']?(/[\w./-]+)", script)]
        imports_here = re.search(r"(?m)\bpython[\d.]*\s+(?:-\w\s+)*(?:-[mc ]|-$|<)", script)
        self._imported = self._bins | folders("PYTHONPATH", "/", *(current if imports_here else ()))

        self._programs, self._libraries = set(installed), set()
        self._modules: defaultdict[str, set[str]] = defaultdict(set)
        for path in image:
            folder, name = split(path)
            if folder in self._bins:
                self._programs.add(name)
            elif (found := _PACKAGE.match(path)) and found[1] == folder:
                self._modules[self._python_of(path)].add(_stem(name))
            elif not found and _LIBRARY.fullmatch(name) and self._prefix(path):
                self._libraries.add(name)
        self._core_modules = _PYTEST | sys.stdlib_module_names
        self._checkers_modules = {_stem(word.replace("-", "_")) for word in installed}
        if re.search(r"\bpip3?\s+install\b.*pytest", script):
            self._checkers_modules |= {"packaging", "pygments", "exceptiongroup", "tomli"}

        settings = [re.escape(home.rstrip("/")) + _HOME_SETTINGS]
        settings += (f"{re.escape(variables[n])}$" for n in ("BASH_ENV", "ENV") if n in variables)
        if re.search(r"\buv\s+(?:run|add|sync|pip)\b", script):
            # uv takes its pytest from the project that it finds here, or in a folder above.
            tops = {top.rstrip("/") for path in current for top in _upwards(resolve(image, path))}
            names = [f"{top}/{n}" for top in tops for n in ("pyproject.toml", "uv.lock", ".venv")]
            settings += (f"{re.escape(n)}(?=/|$)" for n in names if f"{n}/bin" not in image)
        self._settings = re.compile("|".join(settings))
        self._above_settings = {f"{home}/{name}" for name in (".config", ".cache", ".local/share")}

    def altered_by(self, path: str, entry: Entry | None) -> Protected | None:
        """What would be replaced or shadowed if `path` were this entry, or were removed."""
        old, is_link = self._image.get(path), entry is not None and entry.kind == "l"
        if old and entry and old.kind == entry.kind == "d":
            return None
        if found := _CORE.match(path):
            return Protected(Risk.CORE, found[0])
        if found := _SETTINGS.match(path) or self._settings.match(path):
            return Protected(Risk.SETTING, found[0])
        if is_link and (needs_reading(path) or path in self._above_settings):
            return Protected(Risk.SETTING, path)
        (folder, name), prefix = split(path), self._prefix(path)
        if folder in self._bins and (
            old or name in self._programs or _CORE_PROGRAM.fullmatch(name)
        ):
            return Protected(Risk.CORE if _CORE_PROGRAM.fullmatch(name) else Risk.PROGRAM, path)
        if (found := _PACKAGE.match(path)) and (prefix or old):
            return self._package(found[1], _stem(found[2]), bool(old))
        if old:
            is_above = any(each.startswith(f"{path}/") for each in self._prefixes)
            return (
                Protected(Risk.PROGRAM, path if is_above else folder)
                if prefix or is_above
                else None
            )
        if prefix and (
            _INTERPRETER_FILE.fullmatch(name) or (is_link and _SEARCHED.fullmatch(name))
        ):
            return Protected(Risk.CORE, path)
        if is_link and any(f"{each}/".startswith(f"{path}/") for each in self._imported):
            return Protected(Risk.CORE, path)
        if prefix and name in self._libraries:
            return Protected(Risk.PROGRAM, path)
        return self._shadowed_module(f"{path}.py" if is_link and "." not in name else path)

    def _package(self, folder: str, name: str, exists: bool) -> Protected | None:
        is_python = not folder.endswith("node_modules")
        if is_python and name in self._core_modules:
            return Protected(Risk.CORE, f"{folder}/{name}")
        is_taken = name in self._modules[self._python_of(folder)] or name in self._checkers_modules
        return Protected(Risk.PROGRAM, f"{folder}/{name}") if exists or is_taken else None

    def _shadowed_module(self, path: str) -> Protected | None:
        found = _MODULE.fullmatch(path)
        if found and (found[1] or "/") in self._imported:
            others = (self._core_modules, self._checkers_modules, *self._modules.values())
            if any(found[2].lower() in names for names in others):
                risk = Risk.CORE if found[2] in _PYTEST else Risk.PROGRAM
                return Protected(risk, f"{found[1]}/{found[2]}")
        return None

    def _prefix(self, path: str) -> str:
        """The folder of installed programs that holds it, unless the working folder is nearer."""
        for top in _upwards(path):
            if top == self._workdir and top not in _SYSTEM:
                break
            if top in self._prefixes:
                return top
        return ""

    def _python_of(self, path: str) -> str:
        prefix = self._prefix(path)
        return "/usr" if prefix in self._shared_prefixes else prefix


def needs_reading(path: str) -> bool:
    return any(name.fullmatch(path) for name, _ in _BY_CONTENT)


def downloads_in(script: str) -> list[str]:
    """The lines of a shell script that look like a download."""
    return _DOWNLOADS.findall(script)


def has_hook(path: str, content: bytes) -> bool:
    return any(name.fullmatch(path) and hook.search(content) for name, hook in _BY_CONTENT)


def resolve(tree: Tree, path: str) -> str:
    """Where a path leads, through the tree's links. It stops at `/proc`, or in a loop."""
    place, rest, turns = "/", path.split("/")[::-1], 0
    while rest and turns < 40 and place not in ("/proc", "/dev/fd", "/run"):
        place = normpath(f"{place.rstrip('/')}/{rest.pop()}")
        if (entry := tree.get(place)) and entry.kind == "l":
            place, turns = "/" if entry.target.startswith("/") else dirname(place), turns + 1
            rest += entry.target.split("/")[::-1]
    return place


def _upwards(path: str) -> list[str]:
    paths = [path]
    while (above := dirname(paths[-1])) != paths[-1]:
        paths.append(above)
    return paths


def _stem(name: str) -> str:
    """The package that a module, a folder or its metadata belongs to."""
    return re.split(r"[-.]", name)[0].lower()
