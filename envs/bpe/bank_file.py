"""Reads a bank's file, and replaces one in a single step."""

import json
import math
import os
from pathlib import Path
from typing import Any

from harness_gym.envs.bpe.bank import SkillBank
from harness_gym.storage import formats
from harness_gym.storage.atomic_write import write_atomically
from harness_gym.storage.json_files import decoded, read_bytes, validated
from harness_space import UsageError
from harness_space.text import encodable

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 32


def read_bank(path: str | os.PathLike[str]) -> SkillBank:
    """Reads a skill bank.

    Args:
        path: Its JSON file, which must exist.

    Returns:
        The bank. An empty file gives an empty bank, as it does in the authors' code.
    """
    return parse_bank(read_bytes(Path(path).expanduser(), MAX_BYTES), path)


def parse_bank(content: bytes, place: object) -> SkillBank:
    text = decoded(content, place)
    try:
        data = _plain(json.loads(text if text.strip() else "{}", object_pairs_hook=_object), 0)
        match data:
            case {"meta": {"harness_gym": {"version": int(version)}}}:
                formats.SKILL_BANK.check_version(version)
    except json.JSONDecodeError as error:
        where = f"{place}, line {error.lineno}, column {error.colno}"
        raise UsageError(f"{where}: not valid JSON ({error.msg})") from None
    except RecursionError:
        raise UsageError(f"{place}: it is nested over {MAX_DEPTH} deep") from None
    except ValueError as error:
        raise UsageError(f"{place}: {error}") from None
    if isinstance(data, dict) and data and not data.keys() & SkillBank.model_fields.keys():
        keys = ", ".join(SkillBank.model_fields)
        raise UsageError(f"{place} is not a skill bank: it has none of the keys {keys}")
    return validated(data, SkillBank, place)


def save_bank(bank: SkillBank, path: str | os.PathLike[str]) -> None:
    """Writes a skill bank in one step, so that a crash leaves the old bank or the new one.

    Args:
        bank: The bank.
        path: Its JSON file.
    """
    replace_file(Path(path), json.dumps(bank.model_dump(), indent=2, ensure_ascii=False) + "\n")


def replace_file(path: Path, text: str) -> None:
    """Its draft has a name that the bank's folder clears away after a crash."""
    write_atomically(path, text, "bank")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key[:60]!r} occurs twice in one object; keep one")
        found[key] = value
    return found


def _plain(value: Any, depth: int) -> Any:
    """Only what can be saved again. A null stands for a key that was left out."""
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(value, dict):
        return {encodable(k): _plain(v, depth + 1) for k, v in value.items() if v is not None}
    if isinstance(value, list):
        return [_plain(item, depth + 1) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"it holds {value}, which is not a JSON number")
    return encodable(value) if isinstance(value, str) else value
