import json
import random
import re

import pytest
import yaml
from typer.testing import CliRunner

from harness_gym.cli.app import app
from harness_gym.envs.bpe import read_bank, save_bank
from harness_gym.rollouts import CollectionError, read_records, run_episode
from harness_gym.rollouts.record_file import encode
from harness_gym.skills import export_sft, play_searcher
from harness_space import UsageError
from support.model_server import ModelServer
from support.pages import examples
from support.workspace import ALFWORLD, episode, seeded_bank


def bank(*arguments):
    return CliRunner().invoke(app, ["bank", *map(str, arguments)], catch_exceptions=False).stdout


def test_update_show_diff_and_report(tmp_path):
    old, new, records = (tmp_path / name for name in ("old.json", "bank.json", "records.jsonl"))
    save_bank(seeded_bank(), old)
    save_bank(seeded_bank(), new)
    records.write_bytes(encode(episode(finds=[("mug", "desk")], usage={"gen_001": 1})))
    reply = ["I would rather not."]
    with ModelServer(lambda _: reply[0]) as server:
        served = ["--consolidator", server.model, "--consolidator-base-url", server.url]
        with pytest.warns(UserWarning), pytest.raises(CollectionError, match="keeps the evidence"):
            bank("update", new, records, *served)
        assert "await a consolidating model: 1" in bank("show", new)
        reply[0] = json.dumps({"ops": [{"op": "add", "title": "<script>x\x1b[2J"}]})
        assert "added gen_003: <script>x [2J" in bank("update", new, records, *served)
    assert "no scored episode that is new" in bank("update", new, records)
    shown = bank("show", tmp_path, "--last", 2)
    assert "gen_001 (used 1): Open doors" in shown and "added the place desk for mug" in shown
    assert json.loads(bank("show", new, "--json"))["meta"]["updates"] == 2
    assert bank("diff", old, new).splitlines() == [
        "~ gen_001 usage_count: 0 -> 1",
        "+ gen_003 (used 0): <script>x [2J",
        "+ mug: desk",
        f"- {seeded_bank().notes[0]}",
    ]
    bank("report", new, "--out", tmp_path / "page.html")
    assert "Operations in all" in (tmp_path / "page.html").read_text()
    with pytest.raises(UsageError, match="no history"):
        bank("report", old, "--out", tmp_path / "page.html")


def test_evolve_with_a_served_model(tmp_path):
    with ModelServer(lambda _: "<action>note [served]</action>") as server:
        served = ["--model", server.model, "--base-url", server.url, "--space", "evoharness"]
        small = ["--tasks", "generated:2", "--max-turns", 1, "--consolidate-every", 1]
        planned = bank("evolve", *served, *small, "--out", tmp_path, "--dry-run")
        assert planned.startswith("Episodes to play: 2.") and not list(tmp_path.iterdir())
        assert "Consolidations: 2" in bank("evolve", *served, *small, "--out", tmp_path)
    assert len(read_bank(tmp_path / "bank.json").notes) == 2
    assert [
        r.settings["env_kwargs"]["bank"]["updates"]
        for r in read_records(tmp_path / "episodes.jsonl")
    ] == [0, 1]


def test_sft_rows_are_won_well_formed_turns_split_by_episode(make, tmp_path):
    env = make(ALFWORLD, tasks="generated:10", space="evoharness", charged=False)
    won = [play_searcher(env, task=task, seed=0) for task in env.unwrapped.task_ids]
    replies = iter(["no action here", *(step.reply for step in won[0].steps)])
    won[0] = run_episode(env, lambda _: next(replies), task=won[0].task, seed=0)
    lost = run_episode(env, lambda _: "<action>look</action>", task=won[0].task, seed=1)
    records = tmp_path / "teacher.jsonl"
    records.write_bytes(b"".join(map(encode, [*won, lost])))
    printed = bank("sft", records, "--out", tmp_path / "a")
    assert re.findall(r"of (\d+) episodes", printed) == ["9", "1"]
    export_sft(random.Random(0).sample(won, 10), tmp_path / "b")
    parts = []
    for name in ("data/train.jsonl", "data/validation.jsonl"):
        text = (tmp_path / "a" / name).read_text()
        assert text == (tmp_path / "b" / name).read_text()
        parts.append(list(map(json.loads, text.splitlines())))
    assert not {row["task"] for row in parts[0]} & {row["task"] for row in parts[1]}
    assert sum(map(len, parts)) == sum(record.turns for record in won) - 1
    assert all("<action>" in row["completion"][0]["content"] for rows in parts for row in rows)
    settings = yaml.safe_load((tmp_path / "a/sft.yaml").read_text())
    assert (settings["lora_r"], settings["dataset_name"]) == (64, str(tmp_path / "a/data"))
    with pytest.raises(UsageError, match="none of the episodes was won"):
        export_sft([lost], tmp_path / "c")


def test_the_pages_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in examples("docs/bpe.md"):
        if "peft" not in example:
            exec(example, names)
    assert names["evolved"].search_priorities


def test_an_update_has_a_dry_run_and_a_cap(tmp_path):
    path, records = tmp_path / "bank.json", tmp_path / "records.jsonl"
    records.write_bytes(b"".join(encode(episode(task_type=name)) for name in "abc"))
    asked = []
    with ModelServer(lambda _: '{"ops": []}', refuses=asked.append) as server:
        line = ["update", path, records, "--consolidator", server.model]
        line += ["--consolidator-base-url", server.url]
        assert "Requests to make: 3." in bank(*line, "--dry-run")
        assert not asked and list(tmp_path.iterdir()) == [records]
        assert "deferred 2" in bank(*line, "--token-cap", 1)
        assert [each.task_type for each in read_bank(path).ledger.pending] == ["b", "c"]
        bank(*line)
    assert not read_bank(path).ledger.pending
