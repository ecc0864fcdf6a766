"""`check_family`, and families that installed packages bring."""

import os
import subprocess
import sys
import warnings
from uuid import uuid4

import pytest

from harness_gym import check_family, register_tasks
from harness_gym.envs import Briefing, ToolSpec
from harness_space import UsageError
from support.tally import ECHO, Tally, TallyWorld


def tally(world=(), family=()):
    """Tally, with some attributes replaced."""
    changed = type("World", (TallyWorld,), dict(world))
    return type(
        "Family", (Tally,), {"open": lambda self, task, seed: changed(task), **dict(family)}
    )


def briefed(make):
    return {"briefing": property(lambda self: make(), lambda self, value: None)}


def offering(*tools, task="Go."):
    return briefed(lambda: Briefing(task, tools))


@pytest.mark.parametrize(
    ("family", "tasks"),
    [
        (tally(offering(ECHO)), None),
        ("harness_gym.envs.crm:CRM", None),
        ("HarnessScaled-CRM-v0", None),
        ("HarnessHeldOut-ALFWorld-v0", "generated:2"),
    ],
)
def test_a_sound_family_passes_in_silence(family, tasks):
    with warnings.catch_warnings(action="error"):
        assert check_family(family, tasks, limit=2) is None


@pytest.mark.parametrize(
    ("family", "finding"),
    [
        (
            tally({"save_notes": lambda *a: ""}),
            r"save_notes is never used. Did you mean save_note\?",
        ),
        (tally({"userReply": lambda *a: ""}), "Did you mean user_reply"),
        (tally({"evidnece": lambda *a: {}}), "Did you mean evidence"),
        (tally({"get_info": lambda *a: {}}), "Did you mean info"),
        (tally(family={"info_default": {}}), "Did you mean info_defaults"),
        (tally(family={"panel": lambda self: ""}), "belongs on the world"),
        (tally({"panel": lambda self, turn: ""}), r"panel must be a method that takes \(\)"),
        (tally({"panel": lambda self: None}), "panel may not give None"),
        (tally({"evidence": lambda self: {"a": object()}}), "evidence raised TypeError"),
        (tally({"info": lambda self: {"total": 1}}), "dropped unless info_defaults has it"),
        (tally({"score": lambda self, ending: 1.0}), "score must give a Score"),
        (tally({"call": lambda self, call: "Fine."}), "call must give a ToolResult"),
        (
            tally({"call": lambda self, call: 1 / 0}),
            r"ZeroDivisionError.*\.py, line.*t0 and 5 more",
        ),
        (tally(family={"open": lambda self, task, seed: object()}), "the world has no briefing"),
        (tally(family={"open": lambda self, task: None}), r"takes \(task_id, seed\)"),
        (tally(family={"__init__": lambda self: None}), r"Family\(tasks, runtime"),
        (tally(family={"task_ids": property(lambda s: [1], lambda s, v: None)}), "must be text"),
        (tally(briefed(lambda: Briefing(f"{uuid4()}", ()))), "different prompts"),
        (tally(briefed(lambda: Briefing("Go.", (), "Be kind."))), "tuple of sentences"),
        (tally(offering(ToolSpec("a b", "Do."))), "refuse the name 'a b'"),
        (tally(offering(ToolSpec("a", "Do.", {"n": {"type": "int"}}))), "the type 'int'"),
        ("HarnessScaled-CRN-v0", "Did you mean 'HarnessScaled-CRM-v0'"),
    ],
)
def test_a_mistake_is_named(family, finding):
    with pytest.raises(UsageError, match=finding):
        check_family(family)


def test_a_check_that_an_odd_answer_breaks_is_warned_of():
    env_id = register_tasks("Sums", ["2 + 2?"], score=lambda task, state, answer: int(answer) == 4)
    with pytest.warns(UserWarning, match=r"with no answer, raised ValueError.*scores 0"):
        check_family(env_id)


def test_doubtful_things_are_warned_of_and_no_tool_of_a_user_s_is_called():
    shared = []

    def move_money(state):
        """Move it."""
        state.append(1)

    tasks, tools = ["Call move_money."], [move_money]
    env_id = register_tasks("Bank", tasks, tools, setup=lambda task: shared, score=lambda *a: 1)
    with pytest.warns(UserWarning) as caught:
        check_family(env_id)
    starts = ["doing nothing", "every episode"]
    assert len(caught) == len(starts) and not shared
    assert all(map(str.startswith, (str(each.message) for each in caught), starts))


def test_an_installed_package_adds_families_and_is_imported_only_when_used(tmp_path):
    (about := tmp_path / "acme-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (about / "entry_points.txt").write_text(
        "[harness_gym.families]\nTally = support.tally:Tally\nAcme = acme\n"
        "Broken = no_such_module:Family\nCRM = acme\n"
    )
    (tmp_path / "acme.py").write_text(
        "import harness_gym\nharness_gym.register_tasks('Acme', ['Hi.'], score=lambda *a: 1)"
    )
    program = (
        "import sys, gymnasium as gym, harness_gym\n"
        "print('acme' in sys.modules, 'support.tally' in sys.modules)\n"
        "for name in 'Tally', 'Acme', 'CRM':\n"
        "    print(gym.make(f'HarnessHeldOut-{name}-v0').reset()[1]['source'])"
    )
    path = os.pathsep.join([str(tmp_path), *sys.path])
    run = subprocess.run(
        [sys.executable, "-c", program],
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert run.stdout.split() == ["False", "False", "tally", "Acme", "crm"], run.stderr
    assert "acme is left out: 'CRM' is taken" in run.stderr
