"""What a controller sees of a task. Nothing here comes from its answer."""

from collections.abc import Sequence

DOMAINS = ("crm", "humaneval", "hotpotqa", "dbbench", "tau-retail")


def task_features(
    domain: str, subtypes: Sequence[str], subtype: str, words: int, resources: int
) -> tuple[float, ...]:
    return (
        1.0,
        *(float(domain == each) for each in DOMAINS),
        *(float(subtype == each) for each in subtypes),
        min(words / 200, 1.0),
        min(resources / 10, 1.0),
    )


def feature_count(subtypes: Sequence[str]) -> int:
    return len(task_features("", subtypes, "", 0, 0))


def subtype_part(features: Sequence[float]) -> tuple[float, ...]:
    return tuple(features[1 + len(DOMAINS) : -2])
