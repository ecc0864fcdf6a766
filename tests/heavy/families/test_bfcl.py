"""All of BFCL's multi-turn tasks, from its wheel. Every policy here is a script."""

import importlib
import json
import random
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace

import pytest

from harness_gym.envs import HarnessEnv, ToolCall
from harness_gym.envs.bfcl import BFCL
from harness_gym.envs.bfcl.dataset import DATASET, answers_file, tasks_file
from harness_gym.storage.downloads import install
from harness_space import UsageError
from support.chat import tool_names
from support.hostile import assert_no_way_out
from support.playing import BASE, use

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    pytest.importorskip("mpmath")
    folder = tmp_path_factory.mktemp("bfcl")
    command = ["pip", "download", "--no-deps", "--dest", folder, "bfcl-eval==2026.3.23"]
    if subprocess.run([sys.executable, "-m", *command], capture_output=True).returncode:
        pytest.skip("pip cannot download bfcl-eval")
    (path,) = folder.glob("*.whl")
    install(DATASET, [str(path)])
    return path


@pytest.fixture(scope="module")
def env(wheel):
    return HarnessEnv(BFCL)


def score(env, task, turns, harness=BASE):
    """Makes one call a message, and says "Done." after each turn's."""
    moves = iter([call for turn in turns for call in (*turn, None)])
    info = env.reset(seed=0, options={"task": task, "harness": harness})[1]
    while not info["end_reason"]:
        call = next(moves) if info["phase"] == "act" else None
        action = env.action_for(call.tool, **call.arguments) if call else "Done."
        _, reward, _, _, info = env.step(action)
    assert info["end_reason"] == "answer", info
    return reward


@pytest.mark.parametrize("harness", [BASE, "S2T2O2C2W2"])
def test_the_reference_calls_pass_all_800_and_doing_nothing_passes_none(env, harness):
    work = {task: env.family.reference_calls(task) for task in env.task_ids}
    assert len(work) == 800
    assert [task for task in work if score(env, task, work[task], harness) != 1] == []
    idle = {task: [[]] * len(turns) for task, turns in work.items()}
    assert [task for task in idle if score(env, task, idle[task], harness) != 0] == []


def altered(turns, chance):
    """With one call dropped, repeated, made a turn late or given another value."""
    turn = chance.choice([each for each in turns if each])
    call = turn.pop(place := chance.randrange(len(turn)))
    texts = [name for name, value in call.arguments.items() if isinstance(value, str)]
    match chance.randrange(4):
        case 0:
            turn[place:place] = [call, call]
        case 1:
            turns[-1].append(call)
        case 2 if texts:
            turn.insert(place, replace(call, arguments={**call.arguments, texts[0]: "other"}))
    return turns


def test_on_altered_work_we_agree_with_the_whole_of_upstream(env, wheel, tmp_path, monkeypatch):
    """Upstream runs as it is here, `eval` and all, on calls that this test wrote."""
    zipfile.ZipFile(wheel).extractall(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    upstream = importlib.import_module("bfcl_eval.eval_checker.multi_turn_eval.multi_turn_checker")
    chance, verdicts = random.Random(0), []
    for category in ("base", "miss_func", "miss_param", "long_context"):
        entries, answers = (
            map(json.loads, (DATASET.folder / name(category)).read_text().splitlines())
            for name in (tasks_file, answers_file)
        )
        for entry, answer in zip(entries, answers, strict=True):
            turns = altered(env.family.reference_calls(entry["id"]), chance)
            written = [[[f"{c.tool}(**{c.arguments!r})"] for c in turn] for turn in turns]
            truth = answer["ground_truth"]
            theirs = upstream.multi_turn_checker(written, truth, entry, category, "m")["valid"]
            verdicts.append((entry["id"], theirs, bool(score(env, entry["id"], turns))))
    assert [each for each in verdicts if each[1] != each[2]] == []
    assert 100 < sum(theirs for _, theirs, _ in verdicts) < 700


def test_a_missing_tool_arrives_with_its_turn(env):
    first = env.reset(options={"task": "multi_turn_miss_func_0", "harness": BASE})[0]
    prompts = [first, *(env.step("I cannot.")[0] for _ in range(3))]
    assert ["sort" in tool_names(each) for each in prompts] == [False, False, False, True]
    assert "read_note" not in tool_names(first)


def test_no_call_is_evaluated_or_runs_for_long(env):
    task = next(t for t in env.task_ids if {"power", "echo"} <= set(tools_of(env, t)))
    env.reset(options={"task": task, "harness": BASE})
    assert "1 + 1" in use(env, "echo", content="') or str(1 + 1) or ('").output
    assert use(env, "power", base=2, exponent=10).output == '{"result": 1024}'
    for tool, arguments in [
        ("power", {"base": 10, "exponent": 10**5}),
        ("square_root", {"number": 2, "precision": 10**5}),
        ("logarithm", {"value": 2, "base": 3, "precision": 10**4}),
        ("round_number", {"number": 2, "decimal_places": -(10**5)}),
    ]:
        assert "more than 4000 digits" in use(env, tool, **arguments).output


def tools_of(env, task):
    return [tool.name for tool in env.family.open(task, 0).briefing.tools]


def test_an_episode_leaves_nothing_for_the_next(env):
    task = next(
        t for t in env.task_ids if "long" in t and "get_all_credit_cards" in tools_of(env, t)
    )
    look = ToolCall("get_all_credit_cards", {})
    world = env.family.open(task, 0)
    before = world.call(look).output
    for card in world._instances.instances["TravelAPI"].credit_card_list.values():
        card["balance"] = -1
    assert env.family.open(task, 0).call(look).output == before


def test_a_folder_whose_code_was_changed_is_not_run(wheel, tmp_path):
    folder = shutil.copytree(DATASET.folder, tmp_path / "copy")
    (folder / "constants/executable_backend_config.py").write_text("raise SystemExit")
    with pytest.raises(UsageError, match="is not run"):
        BFCL(folder)
    assert len(BFCL("bfcl:miss_param").task_ids) == 200


def test_no_policy_can_get_itself_unscored(env):
    assert_no_way_out(env, 200)
