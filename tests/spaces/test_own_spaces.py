"""Users' own files: what they may do, and how mistakes in them are reported."""

import copy
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from operator import attrgetter
from pathlib import Path

import pytest
from typer.testing import CliRunner

from harness_gym.cli.app import app
from harness_space import UsageError, harness_set, load_space
from harness_space.config.loading import space_file
from harness_space.template_sandbox import ENVIRONMENT
from harness_space.templates import TemplateFailure, render
from support.tally import tally_env

SAMPLE = Path(__file__).parents[1] / "samples" / "space-v1.yaml"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 30))


@pytest.fixture
def written(tmp_path):
    def write(content, name="my space é.yaml"):
        file = tmp_path / name
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    return write


def with_o3(settings):
    return f"extends: paper\ncomponents:\n  O:\n    O3:\n      {settings}\n"


def template(source):
    return with_o3(f'observation: {{template: "{source}"}}')


def test_the_stored_sample_opens_with_the_fingerprint_it_always_had():
    space = load_space(SAMPLE)
    assert [harness.name for harness in space.all()] == ["S0O0", "S0O1", "S1O0", "S1O1"]
    assert space.fingerprint == "23083e29da80a877"


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: f"\n\n---\n{text}\n\n".encode(),
    ],
)
def test_how_a_file_was_saved_changes_nothing(written, save):
    file = written(save(space_file("paper").read_text()))
    assert load_space(file).fingerprint == load_space("paper").fingerprint


def test_the_fingerprint_follows_wording_but_not_titles(written):
    def fingerprint(change):
        return load_space(
            written(f"extends: paper\ncomponents: {{W: {{W1: {change}}}}}")
        ).fingerprint

    assert fingerprint("{title: other}") == load_space().fingerprint
    assert fingerprint("{workflow: {plan: Plan.}}") != load_space().fingerprint


def test_inherited_sets_stay_only_while_the_realizations_do(written):
    assert "heldout" in load_space(written("extends: paper\ndefaults: {prompt: {rules: [A]}}")).sets
    assert load_space(written("extends: paper\ncomponents: {W: null}")).sets == {}


def test_a_file_extends_another_beside_it(written):
    written(template("<{{ output }}>"), "team.yaml")
    space = load_space(written("extends: team.yaml\ncomponents: {C: null, O: {O0: null}}"))
    assert (space.levels, space.base.name) == ((3, 3, 3, 3), "S0T0O1W0")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "a space is a mapping"),
        ("format: 2\nnew: 1", "line 1: format: this version of harness-gym reads format 1"),
        ("extend: paper", "line 1: extend: there is no such key. Did you mean 'extends'"),
        ("extends: papre", "line 1: extends: there is no harness space 'papre'.*'paper'"),
        ("extends: my space é.yaml", "extends: .* leads back to this file"),
        ("a: 1\n\tb: 2", "line 2: not valid YAML.*indented with a tab"),
        ("a:\u00a01\nb: 2", "Line 1 has a no-break space"),
        (b"extends: caf\xe9\n", "not UTF-8"),
        ("extends: paper\nextends: paper", "line 2: extends: this key is given twice"),
        ("extends: !!python/name:os.system", "extends: the tag .* is not allowed"),
        ("a: " + "[" * 3000, "nested more than 40 deep"),
        ("a: &a [*a]", "nested more than 40 deep"),
        (BOMB, "too large once its aliases are written out"),
        (b"#" * 2**21, "at most 1048576 bytes"),
        ("components: {S: {S0: {}}}", "defaults.prompt: it is missing"),
        ("extends: paper\ncomponents: [S]", "line 2: components: it must be a mapping"),
        ("extends: paper\ncomponents: {T: {T7: null}}", "components.T.T7: .* none to drop"),
        ("extends: paper\ncomponents: {T: {mine: {}}}", "components.T.mine: .* named T0, T1"),
        ("extends: paper\ncomponents: {l: {l0: {}}}", "components.l: a component's key"),
        ("extends: paper\ncomponents: {L: {title: x}}", "components.L: a component has 1 to"),
        ("extends: paper\nsets: {mine: [S0]}", r"line 2: sets.mine\[0\]: .* no harness 'S0'"),
        (with_o3("observaton: {limit: 5}"), "line 5: components.O.O3.observaton: .*'observation'"),
        (with_o3("observation: {limt: 5}"), "O3.observation.limt: there is no such key.*'limit'"),
        (with_o3("observation: {limit: yes}"), "O3.observation.limit: it must be a whole number"),
        (with_o3("observation: {spill: true}"), "O3.observation: spill needs a limit"),
        (with_o3("observation: {template: {{ output }} }"), "begins with {{ in quotes"),
        (with_o3("prompt: {system: Hi.}"), "O3.prompt.system: S0 sets this too.*prompt.sections"),
        (with_o3("context: {rebuild: x}"), "O3.context: a prompt that is rebuilt every turn"),
        (with_o3("tools: {facades: [{name: a b}]}"), r"O3.tools.facades\[0\].name: a name is"),
        (template("{{ outptu }}"), "line 5: components.O.O3.observation.template: .*'output'"),
        (template("{% if exit_code == 9 %}{{ rare }}{% endif %}"), "no value called 'rare'"),
        (template("{{ output"), "O3.observation.template: the template fails: unexpected end"),
        (template("{{ output | nope }}"), "No filter named 'nope'"),
        (template("{{ output.__class__.__mro__ }}"), "'__class__' of 'str' object is unsafe"),
        (template("{% include 'other.txt' %}"), "the template fails"),
        (template("{{ 'x' * 10 ** 8 }}"), "at most 1000000 characters"),
        (template("{{ 9 ** 99999 }}"), "the power is too large"),
    ],
    ids=lambda value: ascii(value[-30:]),
)
def test_a_mistake_is_reported_with_its_file_key_and_cause(written, content, expected):
    file = written(content)
    with pytest.raises(UsageError, match=expected) as caught:
        load_space(file)
    assert str(caught.value).startswith(str(file))
    assert "\n" not in str(caught.value)


def test_a_mistake_in_an_extended_file_names_that_file(written):
    team = written(template("{{ outptu }}"), "team.yaml")
    with pytest.raises(UsageError) as caught:
        load_space(written("extends: team.yaml\ncomponents: {O: {O3: {title: mine}}}"))
    assert str(caught.value).startswith(f"{team}, line 5")


def test_a_template_that_fails_on_some_output_gives_0_and_a_warning(written):
    env = tally_env(space=written(template("{{ 1 / (output | length - 2) }}")))
    env.reset(options={"harness": "S0T0O3C0W0"})
    with pytest.warns(UserWarning, match="TemplateFailure"):
        assert env.step(env.action_for("say_back", text="hi"))[1:4] == (0, True, False)
    assert "division by zero" in env.episode.score.detail


def test_a_prompt_that_names_a_tool_of_another_family_is_refused_at_reset(written):
    file = written("extends: paper\ndefaults: {prompt: {sections: {a: '{{ names.act }}'}}}")
    with pytest.raises(UsageError, match=r"a template of S.* fails on t\d: .*'act'"):
        tally_env(space=file).reset()


def test_check_renders_translations_with_clawgyms_arguments(written):
    change = "{execute_python: [{tool: bash, arguments: {command: '{{ cdoe }}'}}]}"
    file = written(
        f"extends: realistic\ncomponents:\n T:\n  T0:\n   tools:\n    translations: {change}"
    )
    output = CliRunner().invoke(app, ["check", str(file)]).output
    assert "tools.translations.execute_python[0]: the template fails: 'cdoe'" in output


def test_a_space_reaches_another_process_without_its_file_and_comes_back_itself(written):
    file = written(template("<{{ output }}>"))
    harness = load_space(file).harness("S0T0O3C0W0")
    file.unlink()
    assert pickle.loads(pickle.dumps(harness)) is copy.deepcopy(harness) is harness
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        wording = pool.submit(attrgetter("settings.observation.template"), harness)
        assert wording.result() == "<{{ output }}>"
        assert pool.submit(harness_set, "train", harness.space).result() == harness_set(
            "train", harness.space
        )


@pytest.mark.parametrize("space", ["paper", "realistic", "realistic-text", "agent"])
def test_check_finds_nothing_wrong_with_a_bundled_space(space):
    result = CliRunner().invoke(app, ["check", space])
    assert result.exit_code == 0 and "warning" not in result.output
    assert result.output.endswith(f"{space}: no mistakes found\n")


def test_check_shows_conversations_and_warns_of_what_is_seldom_meant(written):
    facade = "{name: sh, description: d, calls: execute_bsah}"
    file = written(
        template("hidden") + f"  T:\n    T3: {{tools: {{facades: [{facade}]}}}}\n    T4: {{}}"
    )
    output = CliRunner().invoke(app, ["check", str(file), "--show"]).output
    assert "===== O3, in S0T0O3C0W0 =====" in output and "[tool]\nhidden" in output
    assert "warning: O3: observation.template does not show {{ output }}" in output
    assert "warning: T3: its facades do not apply to ClawGym: sh calls execute_bsah" in output
    assert "warning: T4: it sets just what T0 does" in output


def test_check_reports_a_mistake_in_one_line_and_exits_with_2(written):
    file = written(template("{{ outptu }}"))
    command = [sys.executable, "-m", "harness_gym", "check", str(file)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == (
        f"error: {file}, line 5: components.O.O3.observation.template: the template is given no "
        "value called 'outptu'. Did you mean 'output'?\n"
    )


@pytest.mark.parametrize(
    "source",
    [
        "",
        '{"out": {{ a }}, "{b}": "{{ b }}"} }} %s\n',
        "  {{- a -}}  \r\n{# note #}\n{% raw %}{{ a }}{% endraw %}{{ a }}\n\n",
        "{{ a }}{{ true }}{{ b | upper }}",
    ],
)
@pytest.mark.parametrize("value", [None, 1.0, ["x"], "{0} {{ b }}"])
def test_a_plain_template_gives_what_jinja_gives(source, value):
    assert render(source, a=value, b="é") == ENVIRONMENT.from_string(source).render(a=value, b="é")


def test_a_plain_template_names_the_value_that_it_lacks():
    with pytest.raises(TemplateFailure, match="'b' is undefined"):
        render("{{ a }}{{ b }}", a=1)
