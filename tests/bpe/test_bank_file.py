import codecs
import json
import random
from pathlib import Path

import pytest

from harness_gym.envs.bpe import SkillBank, bank_file, read_bank, save_bank
from harness_gym.envs.bpe.bank_file import parse_bank
from harness_gym.envs.bpe.retrieval import retrieve
from harness_gym.skills import consolidate
from harness_gym.skills.result import bank_text
from harness_space import UsageError
from support.workspace import HEAT, echoing, episode

SAMPLE = Path(__file__).parents[1] / "samples" / "bank-v1.json"
AUTHORS = {
    "general_skills": [
        {
            "skill_id": "gen_007",
            "title": "Café",
            "principle": "p",
            "when_to_apply": "w",
            "usage_count": 4,
            "source": "kept",
        }
    ],
    "task_specific_skills": {HEAT: []},
    "common_mistakes": [
        {
            "mistake_id": "err_001",
            "description": "d",
            "why_it_happens": "y",
            "how_to_avoid": "h",
            "usage_count": 0,
        }
    ],
    "search_priorities": {"egg": ["fridge", "countertop"]},
    "notes": [f"[{HEAT}] n"],
    "meta": {"updates": 12, "author": "kept"},
    "metadata": {"kept": [1]},
}


@pytest.mark.parametrize(
    ("mark", "encoding"), [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (b"", "utf-16")]
)
def test_the_authors_layout_comes_back_with_only_our_ledger_added(tmp_path, mark, encoding):
    path = tmp_path / "ma banque é.json"
    text = json.dumps(AUTHORS, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    path.write_bytes(mark + text.encode(encoding))
    path.chmod(0o640)
    save_bank(read_bank(path), path)
    saved = json.loads(path.read_bytes())
    assert saved["meta"].pop("harness_gym")["version"] == 1
    assert (saved, path.stat().st_mode & 0o777) == (AUTHORS, 0o640)
    assert list(tmp_path.iterdir()) == [path]


def test_the_stored_sample_opens():
    bank = read_bank(SAMPLE)
    assert (bank.meta.updates, bank.search_priorities["mug"]) == (2, ["desk"])
    assert (bank.ledger.history[0].outcomes["added"], len(bank.ledger.pending)) == (2, 1)


def test_what_a_person_leaves_out_is_filled_in():
    assert parse_bank(b" \n", "") == SkillBank()
    skills = [{"title": "a", "principle": None}, {"skill_id": "gen_001", "title": "b"}]
    bank = parse_bank(json.dumps({"general_skills": skills, "notes": None}).encode(), "")
    assert [skill.id for skill in bank.skills()] == ["gen_002", "gen_001"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"notes": [\n1,]}', "line 2"),
        (b"[]", "expected a JSON object"),
        (b'{"model": "x"}', "not a skill bank"),
        (b'{"notes": [], "notes": []}', "occurs twice"),
        (b'{"notes": [3]}', "notes.0"),
        (b'{"notes": [], "x": NaN}', "not a JSON number"),
        (b'{"notes": [], "x": 1e999}', "not a JSON number"),
        (b'{"notes": ["\xe9"]}', "not UTF-8"),
        (b'{"search_priorities": {"egg": "fridge"}}', "search_priorities.egg"),
        (b'{"general_skills": [{"title": "a", "usage_count": -1}]}', "0.usage_count"),
        (
            b'{"general_skills": [%s]}' % b",".join([b'{"skill_id": "a", "title": ""}'] * 2),
            "id 'a'",
        ),
        (b'{"meta": {"harness_gym": {"version": 2}}}', "upgrade harness-gym"),
        (b'{"notes": [], "x": %s}' % (b"[" * 40 + b"]" * 40), "nested"),
        (b"[" * 200_000, "nested"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_named_with_its_cause(content, cause):
    with pytest.raises(UsageError, match=f"^my.json.*{cause}"):
        parse_bank(content, "my.json")


def test_a_figure_in_the_history_must_be_finite():
    data = json.loads(SAMPLE.read_bytes())
    data["meta"]["harness_gym"]["history"][0]["calls"]["note"] = "nan"
    with pytest.raises(UsageError, match="finite"):
        parse_bank(json.dumps(data).encode(), "")


def test_a_missing_or_huge_file_is_refused(tmp_path):
    with pytest.raises(UsageError, match="No such file"):
        read_bank(tmp_path / "typo.json")
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(bank_file.MAX_BYTES + 1)
    with pytest.raises(UsageError, match="larger than 256 MiB"):
        read_bank(tmp_path / "huge.json")


def test_a_failed_save_leaves_the_old_bank(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "bank.json"
    save_bank(SkillBank(notes=["old"]), path)
    monkeypatch.setattr(bank_file.os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        save_bank(SkillBank(notes=["new"]), path)
    assert (read_bank(path).notes, list(tmp_path.iterdir())) == (["old"], [path])


ODD = [None, True, -1, 2**70, 0.5, "", "nan", "gen_001", "gen_999999999", "\ud800", [], {}, [None]]


def damaged(value, rng):
    if rng.random() < 0.015:
        return rng.choice(ODD)
    if isinstance(value, dict):
        return {key: damaged(item, rng) for key, item in value.items() if rng.random() > 0.01}
    return [damaged(item, rng) for item in value] if isinstance(value, list) else value


def check_fuzzed_files(seed, count):
    """Returns how many opened. Each of those must work, and save as a file that opens."""
    rng, sample, opened = random.Random(seed), json.loads(SAMPLE.read_bytes()), 0
    for _ in range(count):
        content = bytearray(json.dumps(damaged(sample, rng)).encode())
        if rng.random() < 0.3:
            content[rng.randrange(len(content))] = rng.randrange(256)
        try:
            bank = parse_bank(bytes(content), "fuzzed")
        except UsageError as error:
            assert str(error).startswith("fuzzed")
            continue
        opened += 1
        retrieve(bank.for_play(), HEAT, "egg", 3, everything=True).render().encode()
        bank = consolidate(bank, [episode(usage={"gen_001": 1})], echoing)
        bank_text(bank, 5).encode()
        saved = json.dumps(bank.model_dump(), allow_nan=False)
        assert parse_bank(saved.encode(), "").settings == bank.settings
    return opened


def test_a_damaged_file_opens_or_is_refused_clearly():
    assert 30 < check_fuzzed_files(0, 300) < 270
