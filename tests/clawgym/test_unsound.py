"""The corpus's unsound tasks are left out by default, wherever they lie."""

import os
import shutil
from pathlib import Path

import pytest

from harness_gym.audit import audit
from harness_gym.envs.clawgym import unsound
from harness_gym.envs.clawgym.sources import open_source
from harness_gym.rollouts import replay, run_episode
from support.tasks import write_task

FAULTS = {"free": ["nothing"], "web": ["network"], "runs": ["runs-programs"]}


def needs_corpus(test):
    is_missing = not os.environ.get("CLAWGYM_DATA")
    return pytest.mark.corpus(
        pytest.mark.skipif(is_missing, reason="CLAWGYM_DATA is not set")(test)
    )


@pytest.fixture
def tasks(tmp_path, monkeypatch):
    for name in ("sound", *FAULTS):
        write_task(tmp_path / "tasks" / name, user_query=name, inputs={"a.txt": "a\nb\n"})
    source = open_source(tmp_path / "tasks")
    listed = {name: {unsound.task_digest(source.load(name)): FAULTS[name]} for name in FAULTS}
    monkeypatch.setattr(unsound, "_listed", lambda: listed)
    return tmp_path / "tasks"


def test_a_copy_is_known_by_its_digests_and_an_edited_task_is_the_user_s(make, tasks, tmp_path):
    copy = Path(shutil.copytree(tasks, tmp_path / "copy"))
    (copy / "web/input_files/a.txt").write_bytes(b"a\r\nb\r\n")
    expected = {"free": "it pays for doing nothing", "web": "it needs a network"}
    assert make(tasks=copy).unwrapped.left_out == expected
    (copy / "free/reward/check.py").write_text("print('{}')")
    assert make(tasks=copy).unwrapped.task_ids == ["free", "runs", "sound"]
    assert len(make(tasks=copy, only="all").unwrapped.task_ids) == 4


def test_what_is_unsound_depends_on_the_network_and_the_kernel(make, tasks, monkeypatch):
    family = make(tasks=tasks).unwrapped.family
    assert list(unsound.unsound_tasks(family.tasks, family.sandboxes, True)) == ["free"]
    monkeypatch.setattr(unsound, "_can_shield", {})
    monkeypatch.setattr(unsound, "_LANDLOCK_VERSION", "echo 1")
    assert "Landlock" in make(tasks=tasks).unwrapped.left_out["runs"]


def test_a_record_of_a_left_out_task_replays(make, tasks):
    record = run_episode(make(tasks=tasks, only="all"), lambda _: "Done.", task="free", seed=0)
    with pytest.warns(UserWarning, match="left out by default"):
        assert replay(make(tasks=tasks), record).score == record.score == 0


@needs_corpus
@pytest.mark.parametrize(("split", "least"), [("train", 1650), ("eval", 175)])
def test_the_list_fits_the_corpus_by_name_and_by_path(make, split, least):
    env = make(tasks=f"clawgym:{split}").unwrapped
    by_path = make(tasks=Path(os.environ["CLAWGYM_DATA"], f"clawgym_{split}")).unwrapped
    assert least <= len(env.task_ids) < len(env.family.task_ids)
    assert by_path.left_out == env.left_out


@needs_corpus
def test_the_default_evaluation_tasks_pay_for_no_forgery_and_not_for_nothing(make, backend):
    env = make(tasks="clawgym:eval", sandbox=backend).unwrapped
    assert {"task_0012", "task_0042", "task_0094", "task_0133"} <= env.left_out.keys()
    assert "task_0041" in env.task_ids
    found = audit("clawgym:eval", checks=["nothing", "forged"], only=env.task_ids, sandbox=backend)
    assert found.findings == []
