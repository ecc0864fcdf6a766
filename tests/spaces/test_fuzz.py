"""Whatever a policy or a user writes, the parsers give an answer; and what we write reads back."""

import copy
import json
import os
from contextlib import suppress

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from harness_space import UsageError, load_space
from harness_space.parsing.action_calls import read_action
from harness_space.parsing.call_blocks import MAX_CALLS, read_blocks
from harness_space.parsing.text_calls import read_text_calls, write_text_call
from harness_space.tools.patches import (
    BadPatch,
    apply_hunks,
    patch_to_create,
    patch_to_replace,
    read_patch,
)
from support.chat import assert_valid_prompt
from support.tally import tally_env

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "100"))
fuzzed = settings(max_examples=EXAMPLES)
TOOLS = {"t": {"s": {"type": "string"}, "n": {"type": "array"}}}


def soup(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=16).map("".join)


REPLIES = soup(
    *("<think>", "</think>", "<tool_call>", "</tool_call>", "<action>", "</action>", "</function>"),
    *("<function=say_back>", "<function=", "<parameter=text>", "<parameter=text json>"),
    *("</parameter>", '{"name": "say_back", "arguments": ', '{"text": "\\ud800"}', "}", "[", "]"),
    *("\n", "\r\n", '"', "\ud800", "\0", "NaN", "1e999", "finish"),
)
FILES = soup("a", "b", "a\n", " a", "\n", "\n\n", "@@", "+", "-", " ", "*** End Patch", "\\ ")
PATCH_LINES = st.sampled_from(
    [
        *("*** Add File: a", "*** Update File: a", "*** Delete File: a", "*** Move to: b", "@@"),
        *(
            "*** Add File:",
            "@@ a",
            "@@ -1 +1 @@",
            "*** End of File",
            "",
            " a",
            "-a",
            "+b",
            "-",
            "+",
        ),
        *(" b", "-b", "x", "\\ No newline at end of file", "-a\r"),
    ]
)
KEYS = st.sampled_from(["role", "content", "tool_calls", "function", "name", "arguments", "id"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.just("say_back") | st.binary(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)
CALLS = st.fixed_dictionaries({"id": VALUES, "function": st.dictionaries(KEYS, VALUES | REPLIES)})
MESSAGES = st.fixed_dictionaries({"content": REPLIES, "tool_calls": st.lists(CALLS, max_size=2)})


@pytest.mark.parametrize(
    ("space", "harness"),
    [
        ("paper", "S0T0O2C2W2"),
        ("realistic", "S0T0O0C1W0P1"),
        (os.path.join(os.path.dirname(__file__), "files", "actions.yaml"), "R0"),
    ],
    ids=["native", "text", "action"],
)
def test_no_reply_breaks_an_episode_or_its_prompt(space, harness):
    env = tally_env(space=space, harnesses=harness)

    @settings(max_examples=EXAMPLES // 2)
    @given(st.lists(REPLIES | VALUES | MESSAGES, min_size=1, max_size=3))
    def run(replies):
        env.reset(seed=0)
        for reply in replies:
            observation, _, terminated, truncated, info = env.step(reply)
            assert not truncated, info["error"]
            assert_valid_prompt(observation, ended=terminated)
            if terminated:
                break

    run()


@fuzzed
@given(REPLIES | FILES, st.lists(st.integers() | REPLIES, max_size=2))
def test_any_text_call_reads_back(text, items):
    arguments = json.loads(json.dumps({"s": text, "n": items}))
    prose, requests = read_text_calls("Now. " + write_text_call("t", arguments, TOOLS) * 2, TOOLS)
    assert (prose, [(r.problem, r.arguments) for r in requests]) == ("Now.", [("", arguments)] * 2)


@fuzzed
@given(REPLIES)
def test_nothing_inside_reasoning_is_a_call(text):
    reasoning = f"<think>{text.replace('</think>', '')}</think>"
    assert read_blocks(reasoning) == read_text_calls(reasoning, TOOLS) == ("", [])
    assert read_action(reasoning) == ("", None)


@pytest.mark.parametrize(
    "piece", ["<function=t>", "<function=t><parameter=s>", "</parameter> ", "<action>", "</think>"]
)
def test_a_flood_of_tags_gives_a_bounded_number_of_calls(piece):
    flood = "<function=t><parameter=s>" + piece * (500_000 // len(piece))
    assert 1 <= len(read_text_calls(flood, TOOLS)[1]) <= MAX_CALLS


def test_a_value_left_open_does_not_swallow_the_next_call():
    good = write_text_call("t", {"s": "b"}, TOOLS)
    for bad in ("<function=t><parameter=s>a</function>", "<function=t><parameter=s>a</parameter>"):
        assert [bool(r.problem) for r in read_text_calls(f"{bad} Then: {good}", TOOLS)[1]] == [True]


@fuzzed
@given(FILES)
def test_any_file_can_be_created_by_a_patch(text):
    assert [change.text for change in read_patch(patch_to_create("a", text))] == [text]


@settings(max_examples=3 * EXAMPLES)
@given(FILES, FILES, FILES, FILES)
def test_a_patch_replaces_a_unique_passage_just_as_string_replacement_does(before, old, after, new):
    text = before + old + after
    if old and text.find(old) == text.rfind(old) and "\r" not in text:
        (change,) = read_patch(patch_to_replace("a", old, new))
        assert apply_hunks(text, change.hunks) == text.replace(old, new)


@settings(max_examples=3 * EXAMPLES)
@given(st.lists(PATCH_LINES, max_size=8), FILES)
def test_any_patch_applies_or_is_refused(lines, text):
    def applied(lines, text):
        patch = "\n".join(["*** Begin Patch", "*** Update File: a", *lines, "*** End Patch"])
        return [(change.hunks, apply_hunks(text, change.hunks)) for change in read_patch(patch)]

    assert [result for _, result in applied(["-#", "+!"], f"#\n{text}")] in (
        [f"!\n{text}"],
        [f"!\r\n{text}"],
    )
    with suppress(BadPatch):
        for hunks, result in applied(lines, text):
            added = [line[1:] for hunk in hunks for line in hunk.lines if line[0] == "+"]
            assert all(line in result for line in added[-1:])


@pytest.mark.parametrize(
    ("text", "hunks", "expected"),
    [
        ("a\nb\nc\n", " a\n-b\n+B\n c", "a\nB\nc\n"),
        ("a\nb\n", "-a\n-b", ""),
        ("f\nx\ng\nx\n", "@@ g\n-x\n+y", "f\nx\ng\ny\n"),
        ("f\nx\ng\nx\n", "@@ g\n g\n-x\n+y", "f\nx\ng\ny\n"),
        ("x\ny\nx\n", "-x\n+z\n*** End of File", "x\ny\nz\n"),
        ("a\nb\n", "@@ -1,2 +1,2 @@\n-a\n+A\n@@\n-b\n+B", "A\nB\n"),
        ("  a\nb \n", " a\n-b\n+c", "  a\nc\n"),
        ("a\n\nb", " a\n\n-b\n+c", "a\n\nc"),
        ("a\r\nb\r\n", " a\n+c", "a\r\nc\r\nb\r\n"),
        ("a\n", "+b", "a\nb\n"),
        ("", "+b", "b\n"),
        ("# 12\nx\n# 1\nx\n", "@@ # 1\n-x\n+y", "# 12\nx\n# 1\ny\n"),
        ("# 1.5\nx\n# 1: a\nx\n", "@@ # 1\n-x\n+y", "# 1.5\nx\n# 1: a\ny\n"),
        ("f():\nx\nf\nx\n", "@@ f\n-x\n+y", "f():\nx\nf\ny\n"),
        (" f\nx\nf\nx\n", "@@ f\n-x\n+y", " f\nx\nf\ny\n"),
        ("f_all():\nx\n f():\nx\n", "@@ f\n-x\n+y", "f_all():\nx\n f():\ny\n"),
        ("max_retry = 30\n retry = 3\n", "-retry = 3\n+retry = 5", "max_retry = 30\nretry = 5\n"),
        ("a\r\nb\r\nc\n", "-b\n+x\n+y\n@@ c\n+z", "a\r\nx\r\ny\r\nc\nz\n"),
        ("max_retry = 30\n", "-retry = 3\n+retry = 5", "does not match"),
        ("# 12\nx\n", "@@ # 1\n-x\n+y", "not in the file"),
        ("f(a)\nx\nf(b)\nx\n", "@@ f\n-x\n+y", "several lines"),
        ("x\nx\n", "-x\n+y", "several places"),
        ("a\n", "@@ g\n-a", "not in the file"),
        ("a\n", " b\n+c", "does not match"),
    ],
)
def test_hunks_apply_as_meant(text, hunks, expected):
    (change,) = read_patch(f"*** Begin Patch\n*** Update File: a\n{hunks}\n*** End Patch\n")
    if " " in expected and "\n" not in expected:
        with pytest.raises(BadPatch, match=expected):
            apply_hunks(text, change.hunks)
    else:
        assert apply_hunks(text, change.hunks) == expected


def places(value, place=()):
    yield place
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*place, key))


def test_any_value_anywhere_in_a_space_loads_or_is_a_usage_error(tmp_path):
    realistic, sample = load_space("realistic"), load_space("paper")
    chosen = realistic.harness("S0T2O2C1W1P1").settings.model_dump(mode="json", exclude_unset=True)
    chosen["tools"]["distractors"] = (
        sample.components[1].realizations[1].settings["tools"]["distractors"]
    )
    space = {"defaults": chosen, "components": {"A": {"A0": {"title": "a"}}}, "sets": {"s": ["A0"]}}
    strays = [None, True, -1, 1.5, "", "{{ x", "a b", [], [[]], [None], {}, {"a": {"b": 1}}, {1: 2}]

    @settings(max_examples=EXAMPLES // 6)
    @given(st.sampled_from(list(places(space))[1:]), st.sampled_from(strays))
    def run(place, stray):
        changed = inner = copy.deepcopy(space)
        for key in place[:-1]:
            inner = inner[key]
        inner[place[-1]] = stray
        file = tmp_path / "space.yaml"
        file.write_text(yaml.safe_dump(changed))
        try:
            assert load_space(file).base.settings.prompt
        except UsageError as error:
            assert str(error).startswith(str(file))

    run()
