"""Tools, results, tasks and prompts, in the forms in which people have them."""

import enum
import json
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Literal

import jsonschema
import pydantic
import pytest

from harness_gym import register_tasks
from harness_gym.evaluation import ablate
from harness_gym.rollouts import read_records
from harness_space import UsageError
from support.chat import tool_names
from support.playing import use

PROMPT = "You sell {{ tents }}.\n\nAlways use get_order first.\n"


def get_order():
    """Look an order up."""


def shown(own, value):
    def get():
        return value

    return json.loads(use(own([get]), "get").output)


@pytest.mark.heavy
def test_a_table_keeps_every_row_cell_and_label(own):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"n": range(100), "note": ["x" * 90, *[None] * 99]})
    rows = [[0, "x" * 90], *([n, None] for n in range(1, 100))]
    assert shown(own, frame) == {"columns": ["n", "note"], "rows": rows}
    totals = pandas.Series([0.1, 2], pandas.Index(["a", "b"], name="shop"), name="total")
    table = {"columns": ["shop", "total"], "rows": [["a", 0.1], ["b", 2]]}
    assert shown(own, {"totals": totals}) == {"totals": table}
    assert shown(own, frame[frame.n == 7])["rows"] == [[7, 7, None]]


def test_a_generator_runs_to_its_end_or_its_error(own):
    async def later(state):
        state["ran"] = True
        yield "a"
        yield {"b": 1}

    def failing():
        yield 1
        raise ValueError("no page 2")

    env = own([later, failing], score=lambda task, state, answer: state["ran"])
    assert use(env, "later").output == '["a", {"b": 1}]'
    assert use(env, "failing").output == "Error: ValueError: no page 2"
    assert env.step("Done.")[1] == 1


@pytest.fixture
def served(own, monkeypatch):
    """An env whose MCP session gives these pages of names, by cursor, and this result."""
    pytest.importorskip("mcp")
    from contextlib import nullcontext

    from harness_gym.envs.functions.mcp_server import _Connection

    def message(data):
        return SimpleNamespace(model_dump=lambda **_: data)

    def made(pages, result=None):
        async def list_tools(cursor=None):
            names, following = pages[cursor]
            return message({"tools": [{"name": n} for n in names], "nextCursor": following})

        async def call_tool(name, arguments):
            return message(result or {"content": [{"text": name}]})

        session = SimpleNamespace(list_tools=list_tools, call_tool=call_tool)
        monkeypatch.setattr(_Connection, "_session", lambda *_: nullcontext(session))
        return own(["http://127.0.0.1/never-opened"])

    return made


@pytest.mark.parametrize(
    ("texts", "data", "expected"),
    [
        (["Found 1 order."], {"id": 7}, 'Found 1 order.\n{"id": 7}'),
        (["Found 2."], {"result": [1, 2]}, 'Found 2.\n{"result": [1, 2]}'),
        ([], {"result": []}, '{"result": []}'),
        (['{ "id": 7 }'], {"id": 7}, '{ "id": 7 }'),
        (["7"], {"result": "7"}, "7"),
        (["1", "2"], {"result": [1, 2]}, "1\n2"),
    ],
)
def test_structured_content_is_shown_unless_the_text_repeats_it(served, texts, data, expected):
    result = {"content": [{"text": text} for text in texts], "structuredContent": data}
    assert use(served({None: (["get"], None)}, result), "get").output == expected


@pytest.mark.parametrize(
    "pages",
    [
        {None: (["a.b"], ""), "": (["a_b", "a/b"], None)},
        {None: (["a.b", "a_b", "a/b"], ""), "": (["a.b", "a_b", "a/b"], "")},
        {None: (["a.b", "a_b", "a/b"], "")},
    ],
)
def test_every_tool_of_a_server_is_offered(served, pages):
    env = served(pages)
    reached = {name: use(env, name).output for name in tool_names(env.first)}
    assert reached == {"a_b_2": "a.b", "a_b": "a_b", "a_b_3": "a/b"}


class Cart:
    def add(self, item: str):
        return item


@pytest.mark.parametrize("schema", ["inputs", "args_schema"])
def test_what_would_show_the_wrong_arguments_is_refused(own, schema):
    def run(self, *args, sanitize_inputs_outputs: bool = False, **kwargs):
        pass

    with pytest.raises(UsageError, match=r"a pair \(schema, function\)"):
        own([type("Search", (), {"__call__": run, schema: {}})()])
    with pytest.raises(UsageError, match="Make the object in setup"):
        own([Cart.add])
    assert use(own([Cart().add]), "add", item="rope").output == "rope"


class State(enum.Enum):
    OPEN = "open"


@pytest.mark.parametrize("kind", [Literal["open", "closed"], State | None])
def test_a_state_that_is_a_choice_is_an_argument(own, kind):
    def list_issues(state: kind):
        return state

    assert use(own([list_issues]), "list_issues", state="open").output == "open"
    schema = {"name": "f", "parameters": {"properties": {"state": {}}, "required": ["state"]}}
    assert use(own([(schema, list_issues)]), "f", state="any").output == "any"


class Filter(pydantic.BaseModel):
    field: str = ""
    any_of: list["Filter"] = []


@dataclass
class Node:
    next: "Node | None" = None


def test_recursive_arguments_are_shown_checked_and_given_whole(own):
    def find(where: Filter, chain: Node):
        return [where.any_of[0].any_of[0].field, chain == Node(Node(Node()))]

    env = own([find])
    given = {"where": {"any_of": [{"any_of": [{"field": "a"}]}]}, "chain": {"next": {"next": {}}}}
    jsonschema.validate(given, env.first["tools"][0]["function"]["parameters"])
    assert use(env, "find", **given).output == '["a", true]'
    for wrong in {"field": 3}, {"feild": "a"}:
        given["where"] = {"any_of": [{"any_of": [wrong]}]}
        assert use(env, "find", **given).status == "bad_arguments"


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", "Question,n\nWhy?,2"), ("a.jsonl", '{"input": "Why?", "n": "2"}')],
)
def test_a_prompt_may_be_called_input_or_question(own, tmp_path, name, content):
    (path := tmp_path / name).write_text(content)
    assert own(tasks=path).first["messages"][1]["content"] == "Why?"
    with pytest.raises(UsageError, match="needs the key 'prompt'"):
        own(tasks=[{"instruction": "Translate.", "input": "Hei."}])


@pytest.mark.parametrize("kind", ["Scaled", "Randomized", "Unseen"])
def test_every_harness_shows_the_family_s_prompt(own, make, kind):
    assert own([get_order], prompt=PROMPT).first["messages"][0]["content"] == PROMPT
    env, systems = make(f"Harness{kind}-Own-v0"), set()
    for level in range(3):
        system = env.reset(seed=1, options={"harness": f"S{level}T2O0C0W0"})[0]["messages"][0]
        name = env.unwrapped.episode.dialogue.tools.names["get_order"]
        assert PROMPT.replace("get_order", name).strip() in system["content"]
        systems.add(system["content"])
    assert len(systems) == 3


def test_an_ablation_takes_apart_the_prompt_that_the_base_harness_shows(own, tmp_path):
    (path := tmp_path / "prompt.md").write_text(PROMPT)
    env = own([get_order], prompt=str(path), rules=["Be kind."], score=lambda *_: 1)
    result = ablate(env.spec.id, lambda _: "Done.", budget=20, out=tmp_path / "run")
    seen = {r.harness: r.steps[0].added[0]["content"] for r in read_records(tmp_path / "run")}
    assert seen["full"] == env.first["messages"][0]["content"] == f"{PROMPT}\n\nBe kind."
    assert "tents" not in seen["without-paragraph-1"] and len(result["parts"]) == 4


def test_a_prompt_that_is_not_there_is_named(own, tmp_path):
    with pytest.raises((UsageError, OSError), match=r"no-such\.md"):
        register_tasks("Own", ["Go."], prompt="no-such.md", score=lambda *_: 1)
    with pytest.raises(UsageError, match="Give register_tasks your prompt="):
        ablate(own([get_order]).spec.id, lambda _: "Done.", out=tmp_path)
