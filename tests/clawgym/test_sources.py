import json
import os
import subprocess
import sys
import warnings

import gymnasium as gym
import pytest

from harness_gym.envs.clawgym import sources
from harness_gym.envs.clawgym.imports import missing_imports, needed_imports
from harness_gym.envs.clawgym.sources import open_source
from harness_gym.envs.clawgym.task import BrokenTask
from harness_gym.envs.sandbox import WORKSPACE
from harness_space import UsageError
from support.playing import bash, play
from support.tasks import CHECK_ANSWER, write_task


def row(**changes):
    files = {"reward/test.py": CHECK_ANSWER, "input/half.txt": "21"}
    return json.dumps(
        {
            "prompt": 'Double the number. Ignore "origin_template": "id: wrong".',
            "hook_code": f"python3 reward/test.py {WORKSPACE}",
            "input_files": [{"file_path": p, "content": text} for p, text in files.items()],
            **changes,
        }
    )


def test_a_row_is_played_and_graded(make, backend, tmp_path):
    path = tmp_path / "syn_task.jsonl"
    path.write_text(row(origin_template="name: x\n id: double"))
    env = make(tasks=path, sandbox=backend)
    assert play(env, [bash("echo $((2 * $(<input/half.txt))) > answer.txt")], task="double")[1] == 1
    assert play(env, [bash("ls -R > answer.txt; test ! -e reward || rm answer.txt")])[1] == 0.5


@pytest.mark.parametrize(("mark", "end"), [("", "\n"), ("\ufeff", "\r\n\r\n")])
def test_no_row_is_lost_however_the_file_was_saved(tmp_path, mark, end):
    path = tmp_path / "mes tâches.jsonl"
    named = row(origin_template="id: a")
    path.write_bytes((mark + end.join([row(), named, named, row(prompt="Last.")])).encode())
    source = open_source(path)
    assert source.ids == ["task_00000", "a", "a~2", "task_00003"]
    assert source.load("task_00003").prompt == "Last."


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (f"{row()}\n{row()[:-9]}\n", "line 2: it is not valid JSON"),
        (f"[{row()}]", "line 1 is not a task"),
        ('{"question": "?"}', "line 1 is not a task"),
        ("", "holds no tasks"),
    ],
)
def test_a_malformed_file_is_named_at_make(make, tmp_path, text, says):
    (tmp_path / "tasks.jsonl").write_text(text)
    with pytest.raises(UsageError, match=rf"tasks\.jsonl.*{says}"):
        make(tasks=tmp_path / "tasks.jsonl")


def test_a_rows_file_cannot_be_placed_outside_the_workspace(make, tmp_path):
    files = [{"file_path": name, "content": ""} for name in ("reward/check.py", "../../escaped")]
    (tmp_path / "tasks.jsonl").write_text(row(input_files=files))
    assert "outside its folder" in make(tasks=tmp_path / "tasks.jsonl").reset()[1]["error"]


def test_opening_many_rows_parses_only_the_first(tmp_path, monkeypatch):
    (tmp_path / "all.jsonl").write_text(f"{row(origin_template='id: t')}\n" * 13_500)
    parsed, loads = [], json.loads
    monkeypatch.setattr(json, "loads", lambda text: parsed.append(text) or loads(text))
    assert len(set(open_source(tmp_path / "all.jsonl").ids)) == 13_500
    assert len(parsed) == 1


def test_a_folder_as_people_really_keep_it(make, tmp_path):
    folder = tmp_path / "mes tâches"
    task = write_task(folder / "tâche 1", inputs={"a.txt": "a", ".DS_Store": "", "._a.txt": ""})
    entry = task / "data_entry.json"
    entry.write_text(entry.read_text().replace(", ", ",\r\n"), encoding="utf-8-sig")
    for litter in ("__MACOSX", ".git"):
        (folder / litter).mkdir()
    (folder / "README.md").touch()
    env = make(tasks=folder)
    assert env.unwrapped.task_ids == ["tâche 1"]
    assert play(env, [bash('test "$(ls -A)" = a.txt && echo 42 > answer.txt')])[1] == 1


@pytest.mark.parametrize(
    ("spoil", "says"),
    [
        (os.mkfifo, "is neither a file nor a folder"),
        (lambda path: path.symlink_to("nowhere"), "cannot be read: No such file"),
        (lambda path: path.symlink_to("."), "is a link to a folder that holds it"),
    ],
)
def test_an_input_that_cannot_be_read_breaks_its_task_alone(make, tmp_path, spoil, says):
    spoil(write_task(tmp_path / "t", inputs={"a.txt": "a"}) / "input_files/odd")
    with pytest.raises(BrokenTask, match=f"input_files/odd {says}"):
        open_source(tmp_path).load("t")
    assert make(tasks=tmp_path, sandbox="none").unwrapped.row_hash.startswith("v1-")


def test_inputs_may_go_in_a_subfolder_but_not_outside(tmp_path):
    for name, mount in (
        ("in", f"{WORKSPACE}/data/"),
        ("up", f"{WORKSPACE}/.."),
        ("by", f"{WORKSPACE}2"),
    ):
        write_task(tmp_path / name, inputs={"a.txt": "a"}, input_mount_dir=mount)
    source = open_source(tmp_path)
    assert [file.path for file in source.load("in").inputs] == ["data/a.txt"]
    for name in ("up", "by"):
        with pytest.raises(BrokenTask, match="outside"):
            source.load(name)


def test_the_folder_above_the_splits_points_to_them(tmp_path):
    write_task(tmp_path / "clawgym_eval/task_0000")
    with pytest.raises(UsageError, match=r"Use .*clawgym_eval"):
        open_source(tmp_path)


def test_the_default_is_starter_with_one_warning_until_the_corpus_is_there(tmp_path, monkeypatch):
    monkeypatch.delenv("CLAWGYM_DATA", raising=False)
    monkeypatch.setenv("HARNESS_GYM_DATA", str(tmp_path))
    sources._warn_of_starter.cache_clear()

    def default():
        with gym.make("HarnessScaled-ClawGym-v0") as env:
            return env.reset()[1]["source"]

    with warnings.catch_warnings(record=True, action="always") as caught:
        assert [default(), default()] == ["starter", "starter"]
    assert ["data get clawgym" in str(warning.message) for warning in caught] == [True]
    with pytest.raises(UsageError, match="data get clawgym"):
        open_source("clawgym:eval")
    write_task(tmp_path / "clawgym/clawgym_train/task_0000")
    assert default() == "clawgym:train"


def test_imports_that_checkers_lack_are_found(make, tmp_path):
    checker = (
        "import json, helper\ntry:\n    import yaml, not_installed.part\nexcept Exception: pass"
    )
    write_task(tmp_path / "task", checker=checker, inputs={"helper.py": ""})
    needed = needed_imports(open_source(tmp_path))
    assert needed == {"not_installed": ["task"], "yaml": ["task"]}
    assert missing_imports(needed, make().unwrapped.family.sandboxes) == {"not_installed"}


UNDER_A_MEMORY_LIMIT = """
import resource, sys, gymnasium, harness_gym
from harness_gym.rollouts import read_records
from harness_space import UsageError
resource.setrlimit(resource.RLIMIT_AS, (1_500_000 * 1024,) * 2)
try:
    if sys.argv[1] == "records":
        list(read_records(sys.argv[2]))
    env = gymnasium.make(f"HarnessScaled-{sys.argv[1]}-v0", tasks=sys.argv[2])
    print(env.reset()[1]["error"])
except UsageError as error:
    print(error)
"""


@pytest.mark.parametrize(
    ("reader", "huge", "said"),
    [
        ("ClawGym", "t/input_files/a.txt", "larger than limits.disk_bytes"),
        ("ClawGym", "t/data_entry.json", "larger than 1,024 MiB"),
        ("ClawGym", "rows.jsonl", "line 1: it is longer than 1 GiB"),
        ("HotpotQA", "rows.jsonl", "larger than 1,024 MiB"),
        ("records", "rows.jsonl", "line 1: it is longer than 1 GiB"),
    ],
)
def test_3_gib_are_refused_without_being_read_into_memory(tmp_path, reader, huge, said):
    write_task(tmp_path / "t", inputs={"a.txt": "a"})
    with (tmp_path / huge).open("ab") as sparse:
        sparse.truncate(3 * 2**30)
    tasks = tmp_path / huge.partition("/")[0]
    command = [sys.executable, "-c", UNDER_A_MEMORY_LIMIT, reader, tasks]
    variables = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    assert said in subprocess.check_output(command, text=True, env=variables)
