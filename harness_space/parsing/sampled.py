"""Text and messages that also carry what only their sampler can know.

Both are still a `str` and a `dict`, so wrappers and loops handle them as any other action.
"""

from collections.abc import Mapping
from typing import Any

from harness_space.calls import Message

FILTERED = "the server's content filter stopped the reply"
# Providers' own words for OpenAI's two.
_FINISH_REASONS = {
    "length": "model_length max_tokens max_output_tokens model_context_window_exceeded repetition",
    "content_filter": "content_filtered sensitive safety recitation prohibited_content blocklist "
    "spii guardrail_intervened refusal",
}
_STANDARD = {word: name for name, words in _FINISH_REASONS.items() for word in words.split()}


class SamplerNotes:
    """`cut_off` says that the token limit ended the reply. `call_error` says why a server or a
    parser could not read a call in it, or is `FILTERED`; nothing in its text then runs."""

    cut_off = False
    call_error = ""


class SampledText(str, SamplerNotes):
    """If a parser has read a `message` from the text, that is what an env takes."""

    message: Message | None = None


class SampledMessage(dict[str, Any], SamplerNotes):
    pass


def standard_finish_reason(reason: object) -> str:
    """Gemini puts a detail after a colon."""
    reason = reason.lower() if isinstance(reason, str) else ""
    head = reason.partition(":")[0]
    return head if head in _FINISH_REASONS else _STANDARD.get(head, reason)


def notes_in(sampling: Mapping[str, Any]) -> tuple[bool, str]:
    """`cut_off` and `call_error`, from a policy's `sampling` or a completion's choice."""
    finish = standard_finish_reason(sampling.get("finish_reason"))
    filtered = FILTERED if finish == "content_filter" else ""
    return finish == "length", str(sampling.get("call_error") or filtered)


def annotated(action: Any, sampling: Mapping[str, Any]) -> Any:
    """The action, with whatever in `sampling` changes how an env must read it."""
    return with_notes(action, *notes_in(sampling))


def with_notes(action: Any, cut_off: bool, call_error: str) -> Any:
    """A copy with these notes added to any that it has."""
    if not cut_off and not call_error:
        return action
    noted: SampledText | SampledMessage
    if isinstance(action, str):
        noted = SampledText(action)
    elif isinstance(action, Mapping):
        noted = SampledMessage(action)
    elif hasattr(action, "model_dump"):
        noted = SampledMessage(action.model_dump(exclude_unset=True, warnings=False))
    else:
        return action
    if isinstance(action, SamplerNotes):
        vars(noted).update(vars(action))
    noted.cut_off, noted.call_error = cut_off or noted.cut_off, call_error or noted.call_error
    return noted
