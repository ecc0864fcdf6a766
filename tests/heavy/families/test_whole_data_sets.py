from contextlib import closing

import pytest

from harness_gym.envs.criteria import Draft
from harness_gym.envs.dbbench import DBBench
from harness_gym.envs.hotpotqa import HotpotQA
from harness_gym.envs.humaneval import HumanEval
from harness_space import harness_set
from support.playing import play
from support.small_tasks import PROBLEM, write_lines
from support.tasks import reference_file

pytestmark = pytest.mark.heavy


def scores(family, tasks, draft_for):
    return [family.open(task, 0).grade(draft_for(task)).value for task in tasks]


def test_all_164_humaneval_solutions_pass_and_empty_ones_fail():
    pytest.importorskip("human_eval", reason="the human-eval package holds the data")
    with closing(HumanEval()) as family:
        assert scores(family, family.task_ids, family.solution) == [1] * 164
        for empty in ("", "pass"):
            assert scores(family, family.task_ids, lambda _, e=empty: Draft(e)) == [0] * 164


def test_humaneval_under_all_243_harnesses_and_past_its_time_limit(make, tmp_path):
    env = make("HarnessScaled-HumanEval-v0", tasks=write_lines(tmp_path / "p", [PROBLEM]))
    for harness in harness_set("all"):
        assert play(env, [], answer="return n + n", harness=harness.name)[1] == 1
    slow = "import time\nwhile time.process_time() < 5: pass\nreturn n + n"
    assert play(env, [], answer=slow)[1] == 0


def test_the_195_dbbench_writes_match_their_hashes():
    family = DBBench(reference_file("dbbench-standard.jsonl.gz"))
    writes = [task for task in family.task_ids if family.profile(task).subtype != "question"]
    assert len(writes) == 195
    assert scores(family, family.task_ids, family.solution) == [1] * 295
    assert scores(family, family.task_ids, lambda _: Draft()) == [0] * 295


def test_the_hotpotqa_answers_score_1():
    family = HotpotQA(reference_file("hotpotqa-100.json.gz"))
    assert scores(family, family.task_ids, family.solution) == [1] * 100
