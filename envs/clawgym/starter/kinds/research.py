"""Chores whose facts are on saved web pages, which only the search and fetch tools reach."""

from random import Random

from harness_gym.envs.clawgym.starter.kinds.documents import SERVICES
from harness_gym.envs.clawgym.starter.task_template import (
    TaskTemplate,
    fetch,
    json_fields,
    lines,
    search,
    write_json,
)

_RELEASES = 13


def look_up_quotas(random: Random) -> TaskTemplate:
    quotas = dict(zip(SERVICES, random.sample(range(100, 5000, 10), len(SERVICES)), strict=True))
    urls = {name: f"https://docs.example.org/api/{random.getrandbits(24):06x}" for name in quotas}
    wanted = random.sample(SERVICES, 3)
    expected = {name: quotas[name] for name in wanted}
    return TaskTemplate(
        prompt=f"Our API's documentation was saved with this task. Find how many requests a minute "
        f"the {wanted[0]}, {wanted[1]} and {wanted[2]} endpoints allow today, and write "
        "quotas.json, mapping each of the three names to its number.",
        files={},
        pages={
            urls[name]: lines(
                f"# The {name} endpoint",
                f"Until last year it allowed {quota // 2} requests a minute.",
                f"Today's ceiling is {quota}.",
            )
            for name, quota in quotas.items()
        },
        checks=json_fields("quotas.json", expected),
        solution=[
            *(call for name in wanted for call in (search(name), fetch(urls[name]))),
            write_json("quotas.json", expected),
        ],
    )


def trace_releases(random: Random) -> TaskTemplate:
    """Each page gives the next one's address, and the answer needs what the first ones said."""
    urls = [f"https://releases.example.org/{random.getrandbits(32):08x}" for _ in range(_RELEASES)]
    versions = [f"3.{minor}" for minor in range(_RELEASES, 0, -1)]
    fixes = random.sample(range(1, 60), _RELEASES)
    breaking = sorted(random.sample(range(_RELEASES), 3))
    pages = {
        url: lines(
            f"# Release {versions[index]}",
            f"Bugs fixed: {fixes[index]}",
            f"Compatibility: {'breaking' if index in breaking else 'safe'}",
            f"Previous release: {urls[index + 1] if index + 1 < _RELEASES else 'none'}",
        )
        for index, url in enumerate(urls)
    }
    expected = {
        "releases": _RELEASES,
        "bugs_fixed": sum(fixes),
        "most_fixes": versions[fixes.index(max(fixes))],
        "breaking": [versions[index] for index in breaking],
    }
    return TaskTemplate(
        prompt=f"The latest release notes are at {urls[0]}, and each page links to the release "
        "before. Follow them to the first, then write history.json with 'releases' (how many), "
        "'bugs_fixed' (in all), 'most_fixes' (the version that fixed most, as a string) and "
        "'breaking' (the versions with breaking changes, as strings, newest first).",
        files={},
        pages=pages,
        checks=json_fields("history.json", expected),
        solution=[*map(fetch, urls), write_json("history.json", expected)],
    )
