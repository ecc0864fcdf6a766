"""No action makes `step` raise, leaves an episode unscored, or spoils the next prompt."""

import json
import re
from types import MappingProxyType

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness_space import harness_set
from harness_space.parsing.reply import read_reply
from support.chat import assert_valid_prompt, block, call
from support.playing import BASE
from support.tally import tally_env

TEXT = st.text(st.characters(exclude_categories=()), max_size=20)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | TEXT
DATA = st.recursive(
    SCALARS | st.binary(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(TEXT | st.integers(), inner, max_size=3)
    ),
    max_leaves=6,
)
PIECES = ["<think>", "</think>", "<tool_call>", "</tool_call>", '{"name":', "[", '"', "}", "{{x}}"]
TAGGED = st.lists(st.sampled_from([*PIECES, block("say_back", {"text": "hi"})]) | TEXT).map("".join)
ARGUMENTS = st.dictionaries(st.sampled_from(["text", "amount", "name"]), SCALARS, max_size=2)
FUNCTION = st.fixed_dictionaries(
    {},
    optional={
        "name": st.sampled_from(["say_back", "add_to_tally", "read_note"]) | DATA,
        "arguments": ARGUMENTS.map(json.dumps) | ARGUMENTS | DATA,
    },
)
CALL = st.fixed_dictionaries({}, optional={"id": st.just("a") | DATA, "function": FUNCTION | DATA})
MESSAGE = st.fixed_dictionaries(
    {}, optional={"role": DATA, "content": TAGGED | DATA, "tool_calls": st.lists(CALL) | DATA}
)


def play_all(env, actions, **pins):
    env.reset(seed=0, options=pins)
    for action in actions:
        observation, reward, terminated, truncated, info = env.step(action)
        assert not truncated, info["error"]
        # An exception of ours would be shown as a tool's error, or would end the episode with 0.
        episode = env.unwrapped.episode
        assert not (terminated and episode.score.traceback), episode.score.traceback
        outputs = [log.output for log in episode.dialogue.steps[-1].calls]
        assert not any(re.match(r"Error: \w+Error", output) for output in outputs), outputs
        assert 0 <= reward <= 1
        assert_valid_prompt(observation, ended=terminated)
        if terminated:
            env.reset(seed=0, options=pins)


@settings(max_examples=150)
@given(st.sampled_from(harness_set("all")), st.lists(MESSAGE | TAGGED | DATA, max_size=10))
def test_any_message(harness, actions):
    play_all(tally_env(), actions, harness=harness.name)


PATHS = (
    st.sampled_from(["", ".", "..", "a", "a/b", "sales.csv", "sales.csv/x", "/", "x" * 300]) | TEXT
)
EDITS = st.fixed_dictionaries(
    {"command": st.sampled_from(["view", "create", "str_replace", "insert"]), "path": PATHS},
    optional={
        **dict.fromkeys(["file_text", "old_str", "new_str"], TEXT),
        "insert_line": st.integers(),
        "view_range": st.lists(st.integers(), max_size=3),
    },
)
TOOL_CALLS = st.one_of(
    EDITS.map(lambda arguments: call("file_editor", arguments)),
    TEXT.map(lambda text: call("execute_bash", {"command": f": {text}"})),
    (PATHS | PATHS.map("file://{}".format)).map(lambda url: call("web_fetch", {"url": url})),
    TEXT.map(lambda text: call("search", {"query": text})),
)


def test_any_arguments_to_the_real_tools(make):
    env = make()

    @settings(max_examples=60)
    @given(st.lists(TOOL_CALLS, min_size=3, max_size=8))
    def check(actions):
        play_all(env, actions, task="sales_totals-000", harness=BASE)

    check()


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize(
    "build",
    [
        lambda: "x" * 1_000_001,
        lambda: "<tool_call>" * 90_000,
        lambda: "<tool_call>" + "[" * 500_000,
        lambda: '<tool_call>{"name": "add_to_tally", "arguments": {"amount": ' + "9" * 9000 + "}}",
        lambda: {"content": "hi", "extra": nested(50_000)},
        lambda: {"tool_calls": [{}] * 50_000},
        object,
    ],
)
def test_an_outsize_action_is_a_format_error(build):
    env = tally_env()
    play_all(env, [build()], harness=BASE)
    assert [log.status for log in env.episode.dialogue.steps[0].calls] == ["format_error"]


@pytest.mark.parametrize("action", ["", call("say_back", {"text": "hi"}), "<tool_call>"])
def test_every_episode_ends_whatever_is_repeated(action):
    env = tally_env(max_turns=20)
    env.reset(options={"harness": "S0T0O0C2W2"})
    assert any(env.step(action)[2] for _ in range(4 * 20))


@given(MESSAGE | st.builds(call, st.just("say_back"), ARGUMENTS), st.integers(0, 150))
def test_a_dict_is_read_as_any_other_mapping_is(message, max_bytes):
    general = read_reply(MappingProxyType(message), max_bytes)
    reply = read_reply(message, max_bytes)
    assert repr(reply.requests) == repr(general.requests)
    if "tool_calls" in general.message:
        assert json.dumps(reply.message) == json.dumps(general.message)


def test_the_limit_on_a_message_is_exact():
    message = call("say_back", {"text": "hi"})
    for max_bytes in range(200):
        general = read_reply(MappingProxyType(message), max_bytes)
        assert read_reply(message, max_bytes).requests == general.requests
