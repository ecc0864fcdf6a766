"""Turns a web page into the text that a policy reads."""

import re
from contextlib import suppress
from email.message import Message
from html.parser import HTMLParser
from urllib.parse import urljoin

from harness_space.text import encodable

_UNSEEN = frozenset({"script", "style", "template", "svg"})
_INLINE = frozenset({"a", "b", "i", "em", "strong", "span", "code", "sub", "sup", "small", "u"})


def page_text(body: bytes, headers: Message, url: str) -> str:
    kind = headers.get_content_type()
    if not kind.startswith("text/") and not kind.endswith(("json", "xml", "javascript", "yaml")):
        raise ValueError(f"It is {kind}, not text")
    try:
        text = body.decode(headers.get_content_charset() or "utf-8-sig", errors="replace")
    except (LookupError, ValueError):
        text = body.decode(errors="replace")
    if "html" in kind:
        reader = _Reader(url)
        # The parser asserts on some malformed declarations; what came before is still of use.
        with suppress(AssertionError):
            reader.feed(text)
        lines = (" ".join(line.split()) for line in "".join(reader.pieces).split("\n"))
        text = "\n".join(filter(None, lines))
    return encodable(text)


class _Reader(HTMLParser):
    def __init__(self, url: str) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._url, self._link, self._unseen_until = url, "", ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _UNSEEN:
            self._unseen_until = self._unseen_until or tag
        elif tag == "a":
            target, self._link = dict(attrs).get("href") or "#", ""
            with suppress(ValueError):
                self._link = "" if target.startswith("#") else urljoin(self._url, target)
        elif tag not in _INLINE:
            self.pieces.append(" | " if tag in ("td", "th") else "\n")

    def handle_endtag(self, tag: str) -> None:
        if tag == self._unseen_until:
            self._unseen_until = ""
        elif tag == "a" and self._link.startswith("http"):
            self.handle_data(f" ({self._link})")
        elif tag not in _INLINE and tag not in ("td", "th"):
            self.pieces.append("\n")

    def handle_data(self, data: str) -> None:
        if not self._unseen_until:
            self.pieces.append(re.sub(r"\s+", " ", data))
