"""The action protocol: a reply is `<think>...</think><action>verb [argument]</action>`."""

import re

from harness_space.parsing.call_blocks import Request, scan_blocks

_TAG = re.compile(r"</?(?:think|action)>")
_VERB = re.compile(r"[^\s\[]*")


def read_action(content: str) -> tuple[str, Request | None]:
    """The text outside all blocks, and a request with only its `written` text or a problem."""

    def read_block(tag: re.Match[str]) -> tuple[Request, int]:
        if tag[0] == "</action>":
            return Request(problem="an </action> has no opening tag"), tag.end()
        end = content.find("</action>", tag.end())
        if end < 0:
            return Request(problem="the <action> block is never closed"), len(content)
        body = content[tag.end() : end]
        problem = "a reply may hold only one <action> block" if "<action>" in body else ""
        written = _unquoted(body.strip())
        problem = problem or ("" if written else "the <action> block is empty")
        return Request(problem=problem, written=written), end + len("</action>")

    text, requests = scan_blocks(content, _TAG, read_block)
    if len(requests) > 1 and not requests[0].problem:
        requests[0].problem = requests[1].problem or "a reply may hold only one <action> block"
    return text, requests[0] if requests else None


def verb_and_argument(action: str) -> tuple[str, str]:
    """The argument runs from the first `[` to the last `]`, or else is all that follows."""
    verb = _VERB.findall(action)[0]
    first, last = action.find("["), action.rfind("]")
    argument = action[first + 1 : last] if 0 <= first < last else action[len(verb) :]
    return verb, argument.strip()


def _unquoted(action: str) -> str:
    """Quotes go only if they enclose the whole action, so that `echo "a"` keeps its own."""
    quote = action[:1]
    if quote and quote in "\"'`":
        inner = action.strip(quote)
        if action.endswith(quote) and quote not in inner:
            return inner.strip()
    return action
