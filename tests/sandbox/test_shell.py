"""Conformance: the shell does what a person at a terminal would expect."""

import sys
import venv

import pytest

from harness_gym.envs.sandbox import WORKSPACE
from harness_gym.envs.sandbox.interpreter import Interpreter
from support.sandboxes import local_only


def test_folder_variables_and_jobs_persist(box):
    box.shell.run("mkdir sub; cd sub; export COLOUR=teal; greet() { echo hi; }; sleep 40 &")
    assert box.shell.run("pwd; greet; jobs -p | wc -l").output == f"{WORKSPACE}/sub\nhi\n1\n"
    code = "import os; print(os.environ['COLOUR'], os.path.basename(os.getcwd()), '$HOME \\'')"
    assert box.shell.run_python(code).output == "teal sub $HOME '\n"


def test_output_and_errors_come_in_order_with_the_exit_code(box):
    result = box.shell.run("echo one; echo two >&2; printf three; (exit 7)")
    assert (result.output, result.exit_code) == ("one\ntwo\nthree\n[exit code 7]", 7)


@pytest.mark.parametrize(
    "command",
    [
        "echo 'unclosed",
        "echo $(unclosed",
        "cat <<END\nno end",
        "if true; then",
        "echo trailing \\",
        "cat",
        "read line",
        "break; continue; return",
        "exec 3>&- 4</dev/null 97>&-",
        "IFS=x; PATH=; export LC_ALL=C",
        "echo() { :; }; read() { :; }; eval() { :; }",
        "printf '\\xff\\x00\\xfe'",
        "echo é \x00",
        "--help",
        "",
    ],
)
def test_an_awkward_command_leaves_the_same_shell_working(box, command):
    box.shell.run("kept=yes")
    box.shell.run(command).output.encode()
    assert box.shell.run('printf "é %s" "$kept"').output == "é yes"


@pytest.mark.parametrize(
    "command",
    ["exit 3", "kill -9 $$", "exec true", "cd ..; rm -r workspace; exit"],
)
def test_a_dead_shell_is_replaced(box, command):
    assert "A new shell takes over" in box.shell.run(command).output
    assert box.shell.run("pwd").output == f"{WORKSPACE}\n"


def test_strict_mode_ends_the_command_and_spares_the_shell(box):
    box.shell.run("set -euo pipefail; mkdir out; cd out; kept=yes")
    assert box.shell.run("grep absent /dev/null").output == "[exit code 1]"
    assert box.shell.run("echo $PWD $kept $unset").output == f"{WORKSPACE}/out yes\n"
    box.shell.run("fail() { (exit 3); echo inside; }; echo 'fail; echo sourced' > script")
    for failing in ("(exit 3)", "fail", ". ./script", "for n in 1 2; do fail; done"):
        result = box.shell.run(f"set -e; false || true; echo before\n{failing}\necho after")
        assert (result.output, result.exit_code) == ("before\n[exit code 3]", 3), failing
    assert box.shell.run("fail; echo $kept").output == "inside\nyes\n"


@pytest.mark.parametrize(
    "failing",
    [
        "set -euo pipefail; false",
        "set -u; echo $NOPE",
        "set -eu; show() { echo $1; }; show >/dev/null",
        "echo ${NOPE:?}",
    ],
)
def test_an_unset_variable_ends_the_command_and_spares_the_shell(box, failing):
    box.shell.run("mkdir out; cd out; kept=(a 'b c'); export MORE=d; greet() { echo hi; }")
    box.shell.run("sleep 40 & job=$!")
    for _ in range(2):
        result = box.shell.run(f"{failing}; echo after")
        assert result.exit_code == 1
        assert "after" not in result.output
        assert "new shell" not in result.output
        look = "kill -0 $job; greet; echo $PWD ${kept[1]} $NOPE; printenv MORE; ls /dev/fd/9? 2>&-"
        assert box.shell.run(f"{look}; :").output == f"hi\n{WORKSPACE}/out b c\nd\n"
    assert "A new shell takes over" in box.shell.run("set -u; exit 2").output


@pytest.mark.parametrize("stream", ["", "2"])
def test_output_that_is_piped_on_comes_with_its_own_call(box, stream):
    box.shell.run(f'exec {stream}> >(while read l; do sleep 0.05; echo "$l" | tee -a log; done)')
    for word in ("one", "two"):
        assert box.shell.run(f"echo {word} >&{stream or 1}").output == f"{word}\n"
    assert box.files.read("log", 100) == "one\ntwo\n"


def test_git_has_an_identity_that_the_policy_can_change(box):
    commit = "git commit -q --allow-empty -m x; git log -1 --format=%an"
    script = f"git init -q -b main; {commit}; git config user.name Mine; {commit}"
    assert box.shell.run(script).output == "Agent\nMine\n"


def test_another_user_s_files_can_be_unpacked(box):
    script = "touch a; tar cf t.tar --owner=1000 --group=1000 a; rm a; tar xf t.tar && ls a"
    assert box.shell.run(script).output == "a\n"


def test_programs_that_look_in_etc_work(box):
    code = "import mimetypes; print(mimetypes.guess_type('a.json')[0])"
    assert box.shell.run_python(code).output == "application/json\n"
    # What pip reads to name the system, and its settings.
    script = (
        "python3 -m venv --without-pip env && python3 -m pip config list >/dev/null && python3 -c "
        "'from pip._internal.network.session import user_agent; user_agent()'"
    )
    assert box.shell.run(script).output == ""


def test_a_large_command_runs_whole(box):
    text = "é'\"$x\\\n" * 100_000
    box.shell.run(f"cat > big <<'END'\n{text}END")
    assert box.files.read("big", 10**7) == text


def test_everyday_programs_work(box):
    script = f"""set -e
        echo hi > {WORKSPACE}/a; chmod 751 a; touch -d '2020-02-03 04:05' a; cp -p a b
        tar czf t.tgz b; rm b; tar xzf t.tgz; stat -c '%a %y' b
        python -c 'import shutil; shutil.copy2("a", "c")'; stat -c '%a %y' c
        timeout 0.05 sleep 40 || echo $?; cat <(echo piped); mktemp >/dev/null
        echo 'def test_it(): assert 1' > test_a.py; pytest -q -p no:hypothesispytest >/dev/null
        python3 -c 'import asyncio, yaml, cryptography; asyncio.run(asyncio.sleep(0))'"""
    stamp = "751 2020-02-03 04:05:00.000000000 +0000\n"
    assert box.shell.run(script).output == f"{stamp}{stamp}124\npiped\n"


@local_only
def test_another_interpreter_can_be_chosen(open_box, tmp_path):
    venv.create(tmp_path / "my env", symlinks=True)
    (tmp_path / "my env/bin/python3").unlink()
    (tmp_path / "my env/notes.txt").write_text("a project made its venv in place")
    box = open_box(python=str(tmp_path / "my env/bin/python"))
    assert box.shell.run_python("import sys; print(sys.prefix)").output == f"{tmp_path}/my env\n"
    assert box.shell.run(f"cat '{tmp_path}/my env/notes.txt'").exit_code
    box.shell.run("mv $TMPDIR/* .; chmod 0 $TMPDIR; rm -r ../bin; exit")
    assert box.shell.run("python3 -c 'print(42)'").output == "42\n"


def test_missing_commands_get_shims(tmp_path):
    (tmp_path / "python3").symlink_to(sys.executable)
    assert set(Interpreter(str(tmp_path / "python3"), (), ()).shims) == {"python", "pytest"}


def test_the_file_tool_and_the_shell_share_files_and_links(box):
    box.files.write("deep/er/note.txt", f"see {WORKSPACE}/x")
    box.shell.run(f"ln -s {WORKSPACE}/deep absolute; ln -s deep/er/../er relative; mkfifo pipe")
    assert box.shell.run("cat deep/er/note.txt").output == f"see {WORKSPACE}/x"
    for path in ("absolute/er/note.txt", "relative/note.txt", f"{WORKSPACE}/deep/er/note.txt"):
        assert box.files.read(path, 100) == f"see {WORKSPACE}/x"
    box.shell.run("ln -s loop loop; touch locked; chmod 0 locked")
    for path, cause in [("pipe", "regular"), ("loop", "levels"), ("locked", "denied")]:
        with pytest.raises(OSError, match=cause):
            box.files.read(path, 100)
