"""Cutting sequences into passes, and laying those out."""

from itertools import chain

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness_gym.training.packing import as_rows, as_tree, row_passes, tree_passes

SEQUENCES = st.lists(st.lists(st.integers(1, 2), min_size=1, max_size=20), max_size=8)


@pytest.mark.parametrize(("cut", "lay_out"), [(row_passes, as_rows), (tree_passes, as_tree)])
@given(SEQUENCES, st.integers(1, 60), st.sampled_from([None, 8]))
def test_every_sequence_is_whole_in_one_pass_within_the_bound(cut, lay_out, sequences, most, step):
    passes = cut(sequences, most, step)
    assert sorted(chain(*passes)) == list(range(len(sequences)))
    for numbers in passes:
        own = [sequences[number] for number in numbers]
        layout = lay_out(own, 0, step)
        tokens = list(chain(*layout.rows))
        assert [[tokens[place] for place in path] for path in layout.paths] == own
        assert len(tokens) <= most or len(set(map(tuple, own))) == 1
        assert len(layout.rows[0]) % (step or 1) == 0


@given(SEQUENCES)
def test_a_tree_holds_each_prefix_once(sequences):
    prefixes = {tuple(each[: n + 1]) for each in sequences for n in range(len(each))}
    assert len(as_tree(sorted(sequences), 0, None).rows[0]) == len(prefixes)
