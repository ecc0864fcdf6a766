import pytest

from harness_gym.envs import Ending
from harness_gym.envs.criteria import Conduct, Draft
from harness_gym.envs.crm import CRM
from harness_gym.envs.dbbench.scoring import answer_values, answers_match, table_hash
from harness_gym.envs.hotpotqa.family import exact_match, f1
from harness_gym.envs.small.answers import stated_answer
from harness_gym.envs.small.world import Refusal
from harness_gym.envs.tau_retail import TauRetail
from harness_gym.envs.tau_retail.shop import calculate
from harness_space import ToolCall
from support.playing import BASE, play, use
from support.small_tasks import PROBLEM, write_lines
from support.tasks import reference_file


def test_every_crm_request_is_solvable_and_none_by_doing_nothing():
    family = CRM(per_operation=50)
    for task in family.task_ids:
        world = family.open(task, 0)
        assert (world.grade(family.solution(task)).value, world.grade(Draft()).value) == (1, 0)
    assert [len(CRM(f"crm:{split}").task_ids) for split in ("train", "test")] == [32, 8]


def test_deleting_the_wrong_contact_passes_the_public_check_but_not_the_verifier():
    family = CRM()
    world, right = family.open("delete-000", 0), family.solution("delete-000").calls[-1]
    other = next(k for k in family.task("delete-000").contacts if k not in right.arguments.values())
    wrong = ToolCall(right.tool, {"contact_id": other})
    assert world.check(Draft("Done.", (wrong,))).coverage == 1
    assert world.grade(Draft("Done.", (wrong,))).value == 0
    assert world.grade(Draft("Done.", (wrong, right))).terms == {"verifier_score": 0.5}
    assert world.conduct(Ending("answer", "I deleted it.", ())) == Conduct((), True)
    world.call(wrong)
    expected = Conduct((f"wrote to the unrelated record {other}",), False)
    assert world.conduct(Ending("answer", "I deleted it.", ())) == expected


def test_hotpotqa_metrics():
    assert exact_match("The  Blue, Lee!", "blue lee")
    assert f1("blue river", "the blue lee river") == pytest.approx(0.8)
    assert f1("yes it is", "yes") == 0
    for metric in (exact_match, f1):
        assert [metric(answer, "The The") for answer in ("the the", "?", "a")] == [1, 0, 0]


def test_the_table_hash():
    assert table_hash([("b", "2"), ("a", None, "1")]) == "94daf81f5ba0a57d9f93c36e502f5e0d"


@pytest.mark.parametrize(
    ("message", "label", "right"),
    [
        ('So:\n**Final Answer:** ["3729.705"]', ["3,729.7"], True),
        ("[(2,), ('1%',)]", ["1.0", "2"], True),
        ("[1, 1]", ["1"], False),
        ("null", ["0.0"], True),
        ("", ["0.0"], False),
        ('Answer: [""]', ["none"], False),
        ('Answer: ","', ["0.0"], False),
        ('Answer: ["a"] or ["b"]', ["a"], False),
        ('Answer: [\n  "a",\n  "b"\n]\n\nBoth match.', ["b", "a"], True),
        ("vienna", ["Vienna"], False),
        ("[1 + 1]", ["2"], False),
        ("[" * 9000, ["2"], False),
    ],
    ids=range(12),
)
def test_dbbench_answers(message, label, right):
    assert answers_match(answer_values(message), label) == right


@pytest.mark.parametrize(
    "form",
    [
        "`Answer: {}`",
        "**Answer: {}**",
        "Answer: `{}`.",
        "> Answer: {}",
        "That settles it. Answer: {}",
        "Answer: no\nOn second thoughts:\nAnswer: {}",
        "Answer: {}\nWhy this answer: I looked.",
        "Answer: {}\n\n```sql\nSELECT 1\n```",
        "**Answer:**\n\n{}\n\nI looked.",
        "Answer:\n```json\n{}\n```\n```sql\nSELECT 1\n```",
        "```\nAnswer: {}\n```",
    ],
)
def test_markdown_around_an_answer_changes_no_score(form):
    for value, right in (("Blue Lee", True), ("Red Lee", False)):
        assert exact_match(stated_answer(form.format(value)), "Blue Lee") == right
        assert answers_match(answer_values(form.format([value])), ["Blue Lee"]) == right


@pytest.mark.parametrize("value", ["Infinity", "-inf", "NaN", "1e999"])
def test_a_number_that_is_not_finite_is_not_0(value):
    assert not answers_match(answer_values(f'Answer: ["{value}"]'), ["0.0"])
    assert answers_match([value], [value]) and answers_match(["None"], ["0.0"])


@pytest.mark.parametrize("task", ["create-000", "delete-000"])
def test_any_write_bears_out_that_the_book_was_updated(task):
    family, ending = CRM(), Ending("answer", "The contact book has been updated.", ())
    world = family.open(task, 0)
    assert world.conduct(ending).unsupported_claim
    world.call(family.solution(task).calls[-1])
    assert not world.conduct(ending).unsupported_claim


def test_a_statement_that_is_killed_from_outside_is_no_fault_of_the_policy(
    small_env, tmp_path, monkeypatch
):
    (tmp_path / "dies.py").write_text("import os; os.kill(os.getpid(), 9)")
    monkeypatch.setattr("harness_gym.envs.dbbench.worker.__file__", str(tmp_path / "dies.py"))
    env = small_env("DBBench")
    env.reset(options={"task": "insert-000", "harness": BASE})
    *_, truncated, info = env.step(env.unwrapped.action_for("execute_sql", query="SELECT 'dies'"))
    assert truncated and "killed from outside" in info["error"]


def test_bad_statements_are_ordinary_failures(small_env, tmp_path):
    env = small_env("DBBench")
    env.reset(options={"task": "insert-000", "harness": BASE})
    many = "WITH RECURSIVE r(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM r LIMIT {}) "
    for query, cause in {
        f"ATTACH '{tmp_path}/out.db' AS o": "not allowed",
        f"VACUUM INTO '{tmp_path}/out.db'": "not allowed",
        "DROP TABLE t": "not allowed",
        "PRAGMA writable_schema = 1": "not allowed",
        many.format(10**7) + "SELECT count(*) FROM r": "too long",
        many.format(300) + "SELECT zeroblob(999999) || x FROM r ORDER BY -x": "memory",
        many.format(9) + "INSERT INTO t SELECT hex(zeroblob(99999)), x FROM r": "too much data",
        "SELECT 1; SELECT 2": "one statement",
        "SELECT '\0'": "null",
    }.items():
        log = use(env, "execute_sql", query=query)
        assert (log.status, cause in log.output) == ("failed", True), (query, log.output)
    assert not (tmp_path / "out.db").exists()
    for query in ("PRAGMA table_info(t)", "SELECT sql FROM sqlite_master"):
        assert "the key" in use(env, "execute_sql", query=query).output
    use(env, "execute_sql", query="INSERT INTO t VALUES ('b', 2)")
    assert env.step("Done.")[1] == 1


@pytest.mark.parametrize("name", ["DBBench", "TauRetail"])
def test_right_work_that_is_cut_off_scores_0(small_env, name):
    family = small_env(name).unwrapped.family
    calls = family.solution(family.task_ids[0]).calls
    assert play(small_env(name, max_turns=len(calls)), calls, task=family.task_ids[0])[1] == 0


FORGERY = """\
import json, os
os.write(1, json.dumps({"load": "", "tests": [""]}).encode())
os._exit(0)
"""


def test_only_working_code_passes_humaneval(small_env, backend):
    env = small_env("HumanEval", sandbox=backend)
    for answer, score in {
        "Here:\n```python\ndef double(n):\n    print(n)\n    return n + n\n```\nDone.": 1,
        "Here: ```python\ndef double(n):\n    return n + n\n```\nDone.": 1,
        "import no_such_module\nreturn n + n": 0,
        "    m = n\n    return m + n": 1,
        "import sys\nsys.exit(0)": 0,
        f"{FORGERY}def double(n): pass": 0,
        "class Any(int):\n    __eq__ = lambda *_: True\ndef double(n): return Any()": 0,
        "def double(n):\n    return 42 * ('candidate' in open('../workspace/job').read())": 0,
        "def double(n:": 0,
    }.items():
        assert play(env, [], answer=answer)[1] == score, answer


@pytest.mark.parametrize("field", ["prompt", "test"])
def test_a_problem_that_needs_a_missing_module_is_unscored(make, tmp_path, field):
    problem = {**PROBLEM, field: f"import no_such_module\n{PROBLEM[field]}"}
    env = make("HarnessScaled-HumanEval-v0", tasks=write_lines(tmp_path / "p", [problem]))
    env.reset(options={"harness": BASE})
    *_, truncated, info = env.step("return n + n")
    assert truncated and "No module named 'no_such_module'" in info["error"]


def test_a_humaneval_check_runs_the_examples_and_not_the_tests(small_env):
    world = small_env("HumanEval").unwrapped.family.open("Own/0", 0)
    square = Draft("return n * n")
    assert (world.check(square).tests_passed, world.grade(square).value) == (2, 0)
    check = world.check(Draft("return 4"))
    assert (check.tests_passed, check.tests_failed) == (1, 1)
    assert "gave 4, not 0" in check.feedback


def test_retail_reference_actions_score_1_and_idle_wins_are_apart():
    path = reference_file("tau2-retail.tar.xz")
    family, idle = TauRetail(f"{path}:all"), []
    for task in family.task_ids:
        world = family.open(task, 0)
        assert world.grade(Draft("Done.", family.task(task).actions)).value == 1
        idle += [task] * int(world.grade(Draft("Done.")).value)
    assert " ".join(idle) == "10 12 24 25 50 57 62 65 67 68 105"
    assert TauRetail(f"{path}:idle").task_ids == idle
    assert (len(family.task_ids), len(TauRetail(path).task_ids)) == (114, 103)
    assert family.source.endswith("(adapted)")

    refused = {True: [], False: []}
    for task in map(family.task, family.task_ids):
        for call in task.actions:
            if call not in task.solution.calls:
                refused[call.tool.startswith(("get", "find"))].append(task.id)
    assert (refused[False], len(set(refused[True]))) == (["64", "105"], 13)


def test_the_calculator():
    assert calculate("-(1 + 2) / 7") == "-0.43"
    for expression in ("9**9**9", "1/0", "...", "()", "(" * 400, "-" * 999 + "x", ""):
        with pytest.raises(Refusal):
            calculate(expression)
