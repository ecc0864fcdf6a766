"""HotpotQA's exact match and F1."""

import string
from collections import Counter
from re import sub

CLOSED_ANSWERS = (["yes"], ["no"], ["noanswer"])
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def tokens(text: str) -> list[str]:
    return sub(r"\b(?:a|an|the)\b", " ", text.lower().translate(_NO_PUNCTUATION)).split()


def exact_match(answer: str, truth: str) -> bool:
    if not tokens(truth):
        # "The The" would otherwise equal every answer that is only articles and punctuation.
        return answer.lower().split() == truth.lower().split()
    return tokens(answer) == tokens(truth)


def f1(answer: str, truth: str) -> float:
    given, wanted = tokens(answer), tokens(truth)
    if not wanted:
        return float(exact_match(answer, truth))
    if given != wanted and (given in CLOSED_ANSWERS or wanted in CLOSED_ANSWERS):
        return 0.0
    shared = (Counter(given) & Counter(wanted)).total()
    return 2 * shared / (len(given) + len(wanted)) if shared else 0.0
