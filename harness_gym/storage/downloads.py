"""Fetches a pinned data set, checks its content, and installs it in one step."""

import hashlib
import os
import shutil
import tarfile
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from harness_gym.storage.ignored_files import is_ignored
from harness_gym.storage.locks import locked
from harness_space import UsageError

Progress = Callable[[int, int], None]
"""Called with the bytes received and the bytes expected, which is 0 if unknown."""


class DownloadError(RuntimeError):
    pass


@dataclass(frozen=True)
class Dataset:
    """`unpack(download, folder)` is called for each URL. `digest` is the folder's `tree_digest`.

    Pinning the content rather than the archive lets a host recompress it, and a mirror repack it.
    Where no digest is known, `verify(folder)` must raise `DownloadError` for the wrong content, and
    `sha256` may pin the one file that upstream serves.
    """

    name: str
    credit: str
    urls: Sequence[str]
    unpack: Callable[[Path, Path], None]
    digest: str = ""
    verify: Callable[[Path], None] | None = None
    sha256: str = ""

    def __post_init__(self) -> None:
        if not (self.digest or self.verify):
            raise ValueError(f"the data set {self.name} needs a digest or a way to verify it")

    @property
    def folder(self) -> Path:
        return data_home() / self.name


def data_home() -> Path:
    if chosen := os.environ.get("HARNESS_GYM_DATA"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "harness-gym"


def install(
    dataset: Dataset, mirrors: Sequence[str] = (), progress: Progress | None = None
) -> Path:
    """`mirrors` are URLs or local files to use in place of the data set's own URLs."""
    if mirrors and len(mirrors) != len(dataset.urls):
        raise UsageError(f"{dataset.name} comes in {len(dataset.urls)} file(s), not {len(mirrors)}")
    target = dataset.folder
    target.parent.mkdir(parents=True, exist_ok=True)
    staging = target.with_name(f".{target.name}.partial")
    with locked(target, wait=True):
        shutil.rmtree(staging, ignore_errors=True)
        with suppress(DownloadError):
            if target.is_dir():
                _check(dataset, target, str(target))
                return target
        try:
            _stage(dataset, mirrors or dataset.urls, staging, progress)
            if target.exists():
                _set_aside(target)
            (staging / "content").rename(target)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    return target


def tree_digest(folder: Path) -> str:
    """SHA-256 over every file's path, executable bit and content, leaving out ignored files."""
    digest = hashlib.sha256()
    files = {p.relative_to(folder).as_posix(): p for p in folder.rglob("*") if p.is_file()}
    for name, path in sorted(files.items()):
        if any(map(is_ignored, name.split("/"))):
            continue
        kind = b"x" if path.stat().st_mode & 0o100 else b"-"
        digest.update(os.fsencode(name) + b"\0" + kind + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def unpack_tar(archive: Path, folder: Path, choose: Callable[[str], str | None]) -> None:
    """Writes each regular file to which `choose` gives a path. Links are never made."""
    with tarfile.open(archive) as tar:
        for member in tar:
            name = choose(member.name) if member.isfile() else None
            if name is None or (source := tar.extractfile(member)) is None:
                continue
            if name.startswith("/") or ".." in PurePosixPath(name).parts:
                raise DownloadError(f"the archive's entry {member.name!r} points outside it")
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as writer:
                shutil.copyfileobj(source, writer)
            path.chmod(0o755 if member.mode & 0o100 else 0o644)


def _stage(dataset: Dataset, urls: Sequence[str], staging: Path, progress: Progress | None) -> None:
    content = staging / "content"
    content.mkdir(parents=True)
    for url in urls:
        archive = _fetched(url, staging / "download", progress)
        _check_archive(dataset, archive, url)
        try:
            dataset.unpack(archive, content)
        except DownloadError:
            raise
        except Exception as error:
            # Each archive format has errors of its own for a damaged file.
            raise DownloadError(f"{url} cannot be unpacked: {error}") from error
    _check(dataset, content, " and ".join(urls))


def _check_archive(dataset: Dataset, archive: Path, url: str) -> None:
    if not dataset.sha256:
        return
    with archive.open("rb") as file:
        found = hashlib.file_digest(file, "sha256").hexdigest()
    if found != dataset.sha256:
        problem = (
            f"{url} is not the pinned archive of {dataset.name} "
            f"(SHA-256 {found[:12]}, expected {dataset.sha256[:12]})"
        )
        if url in dataset.urls:
            raise DownloadError(f"{problem}; nothing was installed")
        warnings.warn(f"{problem}, so it may hold other content than upstream's", stacklevel=2)


def _check(dataset: Dataset, content: Path, origin: str) -> None:
    if dataset.verify:
        dataset.verify(content)
    if dataset.digest and (found := tree_digest(content)) != dataset.digest:
        raise DownloadError(
            f"{origin} is not the pinned content of {dataset.name} "
            f"(digest {found[:12]}, expected {dataset.digest[:12]}); nothing was installed"
        )


def _fetched(url: str, path: Path, progress: Progress | None) -> Path:
    if not url.startswith(("http://", "https://")):
        if not Path(url).expanduser().is_file():
            raise UsageError(f"{url} is neither a file nor an http(s) URL")
        return Path(url).expanduser()
    import pooch

    bar = _ProgressBar(progress) if progress else False
    try:
        pooch.HTTPDownloader(progressbar=bar, chunk_size=1 << 16, timeout=60)(url, str(path), None)
    except OSError as error:
        raise DownloadError(f"{url} cannot be downloaded: {error}") from error
    return path


def _set_aside(folder: Path) -> None:
    """It differs from the pinned content, and the differences may be someone's work."""
    number = 1
    while (kept := folder.with_name(f"{folder.name}.changed-{number}")).exists():
        number += 1
    folder.rename(kept)


class _ProgressBar:
    """The part of tqdm's interface that pooch uses."""

    def __init__(self, report: Progress) -> None:
        self.total = self._received = 0
        self._report = report

    def update(self, count: int) -> None:
        self._received += count
        self._report(min(self._received, self.total or self._received), self.total)

    def reset(self) -> None:
        pass

    def close(self) -> None:
        pass
