"""A call that does not fit its tool's whole schema never reaches the world."""

import pytest
from pydantic import BaseModel

from harness_gym.envs import Briefing, HarnessEnv, Score, ToolResult, ToolSpec
from harness_space import UsageError
from support.chat import call
from support.playing import BASE

PLACE = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "floor": {"type": "integer", "minimum": 0}},
    "required": ["city"],
    "additionalProperties": False,
}
EITHER = {"anyOf": [{"type": "string"}, {"type": "integer"}]}


def outcome(schemas, arguments):
    class Family:
        source, task_ids = "one", ("one",)

        def __init__(self, tasks, runtime):
            self.briefing = Briefing("Send it.", (ToolSpec("send", "Send.", schemas),))

        def open(self, task_id, seed):
            return self

        def call(self, made):
            return ToolResult(repr(made.arguments))

        def score(self, ending):
            return Score(0)

        def close(self):
            pass

    env = HarnessEnv(Family)
    env.reset(options={"harness": BASE})
    assert not env.step(call("send", arguments))[3]
    [log] = env.episode.dialogue.steps[-1].calls
    return log.status, log.output


@pytest.mark.parametrize(
    ("schema", "value", "said"),
    [
        (PLACE, {}, "to must have the keys city"),
        (PLACE, {"city": 3}, "to has a city that must be of type string"),
        (PLACE, {"city": "Oslo", "floor": -1}, 'to has a floor that must fit {"minimum": 0}'),
        (PLACE, {"city": "Oslo", "made_up": 1}, "to has a key that it does not take"),
        ({"additionalProperties": {"type": "string"}}, {"made_up": 1}, "to has a value that must"),
        (EITHER, [1], 'to must fit {"anyOf"'),
        ({"type": "string", "pattern": "^a"}, "b", 'to must fit {"pattern": "^a"}'),
        ({"type": ["string", "null"]}, 1, "to must be of type string or null"),
        ({"type": "array", "items": {"type": "integer"}}, [1, True], "to has an item that must be"),
        ({"type": "string", "enum": ["a", "b"]}, "c", "to must be one of a, b"),
    ],
)
def test_a_misfit_is_a_bad_arguments_result(schema, value, said):
    status, output = outcome({"to": schema}, {"to": value})
    assert status == "bad_arguments" and said in output and "made_up" not in output


@pytest.mark.parametrize(
    ("schema", "value", "given"),
    [
        (PLACE, {"city": "Oslo", "floor": 2.0}, {"city": "Oslo", "floor": 2}),
        (EITHER, 3, 3),
        ({"type": "str", "required": True, "pattern": "("}, "a", "a"),
    ],
)
def test_what_fits_reaches_the_world(schema, value, given):
    assert outcome({"to": schema}, {"to": value}) == ("ok", repr({"to": given}))


class Place(BaseModel):
    city: str


class Parcel(BaseModel):
    to: Place
    note: str | None = None


class Tree(BaseModel):
    branches: list["Tree"]


def test_a_recursive_schema_is_checked_at_every_depth():
    whole = Tree.model_json_schema()
    assert outcome(whole, {"branches": [{"branches": [{"branches": []}]}]})[0] == "ok"
    assert outcome(whole, {"branches": [{"branches": [{"branches": 3}]}]})[0] == "bad_arguments"


def test_a_whole_schema_is_taken_as_the_arguments():
    whole = Parcel.model_json_schema()
    assert outcome(whole, {"to": {"city": "Oslo"}})[0] == "ok"
    assert "to must have the keys city" in outcome(whole, {"to": {}})[1]
    assert "to must be given" in outcome(whole, {"note": "Hi."})[1]
    assert outcome({"type": {"type": "string"}}, {"type": "object"})[0] == "ok"


@pytest.mark.parametrize(
    ("schemas", "said"),
    [
        ({"path": "string"}, "must map each name to a JSON schema"),
        (["path"], "must map each name to a JSON schema"),
        ({"type": "object", "properties": {"a": {"$ref": "#/$defs/A"}}}, "is not defined"),
    ],
)
def test_any_other_shape_is_refused_with_the_right_one(schemas, said):
    with pytest.raises(UsageError, match=said):
        ToolSpec("send", "Send.", schemas)
