"""What a prompt's wording asks for: files to read, files to write, and the web."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from harness_gym.envs.sandbox import WORKSPACE

_EXTENSIONS = (
    "cfg conf csv db docx eml env html ics ini ipynb java js json jsonl kt log md pdf png pptx py "
    "rst sh sql sqlite svg tex toml ts tsv txt xlsx xml yaml yml zip"
)
_PATH = re.compile(
    rf"(?<![\w/.*<>{{}}\[\]$~@:\\-])(?:{re.escape(WORKSPACE)}/|\./)?"
    rf"((?:\w[\w.-]{{0,99}}/){{0,12}}\w[\w.-]{{0,99}}\.(?:{'|'.join(_EXTENSIONS.split())}))"
    r"(?![\w/]|\.\w)"
)
# A word in neither group hints at writing, too weakly to overrule a path under `input/`.
_CUE = re.compile(
    r"\b(?:(?P<read>reads?|parse|analy[sz]e|analy[sz]ing|inspect|review|examine|tails?|provided"
    r"|attached|inputs?|(?:derived|extracted) from|captured|(?:to|must) use)"
    r"|(?P<write>writ\w+|creat\w+|sav\w+|produc\w+|generat\w+|emit\w*|export\w*|deliver\w*|add"
    r"|append\w*|store|implement|draft|copy|move|rename|download\w*|new|put|place|provide|prepare)"
    r"|outputs?|build|record|redirect\w*|capture|to|into|as|named|called|include|python3?)\b",
    re.IGNORECASE,
)
_NOT_PROMISED = re.compile(
    r"\be\.g\.|\b(?:example|such as|like|if|missing|absent|non-?existent|optional\w*|not|no)\b",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.!?;]\s")
_LIST_ITEM = re.compile(r"\s*(?:[-*•]|\d+[.)])\s")
_INPUT_FOLDER = re.compile(r"inputs?/")
_OUTPUT_FOLDER = re.compile(r"(?:^|/)(?:out|outputs?|reports?|results?|build|dist|artifacts)/")
_PLACEHOLDER = re.compile(r"YYYY|XXX|NNN|DATE|path/to/|^_|^[A-Z][a-z]+\.js$")
_REACH = 300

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
_CLAUSE_REACH = 120


@dataclass(frozen=True)
class NamedFiles:
    """`missing` maps a path to the words around it. Only `every` has files that the task has."""

    missing: dict[str, str]
    outputs: list[str]
    every: list[str]


def named_files(prompt: str, present: Iterable[str]) -> NamedFiles:
    """A file's first mention decides, since a prompt may go on to ask that its output be read."""
    # Prompts often shorten a path, so a file counts as present under any folder.
    names = {posixpath.basename(path) for path in present}
    missing, outputs, seen = {}, [], set()
    for match in _PATH.finditer(prompt):
        path, name = match[1], posixpath.basename(match[1])
        if path in seen or ".." in path or path in present or _PLACEHOLDER.search(path):
            continue
        if name not in names and _is_input(prompt, match):
            around = prompt[max(0, match.start() - 60) : match.end() + 30]
            missing[path] = " ".join(around.split())
        elif name not in names or _OUTPUT_FOLDER.search(path):
            outputs.append(path)
        seen.add(path)
        names.add(name)
    every = [path for path in dict.fromkeys(_PATH.findall(prompt)) if ".." not in path]
    return NamedFiles(missing, outputs, every)


def _is_input(prompt: str, match: re.Match[str]) -> bool:
    path = match[1]
    is_in_inputs = bool(_INPUT_FOLDER.match(path))
    if _OUTPUT_FOLDER.search(path) and not is_in_inputs:
        return False
    for words in _lead_ins(prompt, match.start()):
        words = _PATH.sub(" ", re.sub(r"\S*/\S*", " ", words))
        if _NOT_PROMISED.search(words):
            return False
        cues = [cue for cue in _CUE.finditer(words) if cue.lastgroup or not is_in_inputs]
        if cues:
            return cues[-1].lastgroup == "read"
    return is_in_inputs


def _lead_ins(prompt: str, position: int) -> Iterator[str]:
    """The sentence up to `position`, then the line that introduces the list that it is in."""
    *above, line = prompt[max(0, position - 10 * _REACH) : position].split("\n")
    yield _SENTENCE_END.split(line[-_REACH:])[-1]
    if _LIST_ITEM.match(line):
        for earlier in reversed(above):
            if earlier.strip() and (
                not _LIST_ITEM.match(earlier) or _indent(earlier) < _indent(line)
            ):
                yield _SENTENCE_END.split(earlier[-_REACH:])[-1]
                return


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def web_request(prompt: str) -> str:
    """The first words that ask for one; empty if there are none."""
    for found in _ASKS.finditer(prompt):
        start = max(found.start() - _CLAUSE_REACH, 0)
        before = _CLAUSE_END.split(prompt[start : found.start()])[-1]
        if not _FORBIDS.search(before):
            return " ".join((before[-40:] + prompt[found.start() : found.end() + 40]).split())
    return ""
