"""Reads and validates text and JSON as people really save them, and writes our own files whole."""

import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar, cast

from harness_gym.storage.atomic_write import write_atomically
from harness_gym.storage.formats import Format
from harness_space import UsageError
from harness_space.text import encodable

MAX_BYTES = 2**30
"""HotpotQA's training set, the largest file in these formats, is about half of this."""

T = TypeVar("T")
_SPACE = re.compile(r"\s*")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def read_bytes(path: Path, most: int = MAX_BYTES) -> bytes:
    """Its size is found first, so that one past the limit never fills the memory."""
    try:
        with path.open("rb") as file:
            stream: io.BufferedIOBase = file
            size = os.fstat(file.fileno()).st_size
            if file.peek(2).startswith(b"\x1f\x8b"):
                stream = gzip.GzipFile(fileobj=file)
                size = stream.seek(most + 1)
                stream.seek(0)
            # A pipe or a device has no size.
            content = b"" if size > most else stream.read(size or most + 1)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise UsageError(f"{path} cannot be read: {cause}") from None
    if max(size, len(content)) > most:
        raise UsageError(f"{path} is larger than {most // 2**20:,} MiB")
    return content


def read_text(path: Path, most: int = MAX_BYTES) -> str:
    """UTF-8, UTF-16 or UTF-32, with any line ends."""
    return decoded(read_bytes(path, most), path).replace("\r", "\n")


def read_json(path: Path, most: int = MAX_BYTES) -> Any:
    values = [value for _, value in islice(json_values(read_text(path, most), path), 2)]
    if len(values) != 1:
        raise UsageError(f"{path}: not valid JSON (it must hold one value)")
    return values[0]


def decoded(content: bytes, place: object) -> str:
    try:
        return content.decode(json.detect_encoding(content)).replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{place}, line {line}: not UTF-8 text; save it as UTF-8") from None


def read_rows(path: Path, model: type[T]) -> list[T]:
    return parse_rows(decoded(read_bytes(path), path), model, path)


def parse_rows(text: str, model: type[T], place: object) -> list[T]:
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


def validated(value: Any, kind: type[T], place: object = "") -> T:
    """`kind` is a pydantic model or a dataclass. The error names the first field that is wrong."""
    from pydantic import ValidationError

    if not isinstance(value, dict):
        raise UsageError(f"{place}: expected a JSON object, not {type(value).__name__}")
    try:
        checked: T = _adapter(cast(Any, kind)).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        cause = first["msg"].removeprefix("Value error, ")
        raise UsageError(": ".join(filter(None, [str(place), field, cause]))) from None
    return checked


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def write_json(path: Path, data: object) -> None:
    write_atomically(path, json.dumps(data, indent=2, allow_nan=False) + "\n")


def read_stamped(path: Path, format: Format) -> dict[str, Any] | None:
    """All but the format's name and version. None if there is no such file."""
    if not path.is_file():
        return None
    data = read_json(path)
    try:
        format.check(data)
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None
    return {key: value for key, value in data.items() if key not in ("format", "version")}
