import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness_gym.envs.bpe.alfworld_rules import ALFWorldRules
from harness_gym.envs.bpe.belief import Belief
from harness_gym.envs.bpe.options import Options
from harness_gym.envs.bpe.retrieval import retrieve
from harness_gym.envs.bpe.scratchpad import Progress, Scratchpad
from support.workspace import HEAT, PLACE, seeded_bank


def statuses(progress):
    return [(subgoal.text, subgoal.status) for subgoal in progress.subgoals]


def test_commit_closes_what_was_open_and_adds_nothing_twice():
    progress = Progress()
    progress.report("the task", "blocked")
    for text in ("find mug, then heat it", "Find  MUG, then heat it", "", "put it"):
        progress.commit(text)
    progress.report("the task", "none")
    assert statuses(progress) == [
        ("the task", "blocked"),
        ("find mug, then heat it", "complete"),
        ("put it", "open"),
    ]


def test_the_first_finished_subgoal_goes_and_otherwise_the_oldest():
    progress = Progress()
    progress.report("task", "blocked")
    for number in range(8):
        progress.commit(str(number))
    assert [text for text, _ in statuses(progress)] == ["task", *"1234567"]
    stuck = Progress()
    for number in range(9):
        stuck.report(str(number), "blocked")
    assert [text for text, _ in statuses(stuck)] == [*"12345678"]


@settings(max_examples=40)
@given(st.lists(st.tuples(st.booleans(), st.text("abAB \n", max_size=4)), min_size=20, max_size=60))
def test_progress_keeps_its_limit_and_no_twins(moves):
    progress = Progress()
    for is_commit, text in moves:
        progress.commit(text) if is_commit else progress.report("objective", "partial")
        names = [" ".join(text.lower().split()) for text, _ in statuses(progress)]
        assert len(set(names)) == len(names) <= 8
        assert "" not in names


@settings(max_examples=20)
@given(st.randoms(use_true_random=True))
def test_belief_keeps_the_newest_48_edges_with_one_for_each_object(rng):
    belief, latest = Belief(), {}
    for _ in range(200):
        thing, place = f"mug {rng.randrange(70)}", f"shelf {rng.randrange(5)}"
        belief.flag(thing, ["heated"])
        belief.link(thing, "on", place)
        latest.pop(thing, None)
        latest[thing] = place
        assert [(e.subject, e.place) for e in belief.edges.values()] == [*latest.items()][-48:]
    assert len(belief.render().splitlines()) == 1 + 10 + 6


def test_track_finds_by_name_and_render_puts_the_focus_first():
    belief = Belief()
    belief.flag("desk 1", ["visited"])
    belief.link("mug 1", "on", "desk 1")
    for number in range(9):
        belief.link(f"pen {number}", "on", "shelf 1")
    assert belief.track("MUG") == "Seen so far:\n- mug 1 on desk 1 (step 0)"
    assert belief.track("egg") == "Nothing seen so far matches. Already visited: desk 1."
    assert "mug" not in belief.render()
    assert belief.render(["find the mug"]).splitlines()[2:4] == [
        "- mug 1 on desk 1 (step 0)",
        "- pen 8 on shelf 1 (step 0)",
    ]


@pytest.mark.parametrize(
    ("query", "ids", "priorities", "notes"),
    [
        ("where is the egg?", [], ["egg"], 1),
        ("fridge", [], ["egg"], 0),
        ("how to start", ["gen_001", "gen_002", f"{HEAT}_001", "err_001"], [], 0),
        ("any tip to free my hand", ["gen_002", "gen_001", "err_001"], [], 0),
        ("where to avoid egg", ["gen_001", "gen_002", "err_001"], ["egg"], 1),
        ("the", ["gen_001", "gen_002", f"{HEAT}_001", "err_001"], [], 1),
    ],
)
def test_retrieval_follows_the_querys_intent(query, ids, priorities, notes):
    recalled = retrieve(seeded_bank(), HEAT, query, 3)
    assert (recalled.ids(), list(recalled.priorities), len(recalled.notes)) == (
        ids,
        priorities,
        notes,
    )


def test_search_gives_the_thing_itself_first_and_four_places():
    bank = seeded_bank()
    bank.search_priorities = {"potato": ["a"], "teapot": ["b"], "pot": list("cdefg")}
    assert retrieve(bank, PLACE, "pot", 2).priorities == {"pot": list("cdef"), "potato": ["a"]}


def test_notes_are_labelled_bounded_and_not_repeated():
    workspace = Scratchpad(
        ALFWorldRules("Your task is to: heat some egg."), seeded_bank(), Options(50)
    )
    for text in ["", *map(str, range(60)), " 59 ", "x\n" * 5000]:
        workspace.note(text)
    assert workspace.notes[:-1] == [f"[{HEAT}] {number}" for number in range(11, 60)]
    assert len(workspace.notes[-1]) == len(f"[{HEAT}] ") + 500
