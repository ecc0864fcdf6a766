"""What `step` makes of replies that are neither a clean call nor a clean answer."""

import json

import pytest
from openai.types.chat.chat_completion import Choice

from harness_gym.rollouts import Sampled, run_episode
from harness_gym.rollouts.diagnostics import count_mishaps
from harness_gym.rollouts.replays import first_difference, replay
from harness_gym.sft import chat_rows
from harness_space.parsing.json_replies import last_object
from harness_space.parsing.reasoning import split_inline
from support.chat import assert_valid_prompt, block, call
from support.playing import BASE
from support.tally import tally_env

ARGUMENTS = '{"command": "ls"}'
CALL = f'{{"name": "execute_bash", "arguments": {ARGUMENTS}}}'
BLOCK = f"<tool_call>{CALL}</tool_call>"
ATTEMPTS = [
    CALL,
    f"I will look.\n```json\n{CALL}\n```",
    f"<tools>\n{CALL}\n</tools>",
    f'{{"arguments": {ARGUMENTS}, "name": "execute_bash"}}',
    f'{{"type": "function", "function": {{"name": "execute_bash", "arguments": {json.dumps(ARGUMENTS)}}}}}',  # noqa: E501
    f'<|python_tag|>{{"name": "execute_bash", "parameters": {ARGUMENTS}}}',
    "{'tool': 'execute_bash', 'command': 'ls'}",
    f'{{"execute_bash": {ARGUMENTS}}}',
    f"execute_bash\n{ARGUMENTS}",
    "<function=execute_bash><parameter=command>ls</parameter></function>",
    '<invoke name="execute_bash"><parameter name="command">ls</parameter></invoke>',
    "<execute_bash>\n<command>ls</command>\n</execute_bash>",
    f"[TOOL_CALLS]execute_bash[ARGS]{ARGUMENTS}",
    f"<|channel|>commentary to=functions.execute_bash <|constrain|>json<|message|>{ARGUMENTS}",
    '<|tool_call>call:execute_bash{command:<|"|>ls<|"|>}<tool_call|>',
    f"<|tool_call_begin|>functions.execute_bash:0<|tool_call_argument_begin|>{ARGUMENTS}",
    f"<\uff5ctool\u2581call\u2581begin\uff5c>execute_bash<\uff5ctool\u2581sep\uff5c>{ARGUMENTS}",
    '<function_calls>execute_bash(command="ls")</function_calls>',
    'Looking:\n```tool_code\nprint(execute_bash(command="ls"))\n```',
    '[execute_bash("ls")]',
    "Action: execute_bash\nAction Input: ls",
]
ANSWERS = [
    "I used execute_bash to list the files, and search found nothing.",
    'I ran `execute_bash(command="ls")` and saw three files.',
    "A call begins with `<function=execute_bash>`, as the notes say.",
    '{"name": "Ada", "arguments": {"for": 2, "against": 1}}',
    '{"name": "execute_bash", "status": "it worked"}',
    '{"name": "search", "description": "Find.", "parameters": {"type": "object"}}',
    "```python\ndef search(query):\n    return index.search(query=query)\n```",
    "search (the tool) was of no use (it is empty)",
    f"<think>I could write {BLOCK}, but I know already.</think>Three files.",
    "",
]


@pytest.fixture(scope="module")
def text_space(tmp_path_factory):
    path = tmp_path_factory.mktemp("space") / "text.yaml"
    path.write_text("format: 1\nextends: paper\ndefaults: {protocol: {form: text}}\n")
    return path


@pytest.fixture
def step(make):
    """Gives the log of one reply's calls, and whether it ended the episode."""

    def one_step(action, harness=BASE, **arguments):
        env = make(**arguments).unwrapped
        env.reset(seed=0, options={"harness": harness})
        observation, _, terminated, truncated, _ = env.step(action)
        assert not truncated
        assert_valid_prompt(observation, ended=terminated)
        return env.episode.dialogue.steps[-1].calls, terminated

    return one_step


def only_error(result):
    [log], terminated = result
    assert (log.status, terminated) == ("format_error", False)
    return log.output


@pytest.mark.parametrize("reply", ATTEMPTS)
def test_an_attempt_at_a_call_is_a_format_error_that_says_what_runs(step, reply):
    assert '<tool_call>{"name": TOOL_NAME' in only_error(step(reply))


def test_the_text_protocol_says_its_own_form(step, text_space):
    assert "<function=TOOL_NAME>" in only_error(step(CALL, space=text_space))


@pytest.mark.parametrize("reply", ANSWERS)
def test_an_answer_that_mentions_a_tool_or_holds_json_ends_the_episode(step, reply):
    assert step(reply) == ([], True)


def test_only_a_shown_name_makes_an_attempt(step):
    assert step(CALL, "S0T2O0C0W0") == ([], True)


@pytest.mark.parametrize("form", ["reasoning_content", "reasoning", "<think>", "opened"])
@pytest.mark.parametrize(
    ("thought", "said"), [("Let me see.", "nothing else"), (f"So: {BLOCK}", "inside the reasoning")]
)
def test_reasoning_alone_is_a_format_error_and_its_call_does_not_run(step, form, thought, said):
    inline = {"<think>": f"<think>{thought}</think>\n", "opened": f"{thought}</think>"}
    assert said in only_error(step(inline.get(form, {"content": None, form: thought})))


@pytest.mark.parametrize(
    "reply",
    [
        f"<think>So.</think>{BLOCK}</think>",
        {"content": None, "function_call": {"name": "execute_bash", "arguments": ARGUMENTS}},
    ],
)
def test_a_call_that_is_plainly_meant_runs(step, reply):
    [log], terminated = step(reply)
    assert (log.status, log.arguments, terminated) == ("ok", {"command": "ls"}, False)


def test_a_choice_says_whether_its_reply_was_cut_off(step):
    def choice(reason, message):
        return Choice(index=0, finish_reason=reason, message={"role": "assistant", **message})

    assert step(choice("stop", {"content": "It is"})) == ([], True)
    assert "cut off" in only_error(step(choice("length", {"content": "It is"})))
    assert "cut off" in only_error(step(choice("length", {"content": "It is"}).model_dump()))
    for arguments in ('{"command": "rm -r bu', ""):
        cut = call("execute_bash", {})
        cut["tool_calls"][0]["function"]["arguments"] = arguments
        assert "cut off" in only_error(step(choice("length", cut)))
    logs, _ = step(choice("length", {"content": f"{BLOCK}<tool_call>{CALL[:20]}"}))
    assert [log.status for log in logs] == ["ok", "format_error"]


@pytest.mark.parametrize("workflow", ["W0", "W1", "W2"])
@pytest.mark.parametrize("said", [{"content": "The total is"}, {"reasoning": "Let me"}])
def test_a_reply_that_is_cut_off_is_no_answer_under_any_workflow(workflow, said):
    env = tally_env(max_turns=3)
    cut = Sampled({"role": "assistant", **said}, {"finish_reason": "length"})
    record = run_episode(env, lambda _: cut, harness=f"S0T0O0C0{workflow}")
    assert (record.end_reason, record.turns) == ("max_turns", 3)
    assert "cut off" in record.steps[-1].calls[0].output
    assert {name: count for name, count in count_mishaps(record).items() if count} == {
        "replies_cut_off": len(record.steps),
        "episodes_with_no_call": 1,
    }
    assert first_difference(record, replay(env, record)) == ""


def create(path, text):
    return f"<function=file_editor><parameter=command>create</parameter>{path}{text}</function>"


PATH, TEXT = "<parameter=path>\na.txt\n</parameter>\n", "<parameter=file_text>\nhi\n</parameter>\n"


@pytest.mark.parametrize(
    "reply",
    [
        create(PATH.replace("</parameter>", ""), TEXT),
        create("<parameter=path>a.txt", TEXT),
        create(PATH, TEXT.replace("</parameter>", "")),
        create(PATH + "</parameter>", TEXT),
        create(PATH, TEXT + "</parameter>\n"),
    ],
)
def test_a_missing_or_doubled_tag_never_becomes_part_of_a_value(step, text_space, reply):
    only_error(step(reply, space=text_space))


@pytest.mark.parametrize(
    "text", ['<parameter name="a">1</parameter>', "End with </parameter>.", "Use <parameter=x>."]
)
def test_a_value_may_still_mention_the_tags(step, text_space, text):
    [log], _ = step(create(PATH, TEXT.replace("hi", text)), space=text_space)
    assert (log.status, log.arguments["file_text"]) == ("ok", text)


def test_values_that_a_server_left_as_text_take_the_schema_s_types(step):
    view = {"command": "view", "path": "12", "view_range": "[1, 2]"}
    insert = {"command": "insert", "path": "a", "insert_line": "1", "new_str": "2"}
    assert step(call("file_editor", view))[0][0].arguments == {**view, "view_range": [1, 2]}
    assert step(call("file_editor", insert))[0][0].arguments == {**insert, "insert_line": 1}
    for wrong in (block("file_editor", view), call("file_editor", {**view, "view_range": "all"})):
        assert step(wrong)[0][0].status == "bad_arguments"


def test_reasoning_counts_alike_towards_a_compaction_and_reaches_sft_rows(tmp_path):
    space = tmp_path / "sized.yaml"
    sized = "{compact_at_chars: 2500, request: Sum up., handover: '{{ summary }}'}"
    space.write_text(f"extends: paper\ncomponents:\n  C:\n    C3:\n      context: {sized}\n")
    thought, records = "Let me see. " * 80, []
    for form in (
        {"content": f"<think>{thought}</think>"},
        {"reasoning_content": thought},
        {"reasoning": thought},
        {"reasoning": thought, "reasoning_content": thought},
    ):
        reply = {**call("add_to_tally", {"amount": 1}), **form}
        env = tally_env(space=space, max_turns=12)
        records.append(
            run_episode(env, lambda _, r=reply: r, task="t0", harness="S0T0O0C3W0", seed=0)
        )
    segments = [[step.segment for step in record.steps] for record in records]
    assert segments[0][-1] > 2 and segments == [segments[0]] * 4
    inline, *in_fields = map(chat_rows, records)
    assert in_fields == [in_fields[0]] * 3
    assert in_fields[0][0]["completion"][0]["reasoning_content"] == thought
    assert thought in inline[0]["completion"][0]["content"]


@pytest.mark.parametrize(
    ("text", "rest"),
    [
        ("draft</think> final", "final"),
        ("<think>draft</think> final </think>", "final </think>"),
        ('{"a": 1} is a draft</think>{"a": 2}', '{"a": 2}'),
        ("<think>never closed", ""),
        ('{"a": "</think>"}', '{"a": "</think>"}'),
        ("<function=f><parameter=a></think>", "<function=f><parameter=a></think>"),
    ],
)
def test_reasoning_ends_at_the_first_closing_tag_that_is_not_quoted(text, rest):
    assert split_inline(text)[1] == rest


def test_json_in_a_draft_is_no_verdict():
    assert last_object('Perhaps {"total": 1}</think> I cannot say.') is None
