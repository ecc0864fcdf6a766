"""The commands, against a scripted model on loopback."""

import json
import os
import signal
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import gymnasium as gym
import pytest
from gymnasium.envs.registration import EnvSpec

from harness_gym.cli import main
from harness_gym.evaluation import evaluate
from harness_gym.rollouts import read_records
from support.episodes import episode
from support.model_server import ModelServer, failure
from support.planted import TellingEnv, is_under, noise, tally_policy
from support.processes import eventually
from support.stored_figures import without_uncertainty

WEAK_IN_T2 = tally_policy(lambda request: 8 * is_under(request, "T2") + noise(request, 3))
REQUESTS_AN_EPISODE = 5


def start(*arguments):
    settings = {"PYTHONPATH": str(Path(__file__).parents[1]), "OPENAI_API_KEY": "unused"}
    return subprocess.Popen(
        [sys.executable, "-m", "harness_gym", *map(str, arguments)],
        env={**os.environ, **settings, "OMP_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def run(*arguments):
    with start(*arguments) as process:
        out, err = process.communicate(timeout=300)
    return process.returncode, out, err


@pytest.fixture
def run_here(monkeypatch, capsys):
    """Like `run`, without the cost of a new process."""
    monkeypatch.setitem(gym.registry, "Tally-v0", EnvSpec("Tally-v0", TellingEnv))
    monkeypatch.setattr(warnings, "showwarning", warnings.showwarning)

    def run_command(*arguments, key="secret"):
        monkeypatch.setenv("OPENAI_API_KEY", key)
        monkeypatch.setattr(sys, "argv", ["harness-gym", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return run_command


def eval_flags(server, out, env="Tally-v0"):
    model = ["--model", server.model, "--base-url", server.url]
    return ["eval", "--env", env, *model, "--out", out]


def test_a_weakness_in_t2_is_found_across_a_kill_with_nothing_lost_or_repeated(tmp_path):
    released, out = threading.Event(), tmp_path / "résumé run"

    def stalls_midway(request):
        if server.calls > 100 * REQUESTS_AN_EPISODE:
            released.wait(300)
        return WEAK_IN_T2(request)

    with ModelServer(stalls_midway) as server:
        flags = [*eval_flags(server, out, "support.tally_id:Tally-v0"), "--concurrency", 4]
        with start(*flags) as process:
            try:
                assert eventually(lambda: server.calls >= 100 * REQUESTS_AN_EPISODE + 4, 200)
            finally:
                process.send_signal(signal.SIGKILL)
                released.set()
        assert process.returncode == -signal.SIGKILL
        kept = (out / "episodes.jsonl").read_bytes()
        assert 96 <= kept.count(b"\n") <= 100
        # As if the kill had come in the middle of a write.
        (out / "episodes.jsonl").write_bytes(kept + kept[:200])
        calls_before = server.calls
        code, said, err = run(*flags)
        assert (code, err.count("Traceback")) == (0, 0)
        assert server.calls - calls_before == (12 * 19 - kept.count(b"\n")) * REQUESTS_AN_EPISODE

    assert (out / "episodes.jsonl").read_bytes().startswith(kept)
    jobs = [record.job for record in read_records(out / "episodes.jsonl")]
    assert len(jobs) == len(set(jobs)) == 12 * 19
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["episodes"], summary["unscored"]) == (12 * 18, 0)
    assert [finding["term"] for finding in summary["findings"]] == ["T2"]
    effect = summary["effects"]["T2"]
    assert -0.47 < effect["low"] < effect["estimate"] < effect["high"] < -0.33
    assert effect["estimate"] == pytest.approx(-0.4, abs=0.03)
    assert "points under T2" in said
    assert f"{summary['tokens']['completion']:,} written" in said
    assert summary["tokens"]["completion"] > 0
    assert "points under T2" in (out / "report.html").read_text()

    unbroken = evaluate(TellingEnv, WEAK_IN_T2, out=tmp_path / "whole", count=12)
    for key in ("score", "effects", "interactions", "base_gap", "harnesses"):
        assert summary[key] == unbroken[key]


@pytest.mark.parametrize(
    ("wrong", "key", "complaint"),
    [
        (["--model", "scriptd"], "secret", "Did you mean 'scripted'"),
        ([], "stale", "API key"),
        (["--base-url", "{url}/nowhere"], "secret", "/nowhere"),
    ],
)
def test_a_wrong_model_key_or_url_fails_before_any_episode(
    run_here, tmp_path, wrong, key, complaint
):
    with ModelServer(WEAK_IN_T2, api_key="secret") as server:
        flags = [flag.format(url=server.url) for flag in wrong]
        code, _, err = run_here(*eval_flags(server, tmp_path / "out"), *flags, key=key)
    assert (code, err.count("\n"), server.calls) == (2, 1, 0)
    assert complaint in err
    assert not (tmp_path / "out").exists()


def test_a_run_with_no_score_exits_1_and_still_explains_itself(run_here, tmp_path):
    with ModelServer(lambda request: failure(400, "No capacity.")) as server:
        code, said, _ = run_here(
            *eval_flags(server, tmp_path), "--harnesses", "S0T0O0C0W0", "--json"
        )
    assert code == 1
    assert (json.loads(said)["score"], json.loads(said)["unscored"]) == (None, 6)
    assert "No capacity" in (tmp_path / "report.html").read_text()


def test_a_loose_file_of_episodes_gets_a_folder_of_its_own(run_here, tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps(episode("t", "opencode", 1.0).to_dict()))
    assert run_here("report", tmp_path / "a.jsonl")[0] == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a-report", "a.jsonl"]
    code, _, err = run_here("report", tmp_path)
    assert (code, "episodes.jsonl does not exist" in err) == (2, True)


def only_the_keys_of(old, new):
    """A later release may add figures to a summary, and must keep the others."""
    if not isinstance(old, dict):
        return new
    return {key: only_the_keys_of(value, new[key]) for key, value in old.items()}


def test_report_and_compare_read_the_stored_sample(run_here, tmp_path):
    sample = Path(__file__).parents[1] / "samples" / "evaluation-v1"
    code, said, _ = run_here("report", sample, "--out", tmp_path)
    assert code == 0
    assert "Model-judged by scripted judge: instruction following 0.80" in said
    stored, fresh = (json.loads((f / "summary.json").read_text()) for f in (sample, tmp_path))
    stored, fresh = without_uncertainty([stored, fresh])
    assert only_the_keys_of(stored, fresh) | {"harness_gym": ""} == stored | {"harness_gym": ""}

    code, said, _ = run_here("compare", sample, sample, "--json")
    stored = json.loads((sample / "comparison.json").read_text())
    assert code == 0
    assert json.loads(said).keys() >= stored.keys()
    assert without_uncertainty(json.loads(said)["change"]) == without_uncertainty(stored["change"])
