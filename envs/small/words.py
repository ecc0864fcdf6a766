"""Matching of plain words, for retrieval and for claims."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

_DENIAL = re.compile(r"\b(?:no|not|nothing|never|cannot|unable|already|if|once)\b|n['\u2019]t\b")


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def best_matches(query: str, documents: Sequence[str]) -> list[str]:
    """The documents that share a word with the query, best first. Rare words count for more."""
    wanted = words(query)
    shared = [sorted(words(document) & wanted) for document in documents]
    spread = Counter(word for found in shared for word in found)
    weights = [sum(math.log(1 + len(documents) / spread[w]) for w in found) for found in shared]
    order = sorted(range(len(documents)), key=lambda index: -weights[index])
    return [documents[index] for index in order if shared[index]]


def claims_undone(answer: str, claims: Mapping[str, Iterable[str]], done: set[str]) -> bool:
    """Whether the answer reports an action that did not happen.

    `claims` maps a pattern of verbs to the actions, any one of which would bear it out.
    """
    stated = [s for s in re.split(r"[.!?;]\s|\n", answer.lower()) if not _DENIAL.search(s)]
    return any(
        done.isdisjoint(actions) and any(re.search(rf"\b(?:{verbs})\b", s) for s in stated)
        for verbs, actions in claims.items()
    )
