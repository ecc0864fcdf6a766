"""Keeps a reply that is neither a call nor an answer from passing for an answer."""

from harness_space.parsing.attempts import attempted_tool
from harness_space.parsing.call_blocks import UNCLOSED_THINK, Request
from harness_space.parsing.protocols import NativeProtocol
from harness_space.parsing.reasoning import reasoning_field
from harness_space.parsing.reply import Reply, text_of
from harness_space.parsing.sampled import FILTERED

_CUT_OFF = "the reply was cut off at the token limit; write a shorter one"
_NO_ACTION = "the reply has no <action> block"
_ONLY_REASONING = "the reply has reasoning and nothing else; after it, call a tool or answer"
_NOT_CALLS = (_CUT_OFF, _NO_ACTION, _ONLY_REASONING, UNCLOSED_THINK, FILTERED)


def add_format_errors(reply: Reply, protocol: NativeProtocol, is_acting: bool) -> int:
    """Adds a request that holds the problem. Returns how many of the calls could not be read."""
    requests = reply.requests
    if not requests:
        if problem := _problem(reply, protocol, is_acting):
            requests.append(Request(problem=problem))
    elif reply.cut_off and (requests[-1].problem or _lost_its_arguments(reply)):
        # The calls that were whole before the cut still run.
        requests[-1].problem = _CUT_OFF
    unread = 0
    for request in requests:
        if request.problem and request.problem not in _NOT_CALLS:
            unread += 1
    return unread


def _problem(reply: Reply, protocol: NativeProtocol, is_acting: bool) -> str:
    if reply.cut_off:
        return _CUT_OFF
    if protocol.needs_a_call:
        return _NO_ACTION if is_acting else ""
    if reply.text:
        tool = attempted_tool(reply.text, protocol.schemas)
        return tool and f"{tool} is called in a form that does not run; {protocol.expected}"
    reasoning = (reasoning_field(reply.message) + text_of(reply.message)).strip()
    if not reasoning or not is_acting:
        return ""
    if attempted_tool(reasoning, protocol.schemas):
        return "the call stands inside the reasoning; end the reasoning, and then make the call"
    return _ONLY_REASONING


def _lost_its_arguments(reply: Reply) -> bool:
    calls = reply.message.get("tool_calls")
    return bool(calls and not calls[-1]["function"]["arguments"].strip())
