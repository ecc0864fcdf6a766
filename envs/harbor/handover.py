"""Copies the policy's work into the checker's container, without what would alter the checker.

The policy may be root, so its container can say anything. That only changes what counts as its
work: each entry is judged here, against a listing of the checker's untouched container.
"""

import io
import os
import re
import shlex
import subprocess
import tarfile
import tempfile
import threading
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from posixpath import basename, dirname, join, normpath
from typing import IO, Any

from harness_gym.envs.harbor.config import Artifact
from harness_gym.envs.harbor.protection import (
    Entry,
    Protected,
    Protection,
    Risk,
    Tree,
    has_hook,
    needs_reading,
    resolve,
)
from harness_gym.envs.harbor.task_container import TaskContainer
from harness_gym.envs.sandbox.container.container import Container, ContainerFailure
from harness_gym.envs.sandbox.copy_files import TaskFile

IsAllowed = Callable[[Protected, str], bool]
"""Whether the change at this path may be shown, although it alters what is protected."""

_CHECKERS = ("/tests", "/logs/verifier", "/proc", "/run", "/dev/fd")
_NEVER_COPIED = (*_CHECKERS, "/sys", "/dev", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf")
_KINDS = {tarfile.REGTYPE: "f", tarfile.DIRTYPE: "d", tarfile.SYMTYPE: "l"}
_PLAIN_PATH = re.compile(r"(?:/(?!\.\.?(?:/|\Z))[^/]+)+")
_COPY_SECONDS, _MOST_SETTINGS_BYTES = 1800, 2**20


def hand_over(
    source: TaskContainer, target: TaskContainer, tests: Sequence[TaskFile], is_allowed: IsAllowed
) -> frozenset[Protected]:
    """All that has changed or, to a separate checker, the artifacts. Gives what was withheld."""
    config = source.task.config
    (image, _), (work, changed) = _listing(target), _listing(source)
    home, login = target.pin_home(config.verifier.user), target.login(None, config.verifier.env)
    variables = {**target.image.variables, "HOME": home, **login.variables}
    protection = Protection(image, target.path, variables, tests)
    places = {path: path for path in work}
    opened: list[str] = []
    if config.verifier.is_separate:
        work, places, opened = _artifacts(config.artifacts, source.path, work, image)
        changed = set(places)
    else:
        # It belongs to the network that they share, and is mounted, so it cannot be unpacked.
        hosts = source.container.request("head -c 1000000 /etc/hosts 2>&-; echo")
        target.container.request("cat >/etc/hosts", os.fsencode(hosts))
    withheld: set[Protected] = set()

    def is_shown(path: str, altered: Protected | None) -> bool:
        if altered and not is_allowed(altered, path):
            withheld.add(altered)
            return False
        return True

    copied, removed = _plan(
        image, work, changed, lambda p, e: is_shown(p, protection.altered_by(p, e))
    )
    after = ChainMap(copied, dict(image))
    for path, entry in list(copied.items()):
        # Such a link would pass the checker's own answers off as work.
        if entry.kind == "l" and _is_within(resolve(after, path), _CHECKERS):
            withheld.add(Protected(Risk.CORE, path))
            places.pop(path, None)
    wanted = {places[path]: (path, entry) for path, entry in copied.items() if path in places}

    def admit(member: tarfile.TarInfo, content: IO[bytes] | None) -> IO[bytes] | None:
        """What to write for it, which is empty but for a file."""
        path, entry = wanted.pop(f"/{member.name}", ("", None))
        if entry != Entry(_KINDS.get(member.type, ""), member.linkname):
            return None
        member.name, member.pax_headers = path[1:], {}
        if config.verifier.is_separate:
            member.uid = member.gid = 0
            member.mode = member.mode & 0o755 | 0o600
        if content and needs_reading(path):
            text = content.read(_MOST_SETTINGS_BYTES)
            is_hook = len(text) < member.size or has_hook(path, text)
            if not is_shown(path, Protected(Risk.SETTING, path) if is_hook else None):
                return None
            return io.BytesIO(text + content.read())
        return content or io.BytesIO()

    if removed:
        target.container.request("xargs -0 rm -rf -- || :", b"\0".join(map(os.fsencode, removed)))
    _copy(source, target, list(wanted), admit)
    if opened:
        target.container.request(f"chmod 777 {shlex.join(opened)} || :")
    if any(re.search(r"/lib[^/]*\.so", path) for path in copied):
        # Its cache is never copied. With -X, it makes no links that could shadow a library.
        target.container.request("ldconfig -X || :")
    return frozenset(withheld)


def _listing(box: TaskContainer) -> tuple[dict[str, Entry], set[str]]:
    """Every entry, and the paths that have changed since the container started."""
    skipped = " -o ".join(f"-path {path}" for path in _NEVER_COPIED)
    fields = box.container.request(
        rf"find / \( {skipped} \) -prune -o \( -newerct @{box.started} -printf + -o -printf = \) "
        r"-printf '%y\0%p\0%l\0' 2>&-; :"
    ).split("\0")
    rows = list(zip(fields[::3], fields[1::3], fields[2::3], strict=False))
    if not rows:
        raise ContainerFailure("its files cannot be listed")
    tree = {path: Entry(mark[1:], target) for mark, path, target in rows}
    return tree, {path for mark, path, _ in rows if mark.startswith("+")}


def _plan(
    image: Tree, work: Tree, changed: set[str], is_shown: Callable[[str, Entry | None], bool]
) -> tuple[dict[str, Entry], list[str]]:
    """The entries to copy, parents first, and the paths to remove before that."""
    copied, removed, folders = {}, [], {"/"}
    for path, entry in sorted(work.items()):
        old = image.get(path)
        if old != entry or path in changed:
            if not _PLAIN_PATH.fullmatch(path) or _is_within(path, _NEVER_COPIED):
                continue
            # Bytecode could stand in for a source that is protected, or that has changed since.
            if entry.kind not in _KINDS.values() or basename(dirname(path)) == "__pycache__":
                continue
            if not is_shown(path, entry) or dirname(path) not in folders:
                continue
            copied[path] = entry
            if old and old != entry:
                removed.append(path)
        if entry.kind == "d" and dirname(path) in folders:
            folders.add(path)
    gone = [path for path in image if path not in work]
    kept = {path for path in gone if "/__pycache__/" not in path and not is_shown(path, None)}
    for path in list(kept):
        while (path := dirname(path)) not in kept and path != "/":
            kept.add(path)
    for path in kept.intersection(removed):
        # What is withheld must stay where the checker looks for it.
        copied = {each: e for each, e in copied.items() if not _is_within(each, (path,))}
    return copied, [path for path in (*removed, *gone) if path not in kept]


def _artifacts(
    declared: Sequence[Artifact], workdir: str, work: Tree, image: Tree
) -> tuple[dict[str, Entry], dict[str, str], list[str]]:
    """The checker's tree with the artifacts in place, where each comes from, and their folders.

    As in Harbor, a folder takes the place of the checker's, and no link may lead out of it.
    """
    tree, places, opened = dict(image), dict[str, str](), list[str]()
    for artifact in (*declared, Artifact(source="/logs/artifacts")):
        named = normpath(join(workdir, artifact.source))
        there, here = resolve(work, named), resolve(image, named)
        if there not in work or here in places:
            continue
        tree = {path: entry for path, entry in tree.items() if not _is_within(path, (here,))}
        for path, entry in work.items():
            if _is_within(path, (there,)):
                within = path.removeprefix(there)
                leaves = entry.kind == "l" and not _is_within(resolve(work, path), (there,))
                if not leaves and not _is_excluded(f".{within}", artifact.exclude):
                    tree[here + within], places[here + within] = entry, path
        opened.append(here if work[there].kind == "d" else dirname(here))
        while (here := dirname(here)) not in tree:
            tree[here] = Entry("d")
    return tree, places, opened


def _is_excluded(path: str, patterns: Sequence[str]) -> bool:
    """As by tar's `--exclude`, which matches any run of whole names."""
    return path != "." and any(
        fnmatchcase(f"/{path}/", f"*/{pattern.rstrip('/')}/*") for pattern in patterns
    )


def _is_within(path: str, tops: Sequence[str]) -> bool:
    return any(path == top or path.startswith(f"{top}/") for top in tops)


def _copy(
    source: TaskContainer,
    target: TaskContainer,
    paths: Sequence[str],
    admit: Callable[[tarfile.TarInfo, IO[bytes] | None], IO[bytes] | None],
) -> None:
    """The archive is written anew as it passes, so the checker's tar reads nothing but ours."""
    pack = "-c --format=posix --hard-dereference --no-recursion --null -T -"
    room = 2 * source.limits.disk_bytes
    with tempfile.TemporaryFile() as names:
        names.write(b"".join(os.fsencode(path[1:]) + b"\0" for path in paths))
        names.seek(0)
        with (
            _tar(source.container, pack, names, subprocess.PIPE) as packer,
            _tar(target.container, "-xp", subprocess.PIPE, subprocess.DEVNULL) as unpacker,
        ):
            assert packer.stdout and unpacker.stdin
            try:
                with (
                    tarfile.open(fileobj=packer.stdout, mode="r|") as theirs,
                    tarfile.open(fileobj=unpacker.stdin, mode="w|") as ours,
                ):
                    for member in theirs:
                        if (room := room - max(member.size, 512)) < 0:
                            raise ContainerFailure("its files are larger than the disk limit")
                        content = theirs.extractfile(member) if member.isreg() else None
                        if content := admit(member, content):
                            member.size *= member.isreg()
                            ours.addfile(member, content)
                unpacker.stdin.close()
            except (tarfile.TarError, OSError, ValueError, OverflowError) as error:
                raise ContainerFailure(f"its files cannot be copied: {error}") from None
            if unpacker.wait():
                raise ContainerFailure("its files cannot be unpacked")


@contextmanager
def _tar(
    container: Container, flags: str, stdin: Any, stdout: int
) -> Iterator[subprocess.Popen[bytes]]:
    script = f"PATH=/usr/bin:/bin:$PATH; exec tar -f - -C / --numeric-owner {flags}"
    enter = [container.engine.program, "exec", "-i", "-u", "0", container.name]
    client = subprocess.Popen(
        [*enter, "/bin/sh", "-c", script], stdin=stdin, stdout=stdout, stderr=subprocess.DEVNULL
    )
    timer = threading.Timer(_COPY_SECONDS, client.kill)
    timer.start()
    try:
        yield client
    finally:
        timer.cancel()
        client.kill()
        with suppress(OSError), client:
            pass
