import re

import pytest

from harness_gym.envs.clawgym.starter import StarterTasks
from harness_gym.envs.clawgym.starter.kinds import KINDS
from harness_space import UsageError, harness_set
from support.playing import BASE, bash, play

STARTER = StarterTasks()


def test_there_are_many_kinds_and_some_are_long():
    turns = [len(STARTER.solution(f"{kind}-000")) for kind in KINDS]
    assert len(KINDS) >= 12
    assert sum(count >= 12 for count in turns) >= 3
    used = {call.tool for kind in KINDS for call in STARTER.solution(f"{kind}-000")}
    assert used == {"execute_bash", "file_editor", "execute_python", "search", "web_fetch"}


@pytest.mark.parametrize("kind", KINDS)
def test_the_solution_scores_1_and_no_call_of_it_fails(make, backend, kind):
    env, task = make(sandbox=backend), f"{kind}-00{int(backend == 'landlock')}"
    assert play(env, STARTER.solution(task), task=task)[1] == 1
    steps = env.unwrapped.episode.dialogue.steps
    assert {call.status for step in steps for call in step.calls} == {"ok"}


@pytest.mark.parametrize("kind", KINDS)
def test_doing_nothing_and_making_empty_files_both_score_0(make, kind):
    env, task = make(), f"{kind}-002"
    named = re.findall(r"[\w/]+\.(?:json|csv|md)|bin/total", STARTER.load(task).prompt)
    empty_files = bash(f"mkdir -p bin; touch bin/total {' '.join(named)}; chmod +x bin/total")
    for calls in ([], [empty_files]):
        assert play(env, calls, task=task, harness=BASE)[1] == 0
        assert env.unwrapped.episode.score.detail == ""


def test_half_of_the_work_earns_half_of_the_score(make):
    task = "work_through_tickets-003"
    assert play(make(), STARTER.solution(task)[:8], task=task)[1] == 0.5


def test_a_number_is_no_boolean_at_any_depth(make):
    task, numbers = "migrate_config-000", bash("sed -i 's/true/1/g; s/false/0/g' services.json")
    assert play(make(), [*STARTER.solution(task), numbers], task=task)[1] == 0


def test_the_policys_code_cannot_read_the_answers_while_it_is_checked(make):
    cheat = """mkdir bin; cat > bin/total <<'END'
#!/usr/bin/env python3
import json, sys
text = sys.stdin.read()
checks = json.load(open("reward/checks.json")).values()
print(next(check["equals"] for check in checks if check["stdin"] == text))
END
chmod +x bin/total"""
    assert play(make(), [bash(cheat)], task="write_script-000")[1] == 0


def test_a_task_depends_on_its_id_and_seed_alone():
    few, many, other = (
        StarterTasks(name) for name in ("starter:20", "starter:900", "starter:20:1")
    )
    assert many.ids[:20] == few.ids
    assert all(few.load(task) == many.load(task) for task in few.ids)
    assert all(few.load(task) != other.load(task) for task in few.ids)
    assert all(len(many.load(task).reward) == 3 for task in many.ids)


@pytest.mark.parametrize("name", ["starter:", "starter:0", "starter:x", "starter:5:-1"])
def test_a_wrong_name_says_what_is_allowed(name):
    with pytest.raises(UsageError, match="starter:<count>"):
        StarterTasks(name)


@pytest.mark.parametrize("name", ["train", pytest.param("all", marks=pytest.mark.heavy)])
def test_a_long_task_is_solved_under_every_harness(make, name):
    env, task = make(), "work_through_tickets-000"
    for harness in harness_set(name):
        seen, reward = play(env, STARTER.solution(task), task=task, harness=harness.name)
        assert reward == 1, harness
        assert (seen[-1][1]["segment"] > 0) == ("C0" not in harness.name)
