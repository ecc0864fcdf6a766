"""Comparisons, ablations, ladders and draws in real browsers."""

import re
from dataclasses import replace

import pytest

from harness_gym.demo.scripted import NameMemoriser
from harness_gym.envs.crm import CRM
from harness_gym.envs.crm.book import TOOLS
from harness_gym.evaluation import ablate, compare, evaluate_ladder
from harness_gym.report import Report
from harness_gym.rollouts import read_records
from harness_gym.rollouts.record_file import encode
from harness_gym.runs.folder import StoredRun
from support import refund_agent
from support.episodes import MARKUP, episode
from support.playing import BASE
from support.processes import eventually
from support.report_page import CONTROL, FIRST_ROW, TWICE
from support.tasks import PROJECT

pytestmark = [pytest.mark.heavy, TWICE]

SAMPLES = PROJECT / "tests/samples"


def write_records(path, records):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"".join(map(encode, records)))
    return path


@pytest.fixture
def runs(tmp_path):
    """A real model's episodes, copied to more tasks, and the same with scores of 1 and of 0."""
    sample = list(read_records(SAMPLES / "episodes-smollm2-v1.jsonl"))
    real = [replace(r, task=f"{r.task}-{n}", job="") for n in range(5) for r in sample]
    made_up = {
        name: [replace(record, score=score, reward=score) for record in real]
        for name, score in (("perfect", 1.0), ("collapsed", 0.0))
    }
    return [
        write_records(tmp_path / name / "episodes.jsonl", own)
        for name, own in {"real": real, **made_up}.items()
    ]


def test_a_collapse_does_not_look_like_a_cure(page, runs, tmp_path):
    for later, tone, other, rows in [
        (runs[1], "gain", "loss", "T2 (opaque names, 6 distractors)0.0100.0perfect"),
        (runs[2], "loss", "gain", "T0 (plain names)100.00.0real"),
    ]:
        compare(runs[0], later, out=tmp_path / tone)
        page.open(tmp_path / tone)
        assert page.find_all(f".finding.{tone}")
        assert not page.find_all(f".{other}")
        assert rows in page.texts("#section-3 tr")
    assert "but only because the score under T0 fell" in page.text("#section-1")


def test_a_comparison_reads_like_the_report_and_leads_to_transcripts(page, runs, tmp_path):
    compare(*runs, out=tmp_path / "out")
    page.open(tmp_path / "out")
    assert page.text(".finding h3").startswith('"perfect" scores highest')
    cells = " ".join(page.texts("[id^=section] :is(td, .interval)"))
    assert not re.findall(r"\b[STOCW]\d\b(?! \()|\b0\.\d\d", cells)
    page.click("#section-4 a[href*='run=perfect'][href*='under=T2']")
    page.click(FIRST_ROW)
    assert page.pair == [["perfect", "S0T2O0C0W0", "100.0"], ["real", "S0T2O0C0W0", "0.0"]]
    assert page.text("#viewer-difference") == "They differ in the run, perfect against real."


def test_a_part_of_an_ablation_leads_to_the_agent_with_it_and_without(page, tmp_path):
    StoredRun.at(SAMPLES / "ablation-v1").rebuild(tmp_path)
    page.open(tmp_path)
    page.click(".passage a[href]")
    page.click(FIRST_ROW)
    assert [name[0] for name in page.pair] == ["without-paragraph-1", "full"]


def test_one_click_copies_the_leaner_prompt_and_nothing_else(page, tmp_path):
    prompt = f"Give the code RF-7.\n  {MARKUP}\n\nBe kind.\n"
    clerk = refund_agent.clerk(lambda shown, order: "RF-7" in shown)
    result = ablate(refund_agent.register(tasks=7), clerk, prompt=prompt, budget=60, out=tmp_path)
    assert MARKUP in result["lean"]["prompt"] and "kind" not in result["lean"]["prompt"]
    page.open(tmp_path)
    assert "has the tools get_order, refund" in page.text(".passage:has(.copy) .muted")
    page.click(".copy")
    assert eventually(lambda: page.text(".copy") == "Copied")
    box = page.run("return document.body.appendChild(document.createElement('textarea'))")
    box.send_keys(CONTROL, "v")
    assert box.get_property("value") == result["lean"]["prompt"]


@pytest.fixture(scope="module")
def ladder(tmp_path_factory):
    crm, out = CRM(), tmp_path_factory.mktemp("ladder")
    solutions = {crm.task(task).briefing.task: crm.solution(task).calls for task in crm.task_ids}
    evaluate_ladder("HarnessScaled-CRM-v0", NameMemoriser(solutions, TOOLS), out=out, limit=2)
    return out


def test_the_ladder_names_what_was_memorised_and_one_click_shows_it(page, ladder):
    page.open(ladder)
    assert "memorised tools' names" in page.text(".finding")
    assert "such as search_contacts" in page.text(".finding")
    page.click(".finding a")
    harness = page.pair[0][1]
    assert page.pair == [["unseen", harness, "0.0"], ["heldout", harness, "100.0"]]
    assert page.text("#viewer-difference") == "They differ in the run, unseen against heldout."
    assert "calls search_contacts (unknown tool, name from training)" in page.text(
        "#viewer-parting"
    )
    assert "plain names" not in page.text("#viewer")

    page.open(ladder)
    assert page.texts("#section-1 td a[href]")[:4] == ["100.0", "100.0", "0.0", "36"]
    page.click("#section-1 td a[href*='run=unseen']")
    assert (page.listed, set(page.texts("[data-heading='Its score']"))) == (
        "36 episodes",
        {"100.0"},
    )
    page.click("a[href='unseen/report.html']")
    assert page.text("article h3") == "The model went by names from its training"
    assert "chat template" not in page.text("main")


def test_a_draw_leads_to_episodes_with_it_and_without(page, tmp_path):
    records = [
        episode(task, BASE, score, seed=seed, draws={"tools.order": order})
        for task in "abc"
        for seed, (order, score) in enumerate([("given", 1.0), ("shuffled", 0.0)] * 5)
    ]
    page.open(Report(records).write(tmp_path))
    page.click("#section-1 a.interval")
    assert page.listed == "15 episodes"
    page.click(FIRST_ROW)
    assert [score for _, score in page.pair] == ["0.0", "100.0"]
    assert page.text("#viewer-difference") == "They differ in the seed, and so in tools.order."
    assert "Drawn: tools.order: shuffled." in page.text(".pane > p")
