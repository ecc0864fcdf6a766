"""Tells from its wording whether a prompt asks for something from the web."""

import re

_ASKS = re.compile(
    r"\b(?:search[- ]engines?|(?:web|internet|online)[- ]search(?:es)?|live web"
    r"|search(?:ing)? (?:the (?:public |open )?(?:web|internet)|online)"
    r"|(?:from|on|over|via|using|use|access) the (?:public |open )?internet"
    r"|(?:download|fetch|retriev|scrap|crawl)\w*\b[^.\n]{0,80}?"
    r"(?:\bofficial\b|\bweb ?(?:site|page)s?\b|\bhomepage\b|\brobots\.txt|\bpublic\b"
    r"|https?://(?!localhost|127\.|[\w.-]*example\.)|\b[\w-]+\.(?:org|gov|edu|com)\b))",
    re.IGNORECASE,
)
_FORBIDS = re.compile(
    r"\b(?:no|not|never|without|avoid|offline|nor)\b|n['\u2019]t\b", re.IGNORECASE
)
_CLAUSE_END = re.compile(r"[.;!?]\s|\n")
_REACH = 120


def web_request(prompt: str) -> str:
    """The first words that ask for one; empty if there are none."""
    for found in _ASKS.finditer(prompt):
        before = _CLAUSE_END.split(prompt[max(found.start() - _REACH, 0) : found.start()])[-1]
        if not _FORBIDS.search(before):
            return " ".join((before[-40:] + prompt[found.start() : found.end() + 40]).split())
    return ""
