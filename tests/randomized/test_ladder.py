"""The ladder, and which draws matter. Every policy here is scripted."""

import json
import re
import shutil
from random import Random

import pytest

from harness_gym.demo.scripted import NameMemoriser
from harness_gym.envs.crm import CRM
from harness_gym.envs.crm.book import TOOLS
from harness_gym.evaluation import evaluate, evaluate_ladder
from harness_gym.evaluation.ladder_result import BASE, HELD_OUT, UNSEEN, LadderResult
from harness_gym.evaluation.result import EvaluationResult
from harness_gym.report.draws import draw_effects
from harness_gym.report.rows import Row
from harness_gym.rollouts import EpisodeRecord, Spending
from harness_gym.runs.folder import StoredRun
from harness_space import UsageError, harness_set, load_space
from support.chat import call, tool_names
from support.clerk import metered
from support.in_process import run_command
from support.pages import examples
from support.tally import tally_env
from support.tasks import PROJECT


@pytest.fixture
def memoriser():
    crm = CRM()
    return NameMemoriser(
        {crm.task(t).briefing.task: crm.solution(t).calls for t in crm.task_ids}, TOOLS
    )


def program_run(path, source="crm"):
    records = (
        EpisodeRecord("", source, task, "opencode", 0, 0.5, 0.5, "answer")
        for task in CRM().task_ids
    )
    path.write_text("".join(json.dumps(record.to_dict()) + "\n" for record in records))
    return path


def test_remembering_names_passes_the_held_out_set_and_fails_unseen(
    memoriser, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    names = {"policy": memoriser}
    exec(examples("docs/evaluation.md")[0], names)
    ladder, out = names["ladder"], tmp_path / "runs/ladder"
    assert [(r["name"], r["episodes"], r["score"]["estimate"]) for r in ladder["rungs"]] == [
        (BASE, 4, 1),
        (HELD_OUT, 72, 1),
        (UNSEEN, 72, 0),
    ]
    assert json.loads((out / "ladder.json").read_text()) == ladder
    assert "names: it lost 100.0 points" in (out / "report.html").read_text()
    assert ladder["remembered"][0] == {"name": "search_contacts", "kind": "tool", "episodes": 72}
    causes = StoredRun.at(out / "unseen").report().summary["causes"]
    assert [(each["cause"], each["episodes"]) for each in causes] == [("remembered_names", 72)]

    played = (out / "unseen/episodes.jsonl").read_bytes()
    program = program_run(tmp_path / "program.jsonl")
    again = evaluate_ladder("HarnessScaled-CRM-v0", memoriser, out=out, limit=4, programs=program)
    assert (out / "unseen/episodes.jsonl").read_bytes() == played
    rung = again["rungs"][3]
    assert (rung["name"], rung["from_base"]["estimate"]) == ("the program opencode", -0.5)
    assert "not NameMemoriser" in again["notes"][0]


@pytest.mark.parametrize(("limit", "runs", "tasks"), [(5, 1, 3), (2, 2, 2)])
def test_a_cap_leaves_the_rungs_with_the_same_tasks(tmp_path, limit, runs, tasks):
    def played(cap):
        spending, idle = Spending(token_cap=cap), metered(lambda request: "Done.")
        ladder = evaluate_ladder(
            tally_env, idle, out=tmp_path, limit=limit, runs=runs, spending=spending
        )
        return ladder, spending.tokens

    ladder, tokens = played(45_000)
    assert [(r["tasks"], r["episodes"]) for r in ladder["rungs"]] == [
        (tasks, 3),
        (tasks, 54),
        (tasks, 54),
    ]
    assert ladder["stopped_at_cap"] and ladder["memorised"] and tokens <= 45_000
    assert played(45_000) == (ladder, tokens)
    assert not played(10**6)[0]["stopped_at_cap"]


def test_a_dry_run_leaves_out_what_a_ladder_has_played(tmp_path, capsys):
    env, idle = "HarnessScaled-CRM-v0", metered(lambda request: "Done.")
    evaluate_ladder(env, idle, out=tmp_path, limit=1)
    line = f"eval --ladder --env {env} --limit 3 --model m --out {tmp_path} --dry-run"
    assert run_command(capsys, line)[1].startswith("Episodes to play: 74, after 37 from before.")
    (tmp_path / "report.html").unlink()
    assert LadderResult.rebuilt(tmp_path, tmp_path).memorised["tasks"] == 1
    assert "The ladder" in (tmp_path / "report.html").read_text()


def test_what_would_make_the_rungs_unlike_is_refused_before_any_episode(memoriser, tmp_path):
    for given, cause in [
        ({"harnesses": "train"}, "takes no harnesses"),
        ({"space": "realistic"}, "takes no space"),
        ({"programs": [program_run(tmp_path / "p.jsonl", "starter")]}, "was played on starter"),
    ]:
        with pytest.raises(UsageError, match=cause):
            evaluate_ladder("HarnessScaled-CRM-v0", memoriser, out=tmp_path / "out", **given)
    assert not list(tmp_path.glob("out/*"))


def rungs(held_out, unseen):
    def rows(scores):
        return [Row(f"t{task}", "h", score) for task, score in enumerate(scores)]

    return LadderResult.of({BASE: rows(held_out), HELD_OUT: rows(held_out), UNSEEN: rows(unseen)})


@pytest.mark.parametrize(
    ("held_out", "unseen", "words"),
    [
        ([1, 1, 1, 1], [0.5, 0.6, 0.4, 0.5], "that may be noise"),
        ([1, 0, 1, 0], [0, 1, 0, 0], "may be noise"),
        ([1] * 9, [0] * 9, "shows no memorising"),
        ([0, 0], [0, 0], "says nothing"),
        ([1], [0], "no interval"),
        ([1, 1], [None, None], "Too few episodes"),
    ],
)
def test_a_drop_is_called_a_drop(held_out, unseen, words):
    assert words in rungs(held_out, unseen).in_words()


@pytest.mark.parametrize(
    "slip", [str.lower, lambda name: re.sub("(?<=.)([A-Z])", r"_\1", name).lower()]
)
def test_stumbling_on_a_style_is_a_drop_and_no_memory(tmp_path, slip):
    def stumbles(observation):
        tools = [tool["function"] for tool in observation["tools"]]
        if observation["messages"][-1]["role"] == "tool" or not tools:
            return "Done."
        tool = next((each for each in tools if "running total" in each["description"]), tools[0])
        return call(slip(tool["name"]), dict.fromkeys(tool["parameters"]["properties"], 20))

    ladder = evaluate_ladder(tally_env, stumbles, out=tmp_path, limit=2, concurrency=1)
    assert ladder["drop"]["estimate"] > 0.1 and ladder["memorised"]["estimate"] == 0
    assert "it shows no memorising" in LadderResult(**ladder).text()
    assert ladder["remembered"] == []
    assert "left=unseen." in (tmp_path / "report.html").read_text()


def test_an_argument_s_name_from_training_is_named_too(tmp_path):
    def knows_the_argument(observation):
        tools = [tool["function"] for tool in observation["tools"]]
        if observation["messages"][-1]["role"] == "tool" or not tools:
            return "Done."
        tool = next((each for each in tools if "running total" in each["description"]), tools[0])
        shown = next(iter(tool["parameters"]["properties"]), "")
        is_learnt = re.fullmatch(r"amount|amount_value|arg_?\d", shown)
        return call(tool["name"], {shown if is_learnt else "amount_value": 20})

    ladder = evaluate_ladder(tally_env, knows_the_argument, out=tmp_path, limit=1, concurrency=1)
    assert [(each["name"], each["kind"]) for each in ladder["remembered"]] == [
        ("amount_value", "argument")
    ]
    assert ladder["memorised"]["estimate"] == pytest.approx(ladder["drop"]["estimate"])
    assert "memorised arguments' names" in LadderResult(**ladder).text()


def test_a_stored_ladder_opens(tmp_path, capsys):
    shutil.copy(PROJECT / "tests/samples/ladder-v1.json", tmp_path / "ladder.json")
    code, said, _ = run_command(capsys, f"report {tmp_path}")
    assert (code, "a drop of 100.0 points" in said, "memorised" in said) == (0, True, False)
    assert "a drop of 100.0 points" in (tmp_path / "report.html").read_text()


def test_the_report_tells_names_from_order_and_distractors(tmp_path):
    def takes_the_first_tool(observation):
        if observation["messages"][-1]["role"] == "tool":
            return "Done."
        arguments = observation["tools"][0]["function"]["parameters"]["properties"]
        return call(tool_names(observation)[0], dict.fromkeys(arguments, 20))

    (space := tmp_path / "t1.yaml").write_text(examples("docs/spaces.md", "yaml")[-1])
    arguments = {"harnesses": "S0T1O0C0W0", "runs": 16, "space": space, "concurrency": 1}
    summary = evaluate(tally_env, takes_the_first_tool, out=tmp_path, count=8, **arguments)
    assert len(summary["draws"]) == 4
    (found,) = [term for term in summary["draws"] if term["significant"]]
    assert (found["setting"], found["option"]) == ("tools.order", "shuffled")
    assert found["low"] < -(2 / 3 + 5 / 6) / 2 < found["high"]
    said = EvaluationResult.of(StoredRun.at(tmp_path).report()).text()
    assert "When tools.order is drawn as shuffled" in said
    for _ in range(2):
        assert (tmp_path / "report.html").read_text().count("<h2>Which draws matter") == 1
        StoredRun.at(tmp_path).rebuild(tmp_path)


def test_a_planted_option_is_found_and_a_realization_s_effect_is_not_blamed_on_a_draw():
    random, rows = Random(0), []
    for task in range(30):
        for kind in harness_set("train", "randomized"):
            draws = kind.drawn(seed := random.randrange(2**31)).draws
            chance = 0.9 - 0.4 * ("T2" in kind.name) - 0.4 * (draws["tools.order"] == "shuffled")
            score = float(random.random() < chance)
            rows.append(Row(f"t{task}", kind.name, score, seed=seed, draws=dict(draws)))
    terms = draw_effects(rows, load_space("randomized"))
    assert len(terms) > 80
    assert {term["setting"] for term in terms if term["significant"]} == {"tools.order"}
    assert (terms[0]["option"], terms[0]["estimate"]) == ("shuffled", pytest.approx(-0.4, abs=0.1))
