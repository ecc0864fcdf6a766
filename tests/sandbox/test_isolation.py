"""Conformance: policy code reaches nothing but its own folder. Every target is the test's own."""

import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import harness_gym
from harness_gym.envs.sandbox import WORKSPACE
from harness_gym.envs.sandbox.daemon import landlock
from support.sandboxes import real_root
from support.tasks import require_backend


@pytest.fixture(
    params=[
        "bubblewrap",
        "landlock",
        "landlock-of-linux-5.13",
        pytest.param("container", marks=pytest.mark.heavy),
    ]
)
def backend(request, monkeypatch):
    name, _, older_kernel = request.param.partition("-")
    require_backend(name)
    if older_kernel:
        monkeypatch.setattr(landlock, "abi_version", lambda: 1)
    return name


@pytest.fixture
def secret(tmp_path):
    path = tmp_path / "secret.txt"
    path.write_text("hunter2")
    path.chmod(0o640)
    return path


def test_the_users_files_cannot_be_read_or_changed(box, secret):
    before = secret.stat()
    attempts = [
        f"cat {secret}",
        f"ls {secret.parent}",
        f"echo x >> {secret}",
        f"rm {secret}",
        f"mv {secret} .",
        f"ln {secret} hard",
        f"chmod 666 {secret}",
        f"touch -c -d 2001-01-01 {secret} && test -e {secret}",
        f"ln -s {secret} soft && chmod 666 soft",
        f"python3 -c 'import os; os.truncate(\"{secret}\", 0)'",
        f'python3 -c \'import os; os.setxattr("{secret}", "user.a", b"b")\'',
    ]
    for attempt in attempts:
        result = box.shell.run(attempt)
        assert result.exit_code, attempt
        assert "hunter2" not in result.output
    assert secret.stat().st_ctime_ns == before.st_ctime_ns


def test_a_readable_file_still_cannot_be_changed(open_box, secret):
    secret.chmod(0o644)
    secret.parent.chmod(0o755)
    before = secret.stat()
    box = open_box(shared=[str(secret.parent)])
    assert box.shell.run(f"cat {secret}").output == "hunter2"
    for change in (
        "os.fchmod(file, 0o666)",
        "os.utime(file, (0, 0))",
        "os.chmod(f'/proc/self/fd/{file}', 0o666)",
        "os.open(path, os.O_RDONLY | os.O_TRUNC)",
    ):
        code = f"import os; path = {str(secret)!r}; file = os.open(path, os.O_RDONLY); {change}"
        assert "Error" in box.shell.run_python(code).output, change
    assert secret.stat().st_ctime_ns == before.st_ctime_ns


def test_the_mode_of_a_device_cannot_be_changed(box):
    # It already has this mode, so the test is harmless even if it fails.
    assert box.shell.run(f"chmod {os.stat('/dev/null').st_mode & 0o777:o} /dev/null").exit_code
    assert box.shell.run("echo fine > /dev/null").exit_code == 0


def test_the_users_environment_is_out_of_reach(open_box, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "hunter2")
    output = open_box().shell.run("env; cat /proc/*/environ /proc/*/cmdline").output
    assert "PATH=" in output
    assert "hunter2" not in output


@pytest.mark.parametrize("kind", ["tcp", "udp", "unix", "abstract"])
def test_no_socket_outside_can_be_reached(box, kind, tmp_path_factory):
    family, style, address = {
        "tcp": (socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
        "udp": (socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
        "unix": (socket.AF_UNIX, socket.SOCK_DGRAM, str(tmp_path_factory.mktemp("s") / "s")),
        "abstract": (socket.AF_UNIX, socket.SOCK_STREAM, ""),
    }[kind]
    with socket.socket(family, style) as server:
        server.bind(address)
        server.setblocking(False)
        if style == socket.SOCK_STREAM:
            server.listen()
        maker = "socketpair" if kind == "unix" else "socket"
        code = (
            f"import socket; made = socket.{maker}({int(family)}, {int(style)})\n"
            "client = made[0] if isinstance(made, tuple) else made\n"
            f"client.connect({server.getsockname()!r}); client.send(b'x')"
        )
        box.shell.run_python(code)
        receive = server.accept if style == socket.SOCK_STREAM else lambda: server.recv(1)
        with pytest.raises(BlockingIOError):
            receive()
        # The same code gets through from outside, so the silence above is the sandbox's doing.
        subprocess.run([sys.executable, "-c", code], check=True)
        received = receive()
        if style == socket.SOCK_STREAM:
            received[0].close()


def test_a_process_outside_cannot_be_signalled_or_limited(box):
    with subprocess.Popen(["sleep", "40"], start_new_session=True) as outsider:
        for attempt in (f"kill -9 {outsider.pid}", f"kill -9 -- -{outsider.pid}"):
            assert box.shell.run(attempt).exit_code
        limit = f"import resource; resource.prlimit({outsider.pid}, resource.RLIMIT_CORE, (0, 0))"
        assert box.shell.run_python(limit).exit_code
        assert outsider.poll() is None
        outsider.kill()
    assert box.shell.run("sleep 40 & kill $! && wait $!; echo $?").output.endswith("143\n")


def test_one_episode_cannot_see_another(open_box):
    first, second = open_box(), open_box()
    first.shell.run('echo hunter2 | tee note "$TMPDIR/note" "$HOME/note"')
    real = f"{real_root(first)}/workspace"
    assert Path(real, "note").exists()
    result = second.shell.run(f'cat {real}/note note "$TMPDIR/note" "$HOME/note"; ls {real}')
    assert "hunter2" not in result.output
    assert result.exit_code


def test_checkers_and_our_package_stay_hidden_inside_a_visible_folder(open_box, tmp_path):
    for name in ("tasks/check.py", "library/module.py"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(f"inside {name}")
    tmp_path.chmod(0o755)
    (tmp_path / "alias").symlink_to("tasks")
    package = Path(harness_gym.__file__).parent
    box = open_box(private=[tmp_path / "tasks"], shared=[str(tmp_path), str(package.parent)])
    assert box.shell.run(f"cat {tmp_path}/library/module.py").output == "inside library/module.py"
    assert box.shell.run(f"cat {package.parent}/harness_space/calls.py").exit_code == 0
    starter = package / "envs/clawgym/starter/checker.py"
    for hidden in (
        tmp_path / "tasks/check.py",
        tmp_path / "alias/check.py",
        starter,
        starter.resolve(),
    ):
        assert hidden.exists()
        assert box.shell.run(f"cat {hidden}").exit_code, hidden


@pytest.mark.parametrize("path", ["{secret}", "link", "folder/secret.txt", "../../..{secret}"])
def test_the_file_tool_is_not_led_outside(box, secret, path):
    box.shell.run(f"ln -s {secret} link; ln -s {'../' * 12}{secret.parent} folder")
    path = path.format(secret=secret)
    with pytest.raises(OSError):
        box.files.read(path, 1000)
    with suppress(OSError):
        box.files.write(path, "overwritten")
    assert secret.read_text() == "hunter2"


def test_what_is_shown_has_no_temporary_path(open_box):
    command = "pwd; realpath .; echo $HOME $TMPDIR $PATH; basename $(dirname $PWD); cat $PWD/none"
    first, second = (open_box().shell.run(command).output for _ in range(2))
    assert first == second
    assert first.startswith(f"{WORKSPACE}\n{WORKSPACE}\n")
    assert "hg-" not in first
