"""Prints a space whose every realization is the paper's or a randomized one, by a coin's toss."""

import yaml

from harness_space import load_space
from harness_space.draws import merged

paper, randomized = load_space("paper"), load_space("randomized")
components = {}
for own, drawn in zip(paper.components, randomized.components, strict=True):
    components[own.key] = {
        fixed.label: {"$one_of": {"paper": dict(fixed.settings), "drawn": dict(varied.settings)}}
        for fixed, varied in zip(own.realizations, drawn.realizations, strict=True)
    }
document = {
    "format": 1,
    "defaults": merged(paper.defaults, randomized.defaults),
    "components": components,
    "sets": dict(paper.sets),
}
print(yaml.safe_dump(document, sort_keys=False))
