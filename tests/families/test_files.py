import gzip
import json
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness_gym.envs.dbbench import dataset as dbbench
from harness_gym.envs.dbbench.scoring import answer_values
from harness_gym.envs.hotpotqa import HotpotQA
from harness_gym.envs.hotpotqa import dataset as hotpotqa
from harness_gym.envs.hotpotqa.dataset import Question
from harness_gym.envs.humaneval.verdicts import examples
from harness_gym.envs.tau_retail import dataset as retail
from harness_gym.storage.downloads import install
from harness_gym.storage.json_files import parse_rows
from harness_space import UsageError
from support.small_tasks import QUESTION
from support.tasks import reference_file

LINE = json.dumps(QUESTION, ensure_ascii=False)


@pytest.mark.parametrize(
    "content",
    [
        f"\r\n{LINE}\r\n\r\n".encode("utf-8-sig"),
        f"[{LINE}]".encode("utf-16"),
        gzip.compress(LINE.encode(), mtime=0),
    ],
    ids=["windows", "utf-16", "gzip"],
)
def test_files_as_people_save_them(tmp_path, content):
    (tmp_path / "q").write_bytes(content)
    assert HotpotQA(tmp_path / "q").solution("q1").answer == "Answer: the Blue Lée"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no tasks"),
        (f"{LINE}\n{{oops", "line 2, column 2: not valid JSON"),
        (f"{LINE}\n{LINE}", "two tasks with the id 'q1'"),
        ('[{"_id": 1}]', "item 1: question: Field required"),
        ("[" * 100_000, "too deep"),
    ],
    ids=range(5),
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, text, cause):
    (tmp_path / "bad").write_text(text, "utf-8")
    with pytest.raises(UsageError, match=f"bad.*{cause}"):
        HotpotQA(tmp_path / "bad")


@given(
    st.lists(st.sampled_from([*"[]{}()\"',:\n\\1f \0", "=>", "```", "Answer:", LINE])).map("".join)
)
def test_no_text_crashes_a_parser(text):
    assert all(isinstance(value, str) for value in answer_values(text))
    assert all(call.startswith("f(") for call in examples(text, "f"))
    try:
        assert parse_rows(text, Question, "here")
    except UsageError as error:
        assert str(error).startswith("here")


def test_the_real_files_match_their_pinned_digests(tmp_path, monkeypatch, make):
    monkeypatch.setenv("HARNESS_GYM_DATA", str(tmp_path / "data"))
    with pytest.raises(UsageError, match="harness-gym data get hotpotqa"):
        HotpotQA()
    install(hotpotqa.DATASET, [str(reference_file("hotpotqa-100.json.gz"))])
    install(dbbench.DATASET, [str(reference_file("dbbench-standard.jsonl.gz"))])
    with tarfile.open(reference_file("tau2-retail.tar.xz")) as archive:
        for name in retail.FILES:
            (tmp_path / name).write_bytes(archive.extractfile(f"tau2-retail/{name}").read())
    install(retail.DATASET, [str(tmp_path / name) for name in retail.FILES])
    for name, count in {"HotpotQA": 100, "DBBench": 295, "TauRetail": 103}.items():
        assert len(make(f"HarnessHeldOut-{name}-v0").unwrapped.task_ids) == count
