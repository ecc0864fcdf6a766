"""The count before a run, the dry run, the cap on tokens and the time left."""

import json
import re
from collections import Counter
from itertools import count

import pytest
import typer

from harness_gym.cli.app import app
from harness_gym.evaluation import evaluate
from harness_gym.rollouts import Job, Spending, budget, collect, progress, read_records
from harness_gym.rollouts.usage import usage_of
from harness_space import UsageError
from support.clerk import metered
from support.in_process import run_command
from support.model_server import ModelServer
from support.refund_agent import register
from support.tally import tally_env

IDLE = metered(lambda request: "Done.")
CRM = "--env HarnessScaled-CRM-v0"


def commands(group=None, prefix=""):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix}{name} ")
        else:
            yield f"{prefix}{name}", {flag for each in command.params for flag in each.opts}


def test_every_command_with_a_model_server_has_the_flags():
    with_a_model = {name: flags for name, flags in commands() if "--base-url" in flags}
    assert len(with_a_model) >= 12
    for name, flags in with_a_model.items():
        assert flags >= {"--dry-run", "--prices", "--token-cap"}, name


@pytest.mark.parametrize(
    ("line", "episodes", "capped"),
    [
        (f"eval {CRM} --limit 2 --harnesses S0T0O0C0W0,S1T0O0C0W0 --judge-model j", "4", 2),
        (f"rollout {CRM} --limit 3", "6", 2),
        (f"tune {CRM} --budget 12", "up to 12", 1),
        ("levers collect --episodes 5", "up to 5", 1),
        ("mdp collect --env HarnessMDP-CRM-v1 --limit 2 --runs 2", "4", 1),
    ],
)
def test_a_command_counts_its_episodes_first_and_stops_at_a_cap(
    tmp_path, capsys, line, episodes, capped
):
    asked = []
    with ModelServer(lambda request: "Done.", refuses=asked.append, other_names=bool) as server:
        line += f" --model {server.model} --base-url {server.url} --out {tmp_path}/out"
        code, out, _ = run_command(capsys, f"{line} --dry-run --prices 1 4")
        assert code == 0 and out.startswith(f"Episodes to play: {episodes}.") and "$" in out
        assert not asked and not list(tmp_path.iterdir())
        code, _, err = run_command(capsys, f"{line.replace('--judge-model j', '')} --token-cap 1")
    assert code == 0 and err.startswith(f"Episodes to play: {episodes}. Cap: 1 tokens.")
    assert f"stopped the run after {capped} of" in err


def test_a_dry_run_after_a_first_taste_predicts_the_rest(tmp_path, capsys):
    with ModelServer(lambda request: "Done.") as server:
        line = f"eval --env {register(tasks=2)} --model {server.model} --base-url {server.url} "
        line += f"--out {tmp_path} --prices 3 15 --json"
        run_command(capsys, f"{line} --token-cap 1")
        first = json.loads((tmp_path / "summary.json").read_text())
        forecast = json.loads(run_command(capsys, f"{line} --dry-run")[1])
        _, out, err = run_command(capsys, line)
    assert first["stopped_at_cap"] and "stopped_at_cap" not in json.loads(out)
    assert (forecast["episodes"], forecast["to_play"]) == (38, 19)
    assert "Episodes to play: 19, after 19 from before." in err
    rest = {side: n - first["tokens"][side] for side, n in json.loads(out)["tokens"].items()}
    assert forecast["tokens"] == pytest.approx(rest, rel=0.05)
    assert forecast["cost"] == pytest.approx(
        (3 * rest["prompt"] + 15 * rest["completion"]) / 1e6, 0.05
    )


@pytest.mark.parametrize(("concurrency", "budget"), [(1, 114), (64, 60)])
def test_the_cap_holds_and_each_task_is_played_whole_or_not_at_all(tmp_path, concurrency, budget):
    def played(name, **more):
        evaluate(env, IDLE, out=tmp_path / name, concurrency=concurrency, budget=budget, **more)
        return Counter((record.task, record.seed) for record in read_records(tmp_path / name))

    env, meter = register(tasks=6), Spending(token_cap=14_000)
    some, whole = played("capped", spending=meter), played("whole")
    assert meter.is_capped and 7_000 < meter.tokens <= 14_000
    assert some.items() <= whole.items()
    assert "The cap of 14,000 tokens stopped" in (tmp_path / "capped/report.html").read_text()
    assert played("capped", spending=Spending(token_cap=14_000)) == some


def test_a_policy_that_reports_no_tokens_is_charged_by_length():
    meter, jobs = Spending(token_cap=5000), (Job("t0", "S0T0O0C0W0", seed) for seed in count())
    records = list(collect(tally_env, lambda request: "x" * 400, jobs, spending=meter))
    assert meter.is_capped and 4000 < meter.tokens <= 5000
    assert usage_of(records[0]).written == 100 and usage_of(records[0]).is_estimated


def test_the_time_left_goes_by_episodes_played_and_not_by_those_resumed(
    tmp_path, monkeypatch, capsys
):
    clock = type("Clock", (), {"now": 0, "monotonic": lambda self: self.now})()
    for module in (progress, budget):
        monkeypatch.setattr(module, "time", clock)

    def takes_a_minute(request):
        clock.now += 60
        return IDLE(request)

    jobs = [Job("t0", "S0T0O0C0W0", seed) for seed in range(10)]
    for some in (jobs[:7], jobs):
        capsys.readouterr()
        out = tmp_path / "episodes.jsonl"
        list(collect(tally_env, takes_a_minute, some, out=out, concurrency=1, progress=True))
    lines = re.findall(r"(\d+) of 10 episodes: .* tokens, (.*) left", capsys.readouterr().err)
    assert lines == [("8", "0:02:00"), ("9", "0:01:00"), ("10", "0:00:00")]


@pytest.mark.parametrize("given", [{"token_cap": 0}, {"prices": (1,)}, {"prices": (1, -1)}])
def test_a_senseless_cap_or_price_is_refused(given):
    with pytest.raises(UsageError, match=next(iter(given))):
        Spending(**given)
