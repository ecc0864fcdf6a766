import json
import tomllib

import pytest

from harness_gym.blackbox import Agent, load_adapter
from harness_space import UsageError
from support.tasks import PROJECT

SAMPLE = PROJECT / "tests/samples/adapter-v1.yaml"


@pytest.mark.parametrize(
    "name", ["mini-swe-agent", "opencode", "openclaw", "claude-code", "codex", "pi"]
)
def test_bundled_adapters_fill_in_and_can_be_pinned(name):
    adapter = load_adapter(name)
    assert adapter.version in adapter.install_hint
    filled = adapter.filled("task", 1000)
    for text in (*filled["files"].values(), *filled["environment"].values()):
        assert not text.startswith("{") or json.loads(text)
    assert all(tomllib.loads(t) for path, t in filled["files"].items() if path.endswith(".toml"))
    assert load_adapter(f"{name}@9.9").version == "9.9"


def test_the_stored_sample_opens_however_it_was_saved(tmp_path):
    adapter = load_adapter(SAMPLE)
    assert (adapter.version, adapter.task_on_stdin, adapter.native_tools) == ("1.10", True, False)
    assert adapter.filled("", 7)["environment"] == {"WINDOW": "7", "QUIET": "true"}
    (tmp_path / "é @.yaml").write_text(SAMPLE.read_text(), "utf-8-sig", newline="\r\n")
    assert load_adapter(tmp_path / "é @.yaml") == adapter


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("format: 1", "format: 2", "format"),
        ("program:", "programme:", "program"),
        ("[run]", "[run", "line 6: not valid YAML"),
        ("files:", "environment:", "line 11: environment"),
        ("context_tokens", "window", "'window' is undefined"),
        ("task_on_stdin: true", "", "never passes the task on"),
        (".config/", "../", "inside the home folder"),
    ],
)
def test_a_faulty_adapter_is_named_with_its_fault(tmp_path, old, new, complaint):
    (tmp_path / "a.yaml").write_text(SAMPLE.read_text().replace(old, new))
    with pytest.raises(UsageError, match=f"a.yaml.*{complaint}"):
        load_adapter(tmp_path / "a.yaml")


def test_a_missing_agent_or_program_comes_with_its_fix(tmp_path):
    with pytest.raises(UsageError, match="Did you mean 'opencode'"):
        Agent("open-code")
    with pytest.raises(UsageError, match=r"npm install --global opencode-ai@1.19.5"):
        Agent("opencode", tmp_path / "absent")


def test_only_a_programs_own_install_becomes_readable(tmp_path):
    script = tmp_path / "project/node_modules/agent/cli.js"
    node = tmp_path / "node/bin/node"
    for path, text in ((script, "#!/usr/bin/env -S node --flag\n"), (node, "")):
        path.parent.mkdir(parents=True)
        path.write_text(text)
        path.chmod(0o755)
    node.with_name("agent").symlink_to(script)
    install = Agent("openclaw", node.with_name("agent")).install
    assert install.command == [str(node), "--flag", str(script)]
    assert install.readable == [str(script.parents[1]), str(node), str(tmp_path / "node/lib")]
