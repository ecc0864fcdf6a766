"""Call formats that transformers reads, each from a response template."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from harness_gym.policies.call_formats import CALL_FORMATS, CallFormat
from harness_gym.storage.json_files import read_json
from harness_space.errors import UsageError, suggestion
from harness_space.parsing.call_blocks import Request, read_request
from harness_space.parsing.text_calls import SchemasByTool

_MAX_BYTES = 2**20


def candidate_formats(tokenizer: Any, named: str | None) -> Iterator[CallFormat]:
    """Ours come first, so that a reply earns the same reward under any version of transformers."""
    if named is not None:
        yield CALL_FORMATS.get(named) or _format_of(named, _load(named))
        return
    yield from CALL_FORMATS.values()
    if (own := getattr(tokenizer, "response_template", None)) and _has_parser():
        yield _format_of("the tokenizer's response template", own)


def _has_parser() -> bool:
    return bool(find_spec("transformers") and find_spec("transformers.utils.chat_parsing"))


def _load(name: str) -> dict[str, Any]:
    path = Path(name).expanduser()
    if not path.is_file() or path.stat().st_size > _MAX_BYTES:
        hint = suggestion(name, CALL_FORMATS)
        raise UsageError(f"the call format {name} is neither ours nor a file under 1 MiB. {hint}")
    if not _has_parser():
        raise UsageError(f"{path} needs a newer transformers, which reads response templates")
    from transformers.utils.chat_parsing import ResponseParser

    template: dict[str, Any] = read_json(path)
    try:
        ResponseParser(template, prefix="")
    except (ValueError, TypeError) as error:
        raise UsageError(f"{path} is not a response template: {error}") from None
    return template


def _format_of(name: str, template: dict[str, Any]) -> CallFormat:
    return CallFormat(name, "it in the format that you were given", partial(_read, template))


def _read(template: dict[str, Any], text: str, tools: SchemasByTool) -> tuple[str, list[Request]]:
    from transformers.utils.chat_parsing import ResponseParser

    schemas = [{"name": name, "parameters": {"properties": each}} for name, each in tools.items()]
    try:
        parser = ResponseParser(template, prefix="", tools=schemas)
        parser.feed(text)
        message, _ = parser.finalize()
        calls = [call["function"] for call in message.get("tool_calls", ())]
        requests = [read_request(call["name"], call.get("arguments")) for call in calls]
    except (ValueError, KeyError, TypeError, RecursionError):
        return text, [Request(problem="the call is malformed")]
    return str(message.get("content", "")).strip(), requests
