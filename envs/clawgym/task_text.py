"""Reads the text and settings of other benchmarks' task files."""

import codecs
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from harness_gym.envs.clawgym.task import BrokenTask

Model = TypeVar("Model", bound=BaseModel)

MAX_BYTES = 16 * 2**20


def read_text(path: Path) -> str:
    """UTF-8, or UTF-16 with a byte-order mark, and any line ends."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise BrokenTask(f"{path} is larger than {MAX_BYTES // 2**20} MiB")
        data = path.read_bytes()
        is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if is_wide else "utf-8-sig")
    except OSError as error:
        raise BrokenTask(f"{path} cannot be read: {error.strerror}") from error
    except UnicodeError as error:
        raise BrokenTask(f"{path} is not UTF-8; save it as UTF-8") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def validated(model: type[Model], data: object, path: Path) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the top level"
        raise BrokenTask(f"{path}: {place}: {first['msg']}") from None
