"""Gates, scales and causes that could mislead. Every policy here is scripted."""

import json

import pytest

from harness_gym import register_tasks
from harness_gym.evaluation import ablate, compare, evaluate, evaluate_ladder
from harness_gym.evaluation.comparison.compare import compared
from harness_gym.evaluation.result import EvaluationResult
from harness_gym.report import Report
from harness_gym.rollouts import Spending, run_episode
from harness_gym.rollouts.record_file import encode
from harness_gym.runs.folder import Manifest
from harness_space import UsageError
from support.chat import call
from support.clerk import metered
from support.episodes import episode
from support.in_process import run_command
from support.model_server import ModelServer
from support.playing import BASE
from support.refund_agent import clerk, register
from support.tally import tally_env

PERFECT = clerk(lambda prompt, order: 1)
PROMPT = "Be kind.\n\nBe brief.\n"


def stored(folder, scores):
    folder.mkdir()
    records = (episode(f"t{n}", BASE, score) for n, score in enumerate(scores))
    (folder / "episodes.jsonl").write_bytes(b"".join(map(encode, records)))
    return folder


def ablated(out, policy, **more):
    options = {"prompt": PROMPT, "budget": 100, "concurrency": 1} | more
    return ablate(register(tasks=7), policy, out=out, **options)


def test_a_capped_run_fails_the_gate_at_once_and_when_stored(tmp_path, capsys):
    with ModelServer(PERFECT) as server:
        line = f"eval --env {register(tasks=24)} --harnesses {BASE} --out {tmp_path}"
        line += f" --model {server.model} --base-url {server.url} --min-score 0.9"
        code, _, err = run_command(capsys, f"{line} --token-cap 10")
        assert code == 1 and "gate failed: the run is incomplete: the cap" in err
        code, _, err = run_command(capsys, f"report {tmp_path} --min-score 0.9")
        assert code == 1 and "incomplete: only 1 of 24 episodes" in err
        assert run_command(capsys, line)[0] == 0


def test_a_capped_ablation_or_ladder_fails_the_gate(tmp_path, capsys):
    ablated(tmp_path / "a", metered(PERFECT), spending=Spending(token_cap=5000))
    idle, spending = metered(lambda _: "Done."), Spending(token_cap=15_000)
    evaluate_ladder(tally_env, idle, out=tmp_path / "b", limit=3, spending=spending)
    for name in "ab":
        code, _, err = run_command(capsys, f"report {tmp_path / name} --min-score 0")
        assert code == 1 and "incomplete: the cap" in err


def test_unscored_episodes_fail_a_gate_unless_they_are_allowed(tmp_path, capsys):
    line = f"report {stored(tmp_path / 'run', [1] * 9 + [None])} --min-score 0.95"
    code, _, err = run_command(capsys, line)
    assert code == 1 and "incomplete: the share unscored is 0.1" in err
    assert run_command(capsys, f"{line} --max-unscored 0.1")[0] == 0


@pytest.mark.parametrize(
    ("new", "failure"),
    [
        ([1] * 19 + [0], ""),
        ([1] * 21, ""),
        ([1] * 18 + [0] * 2, 'drops by 0.1 from "main" to "new", over --max-drop 0.05'),
        ([1] * 5, 'incomplete: "new" lacks 15 tasks of the first run'),
        ([1] * 18 + [None] * 2, "incomplete: the share unscored is 0.1"),
    ],
)
def test_compare_fails_a_run_that_is_worse_or_incomplete(tmp_path, capsys, new, failure):
    runs = f"{stored(tmp_path / 'main', [1] * 20)} {stored(tmp_path / 'new', new)}"
    code, _, err = run_command(capsys, f"compare {runs} --max-drop 0.05")
    assert code == bool(failure) and failure in err


def test_compare_fails_if_the_first_run_is_unfinished(tmp_path, capsys):
    options = {"env": register(tasks=4), "policy": metered(PERFECT), "harnesses": BASE}
    evaluate(out=tmp_path / "main", spending=Spending(token_cap=10), **options)
    evaluate(out=tmp_path / "new", **options)
    code, _, err = run_command(capsys, f"compare {tmp_path}/main {tmp_path}/new --max-drop 0.05")
    assert code == 1 and 'in "main", only 1 of 4 episodes' in err


def test_ablations_are_gated_and_compared_by_the_whole_agent(tmp_path, capsys):
    ablated(tmp_path / "old", PERFECT)
    ablated(tmp_path / "new", clerk(lambda prompt, order: order < 2 or "brief" not in prompt))
    assert run_command(capsys, f"report {tmp_path}/old --max-drop 0.1")[0] == 0
    change = compare(tmp_path / "old", tmp_path / "new")["change"]
    assert change["estimate"] == pytest.approx(-5 / 7)

    ablated(tmp_path / "harmed", clerk(lambda prompt, order: "brief" not in prompt))
    code, _, err = run_command(capsys, f"report {tmp_path}/harmed --max-drop 0.1")
    assert code == 1 and "drops by 1 because of paragraph 2" in err


def test_a_search_s_candidates_are_not_pooled_into_a_comparison(tmp_path):
    Manifest(kind="tuning").write(run := stored(tmp_path / "run", [1, 0]))
    with pytest.raises(UsageError, match="another kind, tuning"):
        compare(run, run)


@pytest.mark.parametrize(("scores", "mean"), [([1, 2, 3, 4, 5], "3.00"), ([-1, 1, 1, 1], "0.50")])
def test_other_scales_are_never_a_share_of_100(tmp_path, capsys, scores, mean):
    run = stored(tmp_path / "run", scores)
    code, said, _ = run_command(capsys, f"report {run} --min-score 0.8")
    assert code == 1 and f"Score: {mean} on the task's own scale" in said
    said += compared([run, run, run], tmp_path / "out").text()
    pages = "".join(path.read_text() for path in tmp_path.glob("*/report.html"))
    assert "out of 100" not in (said + pages).lower()
    assert run_command(capsys, f"report {run} --min-score {mean}")[0] == 0


@pytest.mark.parametrize("long_results", [10, 1])
def test_our_cut_of_a_result_is_named_and_its_fix_works(tmp_path, long_results):
    def read_log(number: int) -> str:
        """Read a log."""
        padding = "x" * 12_000 * (number < long_results)
        return f"{padding} the code is 7 {padding}"

    def reader(request):
        last = request["messages"][-1]
        if last["role"] == "tool":
            return "7" if "code is 7" in last["content"] else "No idea."
        return call("read_log", {"number": int(last["content"].split()[-1])})

    tasks = [{"id": f"t{n}", "prompt": f"Find the code in log {n}"} for n in range(10)]
    env = register_tasks(
        "Logs", tasks=tasks, tools=[read_log], score=lambda task, state, answer: answer == "7"
    )
    (cause,) = evaluate(env, reader, harnesses=BASE, out=tmp_path / "cut")["causes"]
    assert (cause["cause"], cause["episodes"]) == ("result_cut", long_results)
    arguments = json.loads(cause["fix"].split("'")[1])
    assert evaluate(env, reader, harnesses=BASE, out=tmp_path / "whole", **arguments)["score"] == 1


@pytest.mark.parametrize("others", [1, 9])
def test_an_overflow_is_named_before_the_harness_is_blamed(others):
    records = [episode(f"t{n}", BASE, 1.0, seed=s) for n in range(12) for s in range(others)]
    ending = {"end_reason": "context_overflow"}
    records += [episode(f"t{n}", "S1T0O0C0W0", 0.0, **ending) for n in range(12)]
    said = EvaluationResult.of(Report(records)).text()
    assert said.index("outgrew the model's window") < said.index("the score falls")
    assert said.startswith("! The prompt outgrew") or others == 9


@pytest.mark.parametrize(
    "reply",
    [
        '<tool_call>{"name": "add_to_tally", "arguments": {"amount": 1,}}</tool_call>',
        {"tool_calls": [{"id": "a", "function": {"name": "add_to_tally", "arguments": "{'a'"}}]},
    ],
)
def test_broken_json_in_the_right_form_is_the_model_s(reply):
    record = run_episode(tally_env(max_turns=2), lambda _: reply, task="t0", harness=BASE)
    (cause,) = Report([record]).summary["causes"]
    assert cause["headline"] == "The model wrote broken JSON in its calls"
    assert "server" not in cause["fix"]
