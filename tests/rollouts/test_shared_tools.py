"""Files whose records list the same tools once."""

import json
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from harness_gym.rollouts import read_records
from harness_gym.rollouts.record_file import RecordFile
from harness_space import UsageError

SAMPLES = Path(__file__).parents[1] / "samples"
SAMPLE = SAMPLES / "episodes-v2.jsonl"
SCORED, UNSCORED = read_records(SAMPLES / "episodes-v1.jsonl")


def jobs(*records):
    return [replace(record, job=f"job-{number}") for number, record in enumerate(records)]


def write(path, records):
    with closing(RecordFile(path)) as file:
        file.shares_tools = True
        for record in records:
            file.append(record)


def lists_tools(path):
    return ["tools" in json.loads(line) for line in path.read_text().splitlines()]


def test_the_stored_sample_opens_whole_and_its_records_share_nothing():
    records = list(read_records(SAMPLE))
    assert (records, lists_tools(SAMPLE)) == (jobs(*[SCORED] * 3), [True, True, False])
    assert records[1].tools[0] is not records[2].tools[0]


def test_an_earlier_release_s_file_is_continued_reopened_and_amended(tmp_path):
    (path := tmp_path / "episodes.jsonl").write_bytes((SAMPLES / "episodes-v1.jsonl").read_bytes())
    fewer = replace(SCORED, tools=SCORED.tools[1:])
    added = jobs(SCORED, fewer, SCORED, fewer)
    write(path, added[:3])
    write(path, added[3:])
    assert lists_tools(path)[2:] == [True, True, False, False]
    with closing(RecordFile(path)) as file:
        assert [file.finished(each.job) for each in reversed(added)] == added[::-1]
        file.amend(lambda record: None)
    assert list(read_records(path)) == [SCORED, UNSCORED, *added]


def test_no_record_leans_on_an_unscored_try(tmp_path):
    path, records = tmp_path / "episodes.jsonl", jobs(SCORED, UNSCORED, SCORED)
    write(path, records)
    write(path, [again := replace(SCORED, job=records[1].job)])
    assert list(read_records(path)) == [records[0], records[2], again]


def test_a_file_that_has_lost_the_list_is_refused(tmp_path):
    (path := tmp_path / "episodes.jsonl").write_text(SAMPLE.read_text().splitlines()[2] + "\n")
    for read in (RecordFile, lambda path: list(read_records(path))):
        with pytest.raises(UsageError, match="line 1: the earlier line that lists its tools"):
            read(path)
