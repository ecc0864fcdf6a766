"""Thresholds for CI."""

import pytest

from harness_gym.evaluation import evaluate
from support.in_process import run_command
from support.planted import TellingEnv, is_under, tally_policy, task_of

WEAK_IN_T2 = tally_policy(lambda request: 6 * is_under(request, "T2"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It scores 0.9, drops by 0.3 under T2, and leaves a sixth unscored."""

    def policy(request):
        return 1 / 0 if task_of(request) == "t0" else WEAK_IN_T2(request)

    evaluate(TellingEnv, policy, out=(out := tmp_path_factory.mktemp("run")), concurrency=1)
    return out


@pytest.mark.parametrize(
    ("flags", "failure"),
    [
        ("--min-score 0.9 --max-drop 0.3 --max-unscored 0.17", ""),
        ("--min-score 0.91 --max-unscored 1", "the score is 0.9, under --min-score 0.91"),
        (
            "--max-drop 0.2 --max-unscored 0",
            "the score drops by 0.3 under T2, over --max-drop 0.2; "
            "the share unscored is 0.1667, over --max-unscored 0.0",
        ),
    ],
)
def test_one_line_says_which_threshold_failed(folder, capsys, flags, failure):
    code, _, err = run_command(capsys, f"report {folder} {flags}")
    assert (code, err) == ((1, f"gate failed: {failure}\n") if failure else (0, ""))


@pytest.mark.parametrize(
    ("harnesses", "failure"),
    [
        ("S0T0O0C0W0,S1T0O0C0W0,S0T2O1C0W0", "drops by 0.3 under S0T2O1C0W0"),
        ("S1T0O0C0W0,S0T2O1C0W0", "drops by 0.3 under S0T2O1C0W0"),
        ("S0T0O0C0W0", "cannot measure every drop"),
    ],
)
def test_without_every_effect_whole_harnesses_are_compared(tmp_path, capsys, harnesses, failure):
    evaluate(TellingEnv, WEAK_IN_T2, harnesses=harnesses, limit=2, out=tmp_path)
    code, _, err = run_command(capsys, f"report {tmp_path} --max-drop 0.1")
    assert code == 1 and failure in err


@pytest.mark.parametrize("flag", ["--min-score nan", "--max-unscored 5", "--max-drop -1"])
def test_a_threshold_that_could_never_fail_or_pass_is_refused(folder, capsys, flag):
    assert run_command(capsys, f"report {folder} {flag}")[0] == 2
