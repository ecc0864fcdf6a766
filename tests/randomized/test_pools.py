"""What holds for every draw of the randomized and the unseen space."""

import re
import warnings

import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

from harness_gym.demo.scripted import Reader
from harness_gym.envs.alfworld import expert_plan
from harness_gym.envs.alfworld.family import ACT
from harness_gym.envs.clawgym import tools as clawgym
from harness_gym.envs.clawgym.starter import StarterTasks
from harness_gym.envs.core.wrappers import READ_NOTE
from harness_gym.envs.crm.book import TOOLS as CRM_TOOLS
from harness_gym.envs.dbbench.dataset import SQL
from harness_gym.envs.hotpotqa.dataset import READ, SEARCH
from harness_gym.envs.tau_retail.tools import TOOLS as TAU_TOOLS
from harness_space import ToolCall, ToolSpec, harness_set, load_space
from harness_space.draws import variants
from harness_space.tools.interface import ToolInterface
from support.playing import BASE, play
from support.small_tasks import QUESTION, write_lines
from support.tally import tally_env

DRAWN = ("randomized", "unseen")
BUNDLED = [clawgym.TOOLS, (ACT, READ_NOTE), CRM_TOOLS, TAU_TOOLS, (SQL,), (SEARCH, READ)]
UNSEEN_NAME = re.compile(r"[A-Z].*[_-]")
SEEDS = st.integers(0, 2**31 - 1)
LEVELS = st.tuples(*[st.integers(0, 2)] * 5)


def work(env, family, task):
    """The calls and the answer that solve a task."""
    if family == "ALFWorld":
        env.reset(options={"task": task})
        commands = expert_plan(env.unwrapped.family.unwrapped.start(task))
        return [ToolCall("act", {"command": command}) for command in commands], "Done."
    if family == "ClawGym":
        return StarterTasks().solution(task), "Done."
    solution = env.unwrapped.family.solution(task)
    return solution.calls, solution.answer


@pytest.mark.parametrize("kind", ["Randomized", "Unseen"])
@pytest.mark.parametrize(
    ("family", "draws"), [("ALFWorld", 40), ("CRM", 40), ("HotpotQA", 20), ("ClawGym", 2)]
)
def test_the_same_calls_get_the_same_score_and_every_prompt_is_valid(
    make, tmp_path, kind, family, draws
):
    sources = {
        "ALFWorld": "generated:12",
        "HotpotQA": write_lines(tmp_path / "q.jsonl", [QUESTION]),
    }
    tasks = {"tasks": sources[family]} if family in sources else {}
    fixed, drawn = (make(f"Harness{k}-{family}-v0", **tasks) for k in ("Scaled", kind))
    scores = set()

    @settings(max_examples=draws)
    @given(SEEDS, LEVELS, st.sampled_from(fixed.unwrapped.task_ids))
    def holds(seed, levels, task):
        calls, answer = work(fixed, family, task)
        # Some stop short, and some repeat their first call until the history is compacted.
        calls = [calls[0]] * (seed % 3 * 6 * (family != "ClawGym")) + list(calls)
        calls, answer = (calls[:-1], "No.") if seed % 4 == 1 else (calls, answer)
        harness = drawn.unwrapped.space.at(levels).name
        expected = play(fixed, calls, answer=answer, seed=seed, task=task, harness=BASE)
        got = play(drawn, calls, answer=answer, seed=seed, task=task, harness=harness)
        assert (got[1], got[0][-1][1]["turn"]) == (expected[1], expected[0][-1][1]["turn"])
        scores.add(got[1])

    holds()
    assert 1 in scores
    assert family == "ClawGym" or 0 in scores


@pytest.mark.parametrize("kind", ["Randomized", "Unseen"])
def test_check_env_passes_without_a_warning(make, kind):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(make(f"Harness{kind}-CRM-v0", render_mode="ansi").unwrapped)


def test_output_that_is_cut_can_be_read_whole():
    env, text, cut = tally_env(space="randomized"), "word " * 2900 + "end", 0
    for seed in range(20):
        env.reset(seed=seed, options={"harness": BASE})
        if (
            text
            not in env.step(env.action_for("say_back", text=text))[0]["messages"][-1]["content"]
        ):
            shown = env.step(env.action_for("read_note", name="output-1.txt"))[0]["messages"]
            assert "output-1.txt" in shown[-3]["content"]
            assert text in shown[-1]["content"]
            cut += 1
    assert 5 < cut < 20


# Few words in many spellings, so that names are forever about to collide.
WORDS = ["get", "fetch", "Get", "order", "ORDER", "id", "2", "think", "list_skills", "é", "x" * 40]
NAMES = st.builds(
    lambda words, separator: separator.join(words)[:64],
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=3),
    st.sampled_from(["_", "", "-", "__"]),
)
TEXTS = st.sampled_from(["", "Does a thing.", ACT.description])
SCHEMAS = st.builds(lambda text: {"type": "string", "description": text}, TEXTS)
ARGUMENTS = st.dictionaries(NAMES, SCHEMAS, max_size=4)
OWN_TOOLS = st.lists(
    st.builds(ToolSpec, NAMES, TEXTS, ARGUMENTS), max_size=6, unique_by=lambda spec: spec.name
).map(tuple)


@settings(max_examples=150)
@given(st.sampled_from(BUNDLED) | OWN_TOOLS, st.sampled_from(DRAWN), st.integers(0, 2), SEEDS)
def test_names_are_legal_never_collide_and_show_which_space_made_them(specs, space, level, seed):
    tools = ToolInterface(load_space(space).at([0, level, 0, 0, 0]).drawn(seed), specs, "")
    assert sum(tool.reply is None for tool in tools.shown.values()) == len(specs)
    for name, tool in tools.shown.items():
        assert re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name)
        assert bool(UNSEEN_NAME.match(name)) == (space == "unseen"), name
        arguments = list(tool.arguments.values())
        assert len(set(arguments)) == len(tool.spec.arguments)
        assert all(re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", each) for each in arguments)
        assert all(each[0].isupper() == (space == "unseen") for each in arguments)
    for spec in specs:
        call = ToolCall(
            spec.name,
            {n: n for n, s in spec.arguments.items() if s["type"] == "string" and "enum" not in s},
        )
        name, arguments = tools.encode(call.tool, call.arguments)
        assert tools.shown[name].spec is spec
        assert len(arguments) == len(call.arguments)


@pytest.mark.parametrize("salt", ["", "fresh"])
def test_no_name_of_the_paper_s_looks_unseen(salt):
    for harness in harness_set("cover"):
        for specs in BUNDLED:
            assert not any(map(UNSEEN_NAME.match, ToolInterface(harness, specs, salt).shown))


def texts_in(value, key=""):
    if isinstance(value, dict):
        return {text for key, item in value.items() for text in texts_in(item, key)}
    if isinstance(value, list):
        return {text for item in value for text in texts_in(item, key)}
    return {value} if isinstance(value, str) and key not in NO_WORDING else set()


NO_WORDING = {"of", "type", "naming", "argument_naming", "case", "argument_case", "order"}
NO_WORDING |= {"argument_order", "rule_order"}


def pool_of(name):
    space = load_space(name)
    layers = [r.settings for component in space.components for r in component.realizations]
    return texts_in([variants(layer) for layer in layers]), texts_in(space.defaults)


def phrases(texts):
    plain = (re.sub(r"\{\{.*?\}\}|\{%.*?%\}", " ", text, flags=re.DOTALL) for text in texts)
    runs = (re.findall("[a-z']+", text.lower()) for text in plain)
    return {" ".join(words[at : at + 4]) for words in runs for at in range(len(words) - 3)}


@pytest.mark.parametrize("other", ["paper", "randomized"])
def test_the_unseen_pool_shares_no_text_and_no_phrase_with_training_s(other):
    (wording, words), (other_wording, other_words) = pool_of("unseen"), pool_of(other)
    assert len(wording) > 100
    assert wording & other_wording == words & other_words == set()
    assert phrases(wording) & phrases(other_wording | other_words) == set()


def test_the_unseen_space_works_as_the_paper_s_does():
    def mechanics(harness):
        own = harness.settings
        context = own.context.model_dump(exclude={"request", "handover"})
        cues = bool(own.workflow.plan), own.workflow.verify_every, own.workflow.role
        return harness.name, len(own.tools.distractors), own.observation.limit, context, cues

    pairs = zip(harness_set("heldout"), harness_set("heldout", "unseen"), strict=True)
    for seed, (papers, unseen) in enumerate(pairs):
        assert mechanics(papers) == mechanics(unseen.drawn(seed))


@pytest.mark.parametrize("space", DRAWN)
def test_each_rewording_is_of_a_bundled_description_and_is_still_nearest_to_it(space):
    specs = [*(s for tools in BUNDLED for s in tools), clawgym.LIVE_SEARCH, clawgym.LIVE_FETCH]
    real = {s.description for s in specs} | {
        schema["description"] for s in specs for schema in s.arguments.values()
    }
    assert load_space(space).base.settings.tools.vocabulary.by_description.keys() <= real
    for seed in range(15):
        harness = load_space(space).at([0, seed % 3, 0, 0, 0]).drawn(seed)
        for tools in (clawgym.TOOLS, CRM_TOOLS):
            shown, reader = ToolInterface(harness, tools, ""), Reader({}, tools)
            for spec in tools:
                call = ToolCall(spec.name, {name: name for name in spec.arguments})
                assert reader.named(call, shown.schemas()) == shown.encode(
                    spec.name, call.arguments
                )


def test_a_tool_that_only_shares_a_bundled_name_is_not_described_as_that_one():
    flights = ToolSpec("search", "Find flights.", {"query": {"description": "Two airports."}})
    for seed in range(20):
        tools = ToolInterface(load_space("randomized").base.drawn(seed), (flights,), "")
        shown = next(t for t in tools.described() if t["name"] == tools.names["search"])
        assert shown["name"].lower() in ("search", "find", "query")
        assert "Find flights." in shown["description"]
