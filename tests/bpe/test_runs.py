"""Updates of a bank's file, training's hook, and evolving runs."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from harness_gym.envs.bpe import read_bank
from harness_gym.report import Report
from harness_gym.rollouts import CollectionError, read_records
from harness_gym.skills import BankHook, analysis_sections, evolve, play_searcher, update_bank
from harness_gym.training.recipe import load_recipe
from harness_space import UsageError
from support.model_server import ModelServer
from support.workspace import ALFWORLD, HEAT, echoing, episode, failing, seeded_bank

HERE = Path(__file__).parent
SAMPLES = HERE.parent / "samples"


def test_an_update_that_is_killed_anywhere_loses_nothing_and_counts_nothing_twice(tmp_path):
    environment = {**os.environ, "PYTHONPATH": str(HERE.parent), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, HERE / "killed.py", tmp_path]
    found = json.loads(subprocess.check_output(command, env=environment, timeout=300))
    for *killed, whole in found.values():
        assert len(killed) >= 5
        assert all(bank == whole for bank in killed)
        assert (whole["general_skills"][0]["usage_count"], whole["meta"]["updates"]) == (5, 1)
        assert whole["search_priorities"]["mug"] == ["desk"]
        assert len(whole["task_specific_skills"][HEAT]) == 2


def test_a_longer_file_of_records_adds_only_what_is_new(tmp_path):
    path, records = tmp_path / "bank.json", [episode(seed=n % 2) for n in range(5)]
    assert [update_bank(path, records[:n]) for n in (3, 3, 5)] == [3, 0, 2]
    assert [each.episodes for each in read_bank(path).ledger.history] == [3, 2]


def train(hook, env, updates, first=0):
    logs = []
    for update in range(first, updates):
        pickle.loads(pickle.dumps(hook.before_batch(update, False)))(env)
        tasks = env.unwrapped.task_ids[2 * update : 2 * update + 2]
        records = [play_searcher(env, task=task, harness="S0T0O0C0W0", seed=0) for task in tasks]
        logs.append((records, hook.after_update(update + 1, records)))
    hook.close()
    return logs


def test_a_resumed_run_gets_the_bank_and_the_weight_of_its_checkpoint(make, tmp_path):
    env = make(ALFWORLD, tasks="generated:8", anneal_updates=4, diversity="bpe_coverage")
    whole = train(BankHook(tmp_path, seeded_bank(), echoing), env, 4)
    expected = (tmp_path / "bank.json").read_bytes()
    weights = [4 * records[0].terms["diversity"] for records, _ in whole]
    assert weights == pytest.approx([1, 0.8536, 0.5, 0.1464], abs=1e-4)
    assert (whole[0][1]["bank/calls/recall"], whole[0][1]["bank/ops/deleted"]) == (1, 0)
    with pytest.warns(UserWarning, match="set-aside-1"):
        assert train(BankHook(tmp_path, seeded_bank(), echoing), env, 4, first=2) == whole[2:]
    assert (tmp_path / "bank.json").read_bytes() == expected
    assert (tmp_path / "set-aside-1" / "update-000004.json").read_bytes() == expected

    use, evolution = analysis_sections(tmp_path / "bank.json")
    calls, success = use.items
    assert {line.label: line.y for line in calls.series}["recall"] == [1] * 4
    assert (success.series[0].x, success.series[0].y) == ([0, 1, 2, 3], [1] * 4)
    sizes, operations, _ = evolution.items
    added = next(line.y for line in operations.series if line.label == "added")
    assert (sizes.series[1].x, sizes.series[1].y[-1]) == ([1, 2, 3, 4], 1 + sum(added))


def test_validation_reads_the_bank_and_only_training_must_be_charged(make, tmp_path):
    hook, env = (
        BankHook(tmp_path, seeded_bank()),
        make(ALFWORLD, tasks="generated:1", charged=False),
    )
    hook.before_batch(0, True)(env)
    play_searcher(env)
    assert env.unwrapped.family.bank.settings == hook.bank.settings == seeded_bank().settings
    with pytest.raises(UsageError, match="charged=True"):
        hook.before_batch(0, False)(env)
    with pytest.raises(UsageError, match="another run"):
        BankHook(tmp_path).before_batch(0, False)
    hook.close()


def test_a_hook_neither_forgets_nor_overwrites_a_bank(tmp_path):
    with pytest.raises(UsageError, match="resumes after update 20"):
        BankHook(tmp_path).before_batch(20, False)
    shutil.copy(SAMPLES / "bank-v1.json", tmp_path / "bank.json")
    with pytest.raises(UsageError, match="would be replaced"):
        BankHook(tmp_path).before_batch(0, False)


def test_the_stored_batch_is_consolidated_on_resuming(tmp_path):
    shutil.copy(SAMPLES / "bank-v1.json", tmp_path / "update-000002.json")
    shutil.copy(SAMPLES / "bank-batch-v1.json", tmp_path / "batch-000003.json")
    hook = BankHook(tmp_path)
    hook.before_batch(3, False)
    hook.close()
    assert read_bank(tmp_path / "bank.json").search_priorities["mug"] == ["desk", "shelf"]


@pytest.mark.parametrize("name", ["trl-evoharness", "verl-evoharness"])
def test_the_recipes_have_the_papers_settings_and_a_hook_that_works(name, tmp_path, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match="consolidator.base_url"):  # noqa: RUF043
        load_recipe(name).make_hook()
    with ModelServer(lambda _: '{"ops": [{"op": "add", "title": "Served"}]}') as server:
        served = f"hook.arguments.consolidator={{model: {server.model}, base_url: '{server.url}'}}"
        recipe = load_recipe(name, [served, "out=here", "env.arguments.tasks=generated:2"])
        shape = (recipe.steps, recipe.tasks_per_step, recipe.rollouts, recipe.tokens.reply)
        assert shape == (150, 16, 8, 512)
        hook, env = recipe.make_hook(), recipe.env.make()
        hook.before_batch(0, False)(env)
        assert hook.after_update(1, [play_searcher(env)])["bank/ops/added"] == 1
        hook.close()
    assert read_bank(tmp_path / "here/bank/bank.json").general_skills[0].title == "Served"


def run(out, **options):
    defaults = {"play": play_searcher, "consolidator": echoing, "consolidate_every": 3}
    return evolve(
        ALFWORLD,
        out=out,
        tasks="generated:7",
        scripted=True,
        model="searcher",
        **defaults | options,
    )


def down_for(episodes):
    """A `play` whose model is gone for those episodes, counted from 0."""
    numbers = count()

    def play(env, policy, **pins):
        return failing(None) if next(numbers) in episodes else play_searcher(env, **pins)

    return play


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(Report, "write", lambda *_: None)


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize("first_lost", [1, 5])
def test_a_window_that_an_outage_cut_short_is_consolidated_again(tmp_path, first_lost):
    options = {"consolidate_every": 4, "concurrency": 1}
    with suppress(CollectionError):
        run(tmp_path / "cut", play=down_for(range(first_lost, 7)), **options)
    assert read_bank(tmp_path / "cut/bank.json").ledger.history[-1].episodes == 1
    assert run(tmp_path / "cut", **options) == run(tmp_path / "whole", **options)


@pytest.mark.usefixtures("no_report")
def test_a_bank_that_later_episodes_were_played_with_stays(tmp_path):
    first = run(tmp_path, play=down_for([0]), concurrency=1)
    assert [each.episodes for each in first.ledger.history] == [2, 3, 1]
    assert run(tmp_path) == first
    assert [r.score for r in read_records(tmp_path / "episodes.jsonl")] == [1] * 7


def test_an_evolving_run_is_the_same_in_parallel_and_after_a_stop(tmp_path):
    alone = run(tmp_path / "alone", concurrency=1)
    assert [each.episodes for each in alone.ledger.history] == [3, 3, 1]

    def fails_later(env, policy, *, labels, **pins):
        return failing(None) if labels["window"] else play_searcher(env, **pins)

    with pytest.raises(CollectionError, match=r"3 unscored episodes in a row.*in the policy"):
        run(tmp_path / "stopped", play=fails_later)
    assert run(tmp_path / "stopped") == alone == read_bank(tmp_path / "stopped/bank.json")
    assert len(list(read_records(tmp_path / "stopped/episodes.jsonl"))) == 7
    page = (tmp_path / "stopped/report.html").read_text()
    assert "Scratchpad calls" in page and "Bank size" in page
    # The report has the task's score, and not the reward of about 11.
    assert json.loads((tmp_path / "stopped/summary.json").read_text())["score"] == 1
    assert (tmp_path / "alone/evolve.json").read_text() == (SAMPLES / "evolve-v1.json").read_text()
    with pytest.raises(UsageError, match=r"other settings \(jobs was"):
        run(tmp_path / "alone", consolidate_every=2)
