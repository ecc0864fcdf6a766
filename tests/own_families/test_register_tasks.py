"""`register_tasks`: a user's own functions, schemas and check, under the harnesses."""

import asyncio
import datetime
import enum
import sqlite3
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import cloudpickle
import gymnasium as gym
import pydantic
import pytest
from gymnasium.utils.env_checker import check_env

from harness_gym import register_tasks
from harness_gym.envs import Score, ToolCall, ToolResult
from harness_space import UsageError, harness_set, load_space
from support.chat import call, last_result, tool_names
from support.playing import BASE, play, use

TASKS = [{"id": "t1", "prompt": "Refund order 7.", "order": 7}]


def make_db():
    db = sqlite3.connect(":memory:")
    db.row_factory = sqlite3.Row
    db.executescript("create table orders(id, refunded); insert into orders values (7, 0), (8, 0)")
    return db


def get_order(state, order_id: int):
    """Look an order up.

    Args:
        order_id: The number on
            the receipt.
    """
    return state.execute("select * from orders where id = ?", [order_id]).fetchone()


def refund(state, order_id: int, reason: Literal["late", "broken"] = "late") -> str:
    """Give the money back.

    :param order_id: The number on the receipt.
    """
    if not state.execute("update orders set refunded = 1 where id = ?", [order_id]).rowcount:
        raise LookupError(f"no order {order_id}")
    return "Refunded."


def refunded(task, state, answer):
    return [row[0] for row in state.execute("select id from orders where refunded")] == [7]


REFUNDS = {"tools": [get_order, refund], "setup": lambda task: make_db(), "score": refunded}


def test_the_base_harness_shows_exactly_the_user_s_tools(own):
    number = {"description": "The number on the receipt.", "type": "integer"}
    reason = {"default": "late", "enum": ["late", "broken"], "type": "string"}
    assert [tool["function"] for tool in own(**REFUNDS).first["tools"]] == [
        {
            "name": name,
            "description": description,
            "parameters": {"type": "object", "properties": arguments, "required": ["order_id"]},
        }
        for name, description, arguments in [
            ("get_order", "Look an order up.", {"order_id": number}),
            ("refund", "Give the money back.", {"order_id": number, "reason": reason}),
        ]
    ]


def test_the_same_work_earns_the_same_score_under_the_training_harnesses(own):
    env = own(**REFUNDS)
    looks = [ToolCall("get_order", {"order_id": 7})] * 7
    for harness in harness_set("train", load_space()):
        for order, score in [(7, 1), (8, 0)]:
            calls = [*looks, ToolCall("refund", {"order_id": order})]
            assert play(env, calls, harness=harness.name)[1] == score


def test_only_a_harness_with_side_files_adds_the_tool_that_reads_them(own):
    def read_note(title: str):
        return "the user's own"

    env = own([read_note])
    seen, _ = play(env, [ToolCall("read_note", {"title": "a"})] * 6, harness="S0T0O0C2W0")
    assert tool_names(seen[0][0]) == ["read_note", "read_side_file"]
    assert last_result(seen[1][0]) == "the user's own"
    assert tool_names(env.reset(options={"harness": "S2T0O2C1W2"})[0]) == ["read_note"]


def test_a_name_that_is_taken_away_leaves_its_meaning(own):
    def move_file(source: str, newPath: str):
        pass

    def texts(observation):
        function = next(t["function"] for t in observation["tools"] if "ath" in str(t))
        arguments = function["parameters"]["properties"].values()
        return {each.get("description", "") for each in (function, *arguments)}

    env = own([move_file])
    assert texts(env.first) == {""}
    renamed = env.reset(options={"harness": "S0T2O0C0W0"})[0]
    assert texts(renamed) == {"Move file.", "Source.", "New path."}


def test_it_keeps_gymnasium_s_contract_and_goes_to_another_process(own):
    env = own(**REFUNDS)
    check_env(env.unwrapped, skip_render_check=True)
    again = gym.make(cloudpickle.loads(cloudpickle.dumps(env.spec)))
    assert play(again, [ToolCall("refund", {"order_id": 7})])[1] == 1


def test_results_are_text_or_json_and_an_exception_is_a_result(own):
    env = own(**REFUNDS)
    assert use(env, "get_order", order_id=7).output == '{"id": 7, "refunded": 0}'
    failed = use(env, "refund", order_id=9)
    assert (failed.status, failed.output) == ("failed", "Error: LookupError: no order 9")
    assert use(env, "refund", order_id="seven").status == "bad_arguments"


def test_unscored_on_names_the_errors_that_are_no_fault_of_the_policy(own):
    env = own(**REFUNDS, unscored_on=LookupError)
    *_, truncated, info = env.step(call("refund", {"order_id": 9}))
    assert truncated and info["error"] == "LookupError: no order 9"


def test_a_connection_from_another_thread_is_never_held_against_the_policy(own):
    async def count(state):
        return state.execute("select 1").fetchone()

    with pytest.raises(UsageError, match="check_same_thread=False"):
        own([count], setup=lambda task: make_db()).step(call("count", {}))


@pytest.mark.parametrize(
    ("listed", "after"),
    [
        (
            "Args:\n    n (int): How\n        many.\n\n",
            "Raises:\n    KeyError: if so.\n\nAsk first.",
        ),
        ("Parameters\n----------\nn : int\n    How\n    many.\n\n", "Notes\n-----\nAsk first."),
        ("Parameters\n----------\nn\n    How many.\n\n", "Ask first."),
        (":param n: How\n    many.\n:type n: int\n", ":returns: The total."),
    ],
)
def test_a_description_loses_only_its_list_of_parameters(own, listed, after):
    def count(n: int, most: float = float("inf")):
        pass

    count.__doc__ = f"Count.\n\n{listed}{after}"
    shown = own([count]).first["tools"][0]["function"]
    assert shown["description"] == f"Count.\n\n{after}"
    assert shown["parameters"]["properties"]["n"]["description"] == "How many."


def test_a_state_that_the_model_was_meant_to_give_is_not_held_against_it(own):
    def weather(state: str, city: str):
        return state.upper()

    with pytest.raises(UsageError, match="rename it"):
        own([weather]).step(call("weather", {"city": "Reno"}))


class Colour(enum.Enum):
    RED = "red"


@dataclass
class Point:
    x: int


def test_a_function_gets_values_of_its_own_types(own):
    def draw(
        at: Point,
        /,
        schema: "Colour",
        _on: Annotated[datetime.date, "The day."],
        width: int = pydantic.Field(2, gt=0, description="In points."),
        *rest,
        key: str,
        note=None,
    ):
        return ToolResult(repr((at, schema, _on, width, key, note)))

    env = own([partial(draw, key="secret")])
    shown = env.first["tools"][0]["function"]["parameters"]
    assert "secret" not in str(env.first) and shown["required"] == ["at", "schema", "_on"]
    assert shown["properties"]["_on"]["description"] == "The day."
    given = {"at": {"x": 1}, "schema": "red", "_on": "2026-01-02"}
    expected = (Point(1), Colour.RED, datetime.date(2026, 1, 2), 2, "secret", None)
    assert use(env, "draw", **given).output == repr(expected)
    refused = use(env, "draw", **{**given, "_on": "soon"})
    assert refused.output.startswith('Error: the value "soon" is wrong')


def test_async_functions_share_one_loop_and_a_hanging_one_is_cancelled(own):
    loops = set()

    async def setup(task, seed):
        loops.add(asyncio.get_running_loop())
        return {"seed": seed}

    async def wait(state, seconds: float):
        loops.add(asyncio.get_running_loop())
        await asyncio.sleep(seconds)
        return state

    async def leave():
        raise SystemExit(3)

    async def score(task, state, answer, calls):
        return Score(len(calls), answer)

    env = own([wait, leave], setup=setup, score=score, limits={"command_seconds": 0.2})
    assert use(env, "wait", seconds=30).output == "Error: the call timed out after 0.2 seconds."
    assert use(env, "leave").status == "failed"
    assert env.step("Done.")[1] == 2
    env.reset(seed=5, options={"harness": BASE})
    assert use(env, "wait", seconds=0).output == '{"seed": 5}'
    assert len(loops) == 1


ADD = {
    "name": "add",
    "description": "Add to the total.",
    "parameters": {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]},
}


@pytest.mark.parametrize(
    "given",
    [
        {"tools": [({"type": "function", "function": ADD}, lambda state, n: state.append(n))]},
        {"tools": [ADD], "handler": lambda state, name, arguments: state.append(arguments["n"])},
        {"tools": lambda task, state: [(ADD, lambda n: state.append(n))]},
    ],
)
def test_openai_schemas_are_shown_as_given_and_run_by_their_handler(own, given):
    env = own(**given, setup=lambda task: [], score=lambda task, state, answer: sum(state))
    assert env.first["tools"] == [{"type": "function", "function": ADD}]
    assert play(env, [ToolCall("add", {"n": 2})] * 2, harness="S2T2O2C2W2")[1] == 4


def test_no_episode_changes_the_next_one_s_task_and_teardown_always_runs(own):
    closed = []

    def push(state):
        state.append(1)

    env = own(
        [push],
        tasks=[{"prompt": "Push.", "stack": []}],
        setup=lambda task: task["stack"],
        score=lambda task, state, answer: len(state),
        teardown=closed.append,
    )
    assert [play(env, [ToolCall("push", {})])[1] for _ in range(2)] == [1, 1]
    assert closed == [[], [1], [1]]


def test_a_failing_teardown_keeps_the_score(own):
    env = own(score=lambda task, state, answer: True, teardown=lambda state: 1 / 0)
    with pytest.warns(UserWarning, match="ZeroDivisionError"):
        assert env.step("Done.")[1:3] == (1, True)


@pytest.mark.parametrize("given", [None, "1", [1], float("nan")])
def test_a_score_that_is_no_number_gives_0(own, given):
    env = own(score=lambda task, state, answer: given)
    assert env.step("Done.")[1:4] == (0, True, False)
    assert "number" in env.unwrapped.episode.score.detail


def connected(db: sqlite3.Connection):
    pass


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"tools": [lambda n: n]}, "a lambda has no name"),
        ({"tools": [refund, refund]}, "two tools are called refund"),
        ({"tools": refund}, "tools must be a list"),
        ({"tools": ["refund"]}, "a tool must be a function"),
        ({"tools": [connected]}, "call the first parameter `state`"),
        ({"tools": [ADD]}, "nothing runs the tool add"),
        ({"tools": [(ADD, lambda m: m)]}, "does not fit its schema"),
        ({"tools": [({**ADD, "name": "a b"}, print)]}, "1 to 64 letters"),
        ({"tools": [({**ADD, "parameters": {"n": {"type": "integer"}}}, print)]}, "inside .prop"),
        ({"tools": [ADD], "handler": lambda call: 1}, r"must take \(name, arguments\)"),
        ({"score": lambda answer: 1}, r"function of \(task, state, answer\)"),
        ({"setup": make_db}, r"setup must be a function of \(task\)"),
        ({"unscored_on": "KeyError"}, "exception classes"),
        ({"tasks": []}, "holds no tasks"),
        ({"tasks": TASKS * 2}, r"tasks\[1\]: another task already has the id 't1'"),
        ({"tasks": [{"text": "?"}]}, "needs the key 'prompt'; its keys are 'text'"),
        ({"name": "My tasks"}, "goes into env ids"),
    ],
)
def test_a_mistake_is_named_at_registration(given, message):
    with pytest.raises(UsageError, match=message):
        register_tasks(**{"name": "Own", "tasks": TASKS, "score": refunded, **given})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"id": 1, "prompt": "é, \\"b\\"\\nc", "n": "2"}\n\n{"prompt": "d", "n": ""}'),
        ("a.json", '[{"id": 1, "prompt": "é, \\"b\\"\\nc", "n": "2"}, {"prompt": "d", "n": ""}]'),
        ("a.csv", 'id,prompt,n\n1,"é, ""b""\nc",2\n,d\n'),
        ("a.CSV", '\ufeffID; Prompt;n;\r\n1;"é, ""b""\nc";2;\r\n;d;;\r\n;;;\r\n'),
        ("a.csv", 'id, "prompt", n\n1, "é, ""b""\nc", 2\n, d\n'),
        ("a.csv", 'sep=;\nMy tasks;;\n\nid;prompt;n\n1;"é, ""b""\nc";2\n;d\n'),
        ("a.tsv", 'id\tprompt\tn\n1\t"é, ""b""\nc"\t2\n\td\t\n'),
    ],
)
def test_tasks_from_a_file(own, make, tmp_path, name, content):
    (path := tmp_path / name).write_bytes(content.encode())
    score = {"score": lambda task, state, answer: task["n"] == answer}
    for env in own(tasks=path, **score), make(own(**score).spec.id, tasks=str(path)):
        assert env.unwrapped.task_ids == ["1", "task-2"]
        seen, reward = play(env, [], task="1", answer="2")
        assert (seen[0][0]["messages"][1]["content"], reward) == ('é, "b"\nc', 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,text\n1,a", "needs a column called prompt"),
        ('id,prompt\n1,"a\nb"\n2,a, b', "line 4: it has 3 cells"),
        ('id,prompt\n1,"a\n2,b', "line 2: a quote is out of place"),
        ("Title\n\nid,prompt\n1,a\n2,", "line 5: the prompt must be some text"),
        ("id,prompt\n1,", "line 2: the prompt must be some text"),
        ("prompt,n,n\na,1,2", "two columns called 'n'"),
        ("", "holds no tasks"),
    ],
)
def test_a_bad_table_is_refused_with_its_line(tmp_path, content, message):
    (path := tmp_path / "a.csv").write_text(content)
    with pytest.raises(UsageError, match=message):
        register_tasks("Own", path, score=refunded)
