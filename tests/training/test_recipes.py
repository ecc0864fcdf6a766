import codecs
import runpy
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from harness_gym.cli.app import app
from harness_gym.training.plan import TrainingPlan, drop_impossible_validation
from harness_gym.training.recipe import bundled_recipes, load_recipe
from harness_space import UsageError, harness_set
from support.ladder import BonusHook
from support.tasks import PROJECT

SAMPLE = Path(__file__).parents[1] / "samples" / "recipe-v1.yaml"


@pytest.mark.parametrize(
    ("name", "shape"), [("trl-grpo", (16, 8)), ("verl-grpo", (16, 8)), ("verl-ppo", (128, 1))]
)
def test_bundled_recipes_have_the_papers_shape(name, shape):
    recipe = load_recipe(name)
    assert (recipe.tasks_per_step, recipe.rollouts) == shape
    assert (recipe.steps, recipe.tokens.response) == (300, 32768)
    assert recipe.model == "Qwen/Qwen3-4B-Instruct-2507"


@pytest.mark.parametrize(
    ("ablation", "harnesses", "k"),
    [
        ("max_turns=50", 18, 2),
        ("harnesses=base", 1, 1),
        ("harnesses=cover", 3, 2),
        ("harnesses=random", 18, 2),
        ("harnesses=all", 243, 2),
        ("k=1", 18, 1),
        ("k=4", 18, 4),
        ("pairing=random", 18, 2),
        ("pairing=repeat", 18, 2),
    ],
)
def test_each_ablation_is_one_argument_and_is_validated_on_held_out_harnesses(
    ablation, harnesses, k
):
    for name in ("trl-grpo", "trl-grpo-lora", "verl-grpo", "verl-ppo"):
        recipe = load_recipe(name, ["env.id=HarnessScaled-CRM-v0", f"env.arguments.{ablation}"])
        with recipe.env.make() as env, recipe.validation_env.make() as held_out:
            assert (len(env.unwrapped.harnesses), env.unwrapped.assigner.k) == (harnesses, k)
            assert held_out.unwrapped.harnesses == harness_set("heldout")


def test_validation_can_take_other_tasks_or_be_turned_off():
    assert load_recipe("trl-grpo-small").validation_env.arguments["tasks"] == "crm:test"
    assert load_recipe("trl-grpo", ["validation=null"]).validation_env is None


def test_only_limits_training_and_validation_on_the_same_tasks(tmp_path):
    (listed := tmp_path / "sound.txt").write_text("create-000\ndelete-001\n")
    command = ["train", "trl-grpo-small", "--only", str(listed), "--show"]
    (saved := tmp_path / "mine.yaml").write_text(CliRunner().invoke(app, command).output)

    def tasks(choice):
        with choice.make() as env:
            return list(env.unwrapped.task_ids)

    recipe, same = load_recipe(str(saved)), load_recipe(str(saved), ["validation.tasks=null"])
    assert tasks(recipe.env) == tasks(same.validation_env) == ["create-000", "delete-001"]
    assert len(tasks(recipe.validation_env)) == 80


@pytest.mark.parametrize(("name", "validations"), [("trl-grpo", 15), ("verl-ppo", 16)])
def test_a_recipe_counts_its_episodes(name, validations):
    assert load_recipe(name).most_episodes == 300 * 128 + validations * 128


def test_a_space_that_holds_nothing_out_trains_without_validation(tmp_path):
    space = tmp_path / "space.yaml"
    space.write_text("format: 1\nextends: paper\nsets: {heldout: [S0T0O0C0W0]}\n")
    recipe = load_recipe("trl-grpo-small", [f"env.arguments.space={space}"])
    with pytest.warns(UserWarning, match="not validated"):
        drop_impossible_validation(recipe)
    assert recipe.validation is None


@pytest.mark.parametrize(("found", "is_taken"), [("0.9.1+cu130", True), ("0.10.0", False)])
def test_another_release_of_verl_is_refused(found, is_taken, monkeypatch):
    monkeypatch.setattr("importlib.metadata.version", lambda _: found)
    start = partial(runpy.run_path, PROJECT / "harness_gym/training/verl/__init__.py")
    if is_taken:
        assert start()["__all__"] == []
    else:
        with pytest.raises(UsageError, match=r"0\.10\.0 is installed.*verl\[vllm,fsdp\]==0\.9\.1"):
            start()


@pytest.mark.parametrize("name", bundled_recipes())
def test_a_shown_recipe_can_be_saved_and_used(name, tmp_path):
    flags = ["--steps", "7", "--seed", "3", "--tasks", "mes tâches", "--show"]
    shown = CliRunner().invoke(app, ["train", name, "rollouts=5", *flags])
    (tmp_path / "mine.yaml").write_text(shown.output, encoding="utf-8")
    expected = load_recipe(
        name, ["steps=7", "seed=3", "rollouts=5", "env.arguments.tasks=mes tâches"]
    )
    assert load_recipe(str(tmp_path / "mine.yaml")) == expected


@pytest.mark.parametrize(
    ("mark", "encoding"), [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (b"", "utf-16")]
)
def test_the_stored_sample_opens_as_windows_saves_it(tmp_path, mark, encoding):
    path = tmp_path / "my recipe.yaml"
    path.write_bytes(mark + SAMPLE.read_text().replace("\n", "\r\n").encode(encoding))
    recipe = load_recipe(str(path))
    assert (recipe.settings, recipe.tokens.window) == ({"learning_rate": 0.000002}, 3072)
    assert isinstance(recipe.make_hook(), BonusHook)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("steps", "key=value"),
        ("steps=0", "trl-grpo: steps: "),
        ("steps=yes", "trl-grpo: steps: "),
        ("stepz=3", "trl-grpo: stepz: "),
        ("format=2", "trl-grpo: format: "),
        ("settings.a=[", "the value of settings.a"),
        ("settings=&loop {a: *loop}", "not plain YAML"),
        ("settings=" + "[" * 2000, "the value of settings"),
        ("hook.factory=nowhere:Hook", "cannot be built"),
        ("hook.factory=builtins:dict", "must return a TrainingHook"),
    ],
    ids=lambda text: text[:24],
)
def test_mistakes_are_named(override, message):
    with pytest.raises(UsageError, match=message):
        load_recipe("trl-grpo", [override]).make_hook()


def test_a_mistake_in_a_file_is_given_its_line(tmp_path):
    (tmp_path / "r.yaml").write_text(SAMPLE.read_text().replace("reply: 64", "reply: '64'"))
    with pytest.raises(UsageError, match=r"r\.yaml, line 12: tokens\.reply: .*integer"):
        load_recipe(str(tmp_path / "r.yaml"))


def test_a_hooks_files_follow_the_output_folder():
    hook = "hook={factory: 'support.ladder:MistakenHook', arguments: {bank: '{out}/bank.json'}}"
    assert load_recipe("trl-grpo", [hook, "out=runs/a"]).make_hook().bank == "runs/a/bank.json"


def test_an_unknown_recipe_gets_a_suggestion():
    with pytest.raises(UsageError, match="Did you mean 'verl-ppo'"):
        load_recipe("verl_ppo")


PIECES = [*"a1:[]{},\n -?'\0", "&x ", "*x", "<<: ", "!!int ", "!!bool ", "!!set ", "1e3", "="]


@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_any_value_is_read_or_refused(pieces):
    try:
        recipe = load_recipe(str(SAMPLE), ["settings.x=" + "".join(pieces)])
    except UsageError as error:
        assert "settings.x" in str(error)
    else:
        assert "x:" in recipe.to_yaml()


@pytest.mark.parametrize("trainer", ["trl", "verl"])
def test_a_missing_trainer_names_its_install_command(trainer):
    if find_spec(trainer):
        pytest.skip(f"{trainer} is installed")
    error = CliRunner().invoke(app, ["train", f"{trainer}-grpo"]).exception
    assert isinstance(error, UsageError)
    assert "pip install" in str(error)


@pytest.mark.parametrize(
    ("words", "template"),
    [
        ([], "chatml"),
        (["--model", "HuggingFaceTB/SmolLM2-135M-Instruct"], "chatml"),
        (["--model", "ibm-granite/granite-4.0-350m"], "null"),
        (["model=ibm-granite/granite-4.0-350m"], "null"),
        (["chat_template=mine.jinja", "--model", "another"], "mine.jinja"),
        (["model=another", "--chat-template", "chatml"], "chatml"),
    ],
)
def test_a_recipes_template_goes_with_its_model(words, template):
    shown = CliRunner().invoke(app, ["train", "trl-grpo-small", "--show", *words]).output
    assert f"chat_template: {template}\n" in shown


@pytest.mark.filterwarnings("ignore:.*not downloaded")
@pytest.mark.parametrize(("family", "source"), [("ClawGym", "starter"), ("ALFWorld", "generated")])
def test_generated_tasks_are_trained_on_only_if_they_are_named(family, source, monkeypatch):
    for name in ("CLAWGYM_DATA", "ALFWORLD_DATA"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("harness_gym.training.plan.load_tokenizer", lambda _: None)
    monkeypatch.setattr("harness_gym.training.plan.sends_tools", lambda _: False)
    small = [f"env.id=HarnessScaled-{family}-v0", "steps=1", "tasks_per_step=1", "validation=null"]
    with pytest.raises(UsageError, match=f"data get {family.lower()}.*--tasks {source}"):
        TrainingPlan.of(load_recipe("trl-grpo", small))
    assert TrainingPlan.of(load_recipe("trl-grpo", [*small, f"env.arguments.tasks={source}"])).rows


def test_verls_error_gives_the_manuals_steps_with_torch_before_flash_attn(monkeypatch):
    monkeypatch.setattr("importlib.metadata.version", lambda _: "0.1")
    with pytest.raises(UsageError) as error:
        runpy.run_path(PROJECT / "harness_gym/training/verl/__init__.py")
    steps = str(error.value).split("`")[1::2]
    assert "fsdp" not in steps[0]
    assert "--no-build-isolation flash-attn" in steps[1]
    assert "\n".join(steps) in (PROJECT / "docs/training.md").read_text(encoding="utf-8")
