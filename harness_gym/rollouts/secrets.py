"""Keeps secrets out of records, manifests and messages."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

_DIGEST = "digest:"
_KEY_NAME = re.compile(r"(^|[_-])(key|apikey|token|secret|password|authorization)$", re.IGNORECASE)
_SUSPECT_NAME = re.compile(
    r"(key|token|secret|passw(or)?d|auth|bearer|cookie|credential|header)s?$", re.IGNORECASE
)
_COUNT_NAME = re.compile(r"tokens$", re.IGNORECASE)
# One with a login or a query.
_SUSPECT_URL = re.compile(r"\b[a-z][a-z0-9+]{1,15}://([^/\s@]*+@|[^?\s]*+\?)", re.IGNORECASE)
# Fields of a request that say how to sample.
_HARMLESS = re.compile(
    r"temperature|top_[akp]|min_p|typical_p|seed|n|\w+_penalty|(max|min|budget)_\w*tokens"
    r"|thinking_budget|(top_)?logprobs|logit_bias|stop|stop_token_ids|(reasoning_)?effort"
    r"|verbosity|type|tool_choice|service_tier|truncate_prompt_tokens|num_ctx"
)


def is_key(name: str) -> bool:
    """Such a setting is left out altogether, so that a run goes on with a new key."""
    return bool(_KEY_NAME.search(name))


def is_suspect(name: str, value: Any) -> bool:
    """For the settings of envs and trainers, most of which a reader or a replay needs."""
    if isinstance(value, str) and _SUSPECT_URL.search(value):
        return True
    is_text = isinstance(value, str | Mapping | list | tuple)
    return is_text and bool(_SUSPECT_NAME.search(name)) and not _COUNT_NAME.search(name)


def harmless_only(fields: Mapping[str, Any]) -> dict[str, Any]:
    """For the fields of a request, where any name may hold a secret."""
    kept = {name: value for name, value in fields.items() if not is_key(str(name))}
    for name, value in kept.items():
        if not _is_harmless(name, value):
            is_opened = isinstance(value, Mapping) and not is_suspect(str(name), value)
            kept[name] = harmless_only(value) if is_opened else digest(value)
    return kept


def unrecorded(value: Any, name: str = "") -> Iterator[str]:
    """The texts that `harmless_only` hides."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from unrecorded(item, key)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from unrecorded(item, name)
    elif not _is_harmless(name, value):
        yield from (str(value), json.dumps(str(value))[1:-1], str(value).removeprefix("Bearer "))


def digest(value: Any) -> str:
    """Shows whether a value has changed."""
    if is_digest(value):
        return str(value)
    return _slow_hash(json.dumps(_without_keys(value), sort_keys=True, default=repr))


def is_digest(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(_DIGEST + "[0-9a-f]{12}", value))


def blanked(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        # A placeholder such as "x" must not be blanked out of every word that holds it.
        edges = ("", "") if len(secret) >= 8 else (r"(?<!\w)", r"(?!\w)")
        text = re.sub(re.escape(secret).join(edges), "[key]", text)
    return text


def _is_harmless(name: object, value: Any) -> bool:
    return value is None or isinstance(value, bool) or bool(_HARMLESS.fullmatch(str(name)))


def _without_keys(value: Any) -> Any:
    """As earlier releases stored it, so that their values have the same digests."""
    if isinstance(value, Mapping):
        pairs = ((str(name), item) for name, item in value.items() if item is not None)
        return {name: _without_keys(item) for name, item in pairs if not is_key(name)}
    return list(map(_without_keys, value)) if isinstance(value, list | tuple) else value


@lru_cache(maxsize=1024)
def _slow_hash(text: str) -> str:
    """Slow, so that a password cannot cheaply be guessed from it."""
    return _DIGEST + hashlib.pbkdf2_hmac("sha256", text.encode(), b"harness-gym", 50_000, 6).hex()
