"""Whatever a program could write against a release is still taken."""

import json
from importlib.util import find_spec

import pytest

from support.surface import surface
from support.tasks import PROJECT

RELEASES = sorted((PROJECT / "tests/samples").glob("surface-*.json"))


def breaks(old, new):
    """Why a call that fitted the parameters `old` might not fit `new`."""
    old, new = old.split(), new.split()
    in_order = [
        [word.rstrip("=") for word in words if not word.startswith("*")] for words in (old, new)
    ]
    is_optional = {word.strip("*="): word.endswith("=") or word[:2] in ("**", "..") for word in new}
    was_required = {word.strip("*") for word in old if not word.endswith("=")}
    return [
        *(["the order has changed"] * (in_order[1][: len(in_order[0])] != in_order[0])),
        *(f"{word} is gone" for word in old if word.strip("*=") not in is_optional),
        *(
            f"{n} is required"
            for n, may in is_optional.items()
            if not may and n not in was_required
        ),
    ]


@pytest.mark.parametrize(
    ("new", "is_break"),
    [("a b= c= *k= *more=", False), ("b a *k=", True), ("a b *k=", True), ("a b=", True)],
)
def test_the_comparison_knows_a_break(new, is_break):
    assert bool(breaks("a b= *k=", new)) == is_break


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
@pytest.mark.parametrize("extras", [False, pytest.param(True, marks=pytest.mark.heavy)])
def test_a_release_s_names_arguments_flags_and_ids_remain(release, extras):
    if extras:
        pytest.importorskip("trl")
    old = json.loads(release.read_text())
    new = surface((PROJECT / "docs/public-surface.md").read_text())
    assert set(old["ids"].split()) <= set(new["ids"].split())
    found = {
        name: breaks(parameters, new[kind][name]) if name in new[kind] else ["it is gone"]
        for kind in ("names", "commands")
        for name, parameters in old[kind].items()
        if find_spec("trl") or not name.startswith("harness_gym.training.trl")
    }
    assert len(found) > 300
    assert {name: why for name, why in found.items() if why} == {}
