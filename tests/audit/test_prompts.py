import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness_gym.audit.prompts import named_files


@pytest.mark.parametrize(
    ("prompt", "missing", "outputs"),
    [
        ("Read logs/a.log and write out/b.json.", ["logs/a.log"], ["out/b.json"]),
        ("Inputs to use:\n- have.csv\n- notes.md\n\nDeliver:\n- b.md", ["notes.md"], ["b.md"]),
        ("Inputs:\r\n- notes.md\r\n", ["notes.md"], []),
        ("The figures are in input/q1.csv.", ["input/q1.csv"], []),
        ("Create input/new.json, then read input/new.json.", [], ["input/new.json"]),
        ("Read `/root/.openclaw/workspace/a.txt`.", ["a.txt"], []),
        ("Read have.csv and data/have.csv.", [], []),
        ("Read have.csv and save it as out/have.csv.", [], ["out/have.csv"]),
        ("Read https://example.org/a.json, /etc/b.conf, ../c.txt and *.log with Node.js.", [], []),
        ("If there is one, read extra.txt.", [], ["extra.txt"]),
        ("Read logs/run-YYYY-MM-DD.log.", [], []),
    ],
)
def test_files_are_sorted_by_the_words_before_them(prompt, missing, outputs):
    named = named_files(prompt, {"data/have.csv"})
    assert (list(named.missing), named.outputs) == (missing, outputs)


@given(st.lists(st.sampled_from([*"/.\n -:aé\0", "..", ".log", "read ", "input/"])).map("".join))
def test_every_path_stays_inside_the_workspace(prompt):
    named = named_files(prompt, set())
    for path in (*named.missing, *named.outputs):
        assert path in prompt
        assert not path.startswith("/") and ".." not in path and "\0" not in path
