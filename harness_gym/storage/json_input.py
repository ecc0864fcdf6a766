"""Reads task files: a JSON list or JSON lines, compressed with gzip or not."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from harness_gym.storage.downloads import Dataset
from harness_space import UsageError
from harness_space.text import encodable

MAX_BYTES = 2**30
"""HotpotQA's training set, the largest file in these formats, is about half of this."""

M = TypeVar("M", bound=BaseModel)
_SPACE = re.compile(r"\s*")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def locate(path: Path | None, dataset: Dataset, name: str) -> Path:
    """The file `name` of the downloaded data set, or of a folder; or else `path` itself."""
    if path is None:
        if not (dataset.folder / name).is_file():
            raise UsageError(
                f"{dataset.name} is not downloaded. Run `harness-gym data get {dataset.name}`, "
                "or give the path of its data as tasks"
            )
        return dataset.folder / name
    if not path.is_dir():
        return path
    for candidate in (path / name, path / f"{name}.gz"):
        if candidate.is_file():
            return candidate
    raise UsageError(f"the folder {path} holds no {name}; give the path of the file itself")


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            stream: io.BufferedIOBase = file
            if file.peek(2).startswith(b"\x1f\x8b"):
                stream = gzip.GzipFile(fileobj=file)
            content = bytearray()
            while len(content) <= MAX_BYTES and (block := stream.read(2**22)):
                content += block
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"{path} cannot be read: {error}") from None
    if len(content) > MAX_BYTES:
        raise UsageError(f"{path} holds more than {MAX_BYTES:,} bytes; split it")
    return bytes(content)


def decoded(content: bytes, place: object) -> str:
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if wide else "utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{place}, line {line}: not UTF-8 text; save it as UTF-8") from None


def read_records(path: Path, model: type[M]) -> list[M]:
    return parse_records(decoded(read_bytes(path), path), model, path)


def parse_records(text: str, model: type[M], place: object) -> list[M]:
    records = []
    for line, value in json_values(text, place):
        if isinstance(value, list):
            numbered = enumerate(value, 1)
            records += [validated(item, model, f"{place}, item {n}") for n, item in numbered]
        else:
            records.append(validated(value, model, f"{place}, line {line}"))
    if not records:
        raise UsageError(f"{place} holds no tasks")
    return records


def json_values(text: str, place: object) -> Iterator[tuple[int, Any]]:
    """Each JSON value in the text, with the line on which it starts."""
    decoder, line, counted, end = json.JSONDecoder(), 1, 0, 0
    while (space := _SPACE.match(text, end)) and (start := space.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
            if _SURROGATE_ESCAPE.search(text, start, end):
                value = json.loads(encodable(json.dumps(value, ensure_ascii=False)))
        except json.JSONDecodeError as error:
            where = f"{place}, line {error.lineno}, column {error.colno}"
            raise UsageError(f"{where}: not valid JSON ({error.msg})") from None
        except (RecursionError, ValueError):
            raise UsageError(f"{place}, line {line}: a value is too deep or too long") from None
        yield line, value


def validated(value: Any, model: type[M], place: object) -> M:
    if not isinstance(value, dict):
        raise UsageError(f"{place}: expected a JSON object, not {type(value).__name__}")
    try:
        return model.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        cause = first["msg"].removeprefix("Value error, ")
        raise UsageError(": ".join(filter(None, [str(place), field, cause]))) from None


def stored_as(name: str) -> Callable[[Path, Path], None]:
    """A data set's `unpack`, for a download that is one file, compressed or not."""

    def unpack(download: Path, folder: Path) -> None:
        (folder / name).write_bytes(read_bytes(download))

    return unpack
