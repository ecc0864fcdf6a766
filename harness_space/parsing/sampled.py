"""Text and messages that also carry what only their sampler can know.

Both are still a `str` and a `dict`, so wrappers and loops handle them as any other action.
"""

from collections.abc import Mapping
from typing import Any

from harness_space.calls import Message


class SamplerNotes:
    """`cut_off` says that the token limit ended the reply. `call_error` says why a server or a
    parser could not read a call in it; nothing in its text then runs."""

    cut_off = False
    call_error = ""


class SampledText(str, SamplerNotes):
    """If a parser has read a `message` from the text, that is what an env takes."""

    message: Message | None = None


class SampledMessage(dict[str, Any], SamplerNotes):
    pass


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
