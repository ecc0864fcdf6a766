"""DB-Bench's two rules: one compares answers, the other hashes a table."""

import ast
import json
import math
import string
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from hashlib import md5
from itertools import chain

from harness_gym.envs.dbbench.table import Row
from harness_gym.envs.small.answers import stated_answer

# Upstream also counts NaN and the infinities as 0, so that "Infinity" wins any question labelled 0.
_ZEROS = {"", "none", "null", "undefined"}
_LONGEST_LIST = 20_000
_BLANK = string.whitespace + "'\","


def table_hash(rows: Iterable[Row]) -> str:
    marks = (_md5(",".join(cell for cell in row if cell is not None))[:5] for row in rows)
    return _md5(",".join(sorted(marks)))


def answers_match(given: Sequence[str], label: Sequence[str]) -> bool:
    ours, theirs = [_normalised(v) for v in given], [_normalised(v) for v in label]
    try:
        numbers = sorted(map(float, ours)), sorted(map(float, theirs))
    except ValueError:
        return set(ours) == set(theirs)
    if not all(map(math.isfinite, chain(*numbers))):
        return set(ours) == set(theirs)
    return len(ours) == len(theirs) and all(
        abs(a - b) <= 0.01 for a, b in zip(*numbers, strict=True)
    )


def listed_values(text: str) -> list[str] | None:
    """The items of a list in JSON or Python notation, where a row of one value counts as that."""
    if not text.startswith("[") or len(text) > _LONGEST_LIST:
        return None
    text = text.rstrip(".*` ")
    for parse in (json.loads, ast.literal_eval):
        with (
            suppress(
                ValueError, SyntaxError, TypeError, RecursionError, MemoryError, OverflowError
            ),
            warnings.catch_warnings(action="ignore"),
        ):
            if isinstance(items := parse(text), list):
                return [
                    str(item[0] if isinstance(item, list | tuple) and len(item) == 1 else item)
                    for item in items
                ]
    return None


def answer_values(message: str) -> list[str]:
    """A blank answer gives no values; it would otherwise count as the answer 0."""
    text = stated_answer(message)
    values = listed_values(text)
    values = [text] if values is None else values
    return values if any(value.strip(_BLANK) for value in values) else []


def _normalised(value: str) -> str:
    value = value.strip().strip("'\"").strip()
    if value.endswith("%"):
        return value[:-1].strip()
    value = value.replace(",", "")
    return "0" if value.lower() in _ZEROS else value


def _md5(text: str) -> str:
    return md5(text.encode(), usedforsecurity=False).hexdigest()
