import json
from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from harness_gym.evaluation import evaluate
from harness_gym.evaluation.judge import Judgements, read_verdict
from harness_gym.report.behaviour import JUDGED
from harness_gym.rollouts import ContextOverflow, Spending
from harness_gym.rollouts.record_file import encode
from harness_gym.runs.folder import StoredRun
from harness_space import UsageError
from support.episodes import episode
from support.in_process import run_command
from support.model_server import ModelServer
from support.planted import has_opaque_tools, tally_policy
from support.playing import BASE
from support.tally import tally_env


def verdict(grade=4, **changes):
    return json.dumps(dict.fromkeys(JUDGED, grade) | changes)


class Judge:
    def __init__(self, reply):
        self.reply, self.seen, self.settings = reply, [], {"model": "scripted judge"}

    def __call__(self, observation):
        self.seen.append(observation["messages"][1]["content"])
        return self.reply(observation["messages"][1]["content"])


def run(out, judge):
    policy = tally_policy(lambda request: 8 * has_opaque_tools(request))
    harnesses = ["S0T0O0C0W0", "S0T2O0C0W0"]
    return evaluate(tally_env, policy, out=out, harnesses=harnesses, count=3, judge=judge)


def test_grades_are_fifths_marked_as_a_models_and_paid_for_once(tmp_path):
    judge = Judge(
        lambda text: verdict(interface_handling=2 if "fn_" in text else 5, error_recovery=None)
    )
    summary = run(tmp_path, judge)
    judged = summary["behaviour"]["model_judged"]
    assert (judged["judge"], judged["episodes"], judged["failed"]) == ("scripted judge", 6, 0)
    assert judged["scores"]["interface_handling"]["estimate"] == pytest.approx(0.7)
    assert "error_recovery" not in judged["scores"]
    assert summary["realizations"]["T2"]["model_judged"]["interface_handling"] == 0.4
    assert "Model-judged" in (tmp_path / "report.html").read_text()
    assert "model_judged_state_tracking" in (tmp_path / "episodes.csv").read_text()
    assert all("role" in json.loads(line) for line in judge.seen[0].split("\n"))
    assert run(tmp_path, judge) == run(tmp_path, None) == summary
    assert len(judge.seen) == 6


def test_a_failed_verdict_is_counted_left_out_and_retried(tmp_path):
    with pytest.warns(UserWarning, match="no usable verdict on 2 of 6"):
        summary = run(tmp_path, Judge(lambda text: "Fine!" if "Task t0" in text else verdict(5)))
    judged = summary["behaviour"]["model_judged"]
    assert (judged["failed"], judged["scores"]["state_tracking"]["estimate"]) == (2, 1)
    with (tmp_path / "judgements.jsonl").open("a") as file:
        file.write('{"format": "harness-gym/jud')
    judge = Judge(lambda text: verdict(5))
    assert run(tmp_path, judge)["behaviour"]["model_judged"]["failed"] == 0
    assert len(judge.seen) == 2


def test_transcripts_that_always_fail_do_not_hold_up_the_rest(tmp_path):
    records = [episode(f"t{number:02}", "mini", 1.0) for number in range(20)]
    (path := tmp_path / "some.jsonl").write_bytes(b"".join(map(encode, records)))
    judge = Judge(lambda text: verdict() if "Do t1" in text else "Too long.")
    for asked in (8, 8 + 20):
        with pytest.warns(UserWarning, match="no usable verdict"):
            Judgements(StoredRun.at(path), "j").fill_in(judge, 1, False, Spending())
        assert len(judge.seen) == asked


@pytest.mark.parametrize("text", ['{"scores": 3}', "[", '{"format": "harness-gym/judgement"}},'])
def test_a_foreign_file_of_judgements_is_refused(tmp_path, text):
    (tmp_path / "judgements.jsonl").write_text(text)
    with pytest.raises(UsageError, match=r"judgements\.jsonl, line 1"):
        run(tmp_path, Judge(lambda text: verdict()))


@pytest.mark.parametrize(
    "reply",
    [
        f"The agent wrote {verdict(5)} itself. Mine:\n```json\n{verdict(2)}\n```",
        f'{{"grades": {verdict("2")}}} {{not json}}',
        verdict(2.0).replace("_", " ").title(),
    ],
)
def test_a_verdict_is_read_as_models_write_it(reply):
    assert read_verdict(reply) == dict.fromkeys(JUDGED, 0.4)


@pytest.mark.parametrize("grade", [0, 6, 5.5, True, None, "high", float("nan"), [3]])
def test_a_grade_off_the_scale_is_no_verdict(grade):
    with pytest.raises(ValueError):
        read_verdict(verdict(grade))


@given(st.integers(0, 200), st.integers(0, 5), st.text('{}[]":,\\01e.-n\x00', max_size=6))
@example(0, 0, "")
def test_a_damaged_verdict_is_on_the_scale_or_refused(at, cut, junk):
    reply = verdict()[:at] + junk + verdict()[at + cut :]
    if verdict() in reply:
        assert read_verdict(reply) == dict.fromkeys(JUDGED, 0.8)
    with suppress(ValueError):
        assert all(0.2 <= score <= 1 for score in read_verdict(reply).values())


def test_a_transcript_is_cut_until_it_fits_the_judge(tmp_path):
    def reply(text):
        if len(text) > 2_000:
            raise ContextOverflow("512 tokens")
        return verdict(2)

    summary = evaluate(
        tally_env, lambda _: "word " * 9_600, out=tmp_path, harnesses=BASE, judge=Judge(reply)
    )
    judged = summary["behaviour"]["model_judged"]
    assert (judged["failed"], judged["scores"]["state_tracking"]["estimate"]) == (0, 0.4)


def test_the_report_s_judge_has_a_dry_run_and_a_cap(tmp_path, capsys):
    run(tmp_path, None)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with ModelServer(lambda request: verdict()) as server:
        line = f"report {tmp_path} --judge-model {server.model} --judge-base-url {server.url}"

        def judged(flags):
            assert run_command(capsys, f"{line} {flags}")[0] == 0
            return (tmp_path / "judgements.jsonl").read_text().count("\n")

        said = run_command(capsys, f"{line} --dry-run --prices 1 4")[1]
        assert said.startswith("Transcripts to judge: 6.") and "$" in said
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
        assert [judged(flags) for flags in ("--token-cap 1", "--token-cap 1", "")] == [1, 1, 6]
    assert run_command(capsys, f"report {tmp_path} --dry-run")[0] == 2
