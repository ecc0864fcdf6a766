"""Search and fetch, over the workspace and the pages that a task ships."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from urllib.parse import unquote

from harness_gym.envs.clawgym.editor import MAX_FILE_BYTES
from harness_gym.envs.clawgym.live_web import LiveWeb
from harness_gym.envs.sandbox.sandbox import Files
from harness_space import ToolResult
from harness_space.text import clip

_NO_NETWORK = "There is no network."
_MAX_TERMS, _MAX_FILES, _MAX_FILE_BYTES, _MAX_TOTAL_BYTES = 32, 2000, 2**20, 16 * 2**20
_RESULTS, _LINES_EACH, _LINE_CHARS = 8, 3, 240


def search(files: Files, pages: Mapping[str, str], query: str) -> ToolResult:
    """Ranks documents by the query's words, giving more weight to the rarer ones."""
    terms = list(dict.fromkeys(re.findall(r"\w+", query.casefold())))[:_MAX_TERMS]
    documents = dict(_documents(files, pages))
    folded = {name: f"{name}\n{text}".casefold() for name, text in documents.items()}
    scores = dict.fromkeys(documents, 0.0)
    for term in terms:
        counts = {name: text.count(term) for name, text in folded.items() if term in text}
        for name, count in counts.items():
            scores[name] += math.log1p(len(documents) / len(counts)) * count / (count + 1)
    best = sorted(filter(scores.__getitem__, scores), key=lambda name: -scores[name])[:_RESULTS]
    scope = f"{_NO_NETWORK} Looked through the workspace and {len(pages)} saved pages."
    blocks = ["\n".join([name, *_best_lines(documents[name], terms)]) for name in best]
    return ToolResult("\n\n".join([scope, *(blocks or ["Nothing matches."])]))


def fetch(
    files: Files, pages: Mapping[str, str], url: str, live: LiveWeb | None = None
) -> ToolResult:
    url = url.strip()
    for address, text in pages.items():
        if _page_key(address) == _page_key(url):
            return ToolResult(text)
    if "://" not in url or url.startswith("file://"):
        try:
            return ToolResult(files.read(unquote(url.removeprefix("file://")), MAX_FILE_BYTES))
        except OSError as error:
            if url.startswith("file://"):
                return ToolResult(f"Error: {clip(url, 300)}: {error.strerror}.", 1)
    if live is not None:
        return live.fetch(url if "://" in url else f"https://{url}")
    saved = "that page was not saved with this task" if pages else "this task has no saved pages"
    return ToolResult(
        f"Error: {clip(url, 300)} cannot be fetched. {_NO_NETWORK[:-1]}, and {saved}.", 1
    )


def _documents(files: Files, pages: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    yield from pages.items()
    with suppress(OSError):
        paths = files.tree(".", max_depth=12, max_entries=_MAX_FILES)
        for path, text in files.texts(paths, _MAX_FILE_BYTES, _MAX_TOTAL_BYTES):
            if "\0" not in text:
                yield path, text


def _best_lines(text: str, terms: list[str]) -> list[str]:
    hits = [
        (-matched, number, line)
        for number, line in enumerate(text.split("\n"), 1)
        if line and (matched := sum(map(line.casefold().__contains__, terms)))
    ]
    chosen = sorted(sorted(hits)[:_LINES_EACH], key=lambda hit: hit[1])
    return [f"  {number}: {line.strip()[:_LINE_CHARS]}" for _, number, line in chosen]


def _page_key(url: str) -> str:
    address = re.sub(r"^https?://", "", url.partition("#")[0], flags=re.IGNORECASE)
    host, _, path = address.partition("/")
    return f"{host.lower()}/{path.rstrip('/')}"
