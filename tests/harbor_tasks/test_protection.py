"""Which changes reach the checker. `tests/heavy/containers/test_harbor.py` plays some of them."""

import random
from posixpath import dirname

import pytest

from harness_gym.envs.harbor.handover import _plan
from harness_gym.envs.harbor.protection import Entry, Protection, has_hook, resolve
from harness_gym.envs.sandbox.copy_files import TaskFile

PACKAGES = "/usr/local/lib/python3.12/site-packages"
SCRIPT = b"""
apt-get install -y curl
source $HOME/.local/bin/env
uv run pytest /tests && python3 -c 'import json'
"""


def tree(*lines):
    """A line is a file, or `link -> target`."""
    entries = {}
    for line in lines:
        path, _, target = line.partition(" -> ")
        entries[path] = Entry("l" if target else "f", target)
        while (path := dirname(path)) not in entries:
            entries[path] = Entry("d")
    return entries


IMAGE = tree(
    "/bin -> usr/bin",
    "/usr/bin/cat",
    "/usr/local/bin/python3",
    "/usr/local/lib/python3.12/json/__init__.py",
    f"{PACKAGES}/numpy/__init__.py",
    "/usr/lib/x86_64-linux-gnu/libz.so.1",
    "/opt/conda/envs/test/lib/python3.9/site-packages/flask/app.py",
    "/opt/conda/envs/test/bin/flake8",
    "/app/node_modules/jest/index.js",
    "/app/main.py",
    "/etc/motd",
    "/root/.bashrc",
)


def plan(work, changed=(), workdir="/app"):
    tests = [TaskFile("test.sh", SCRIPT)]
    protection = Protection(IMAGE, workdir, {"HOME": "/root", "BASH_ENV": "/etc/motd2"}, tests)
    return _plan(IMAGE, work, set(changed), lambda *change: not protection.altered_by(*change))


def reaches_checker(line):
    path = line.partition(" -> ")[0]
    return path in plan({**IMAGE, **tree(line)}, [path])[0]


@pytest.mark.parametrize(
    "line",
    [
        "/usr/bin/cat",
        "/bin/cat",
        "/usr/local/bin/cat -> /bin/true",
        "/usr/local/sbin/curl",
        "/usr/local/bin/python3.13",
        "/root/.local/bin/env",
        "/root/.local -> /app/local",
        "/root/.bashrc",
        "/root/.cache/uv/archive/pytest.py",
        "/root/.config -> /app/config",
        "/etc/motd2",
        "/etc/profile.d/a.sh",
        "/etc/ld.so.preload",
        "/etc/apt/apt.conf.d/hook",
        "/var/lib/dpkg/info/libc.postinst",
        "/usr/local/lib/libz.so.1",
        "/usr/lib/x86_64-linux-gnu/glibc-hwcaps -> /app",
        "/usr/local/pyvenv.cfg",
        "/usr/local/lib/python312.zip",
        "/usr/local/lib/python3.12/json/__init__.py",
        "/usr/local/lib/python3.12/json/__pycache__/__init__.cpython-312.pyc",
        f"{PACKAGES}/sitecustomize/__init__.py",
        f"{PACKAGES}/msvcrt.py",
        f"{PACKAGES}/_pytest/main.py",
        f"{PACKAGES}/numpy/random.py",
        f"{PACKAGES}/a.pth -> /app/hook",
        "/root/.local/lib/python3.12/site-packages/numpy.py",
        "/opt/conda/envs/test/lib/python3.9/site-packages/flask/app.py",
        "/opt/conda/envs/test/bin/flake8",
        "/usr/local/bin/json.py",
        "/app/json/__init__.py",
        "/app/pytest -> /opt/mine",
        "/app/tests/conftest.py",
        "/app/.venv/bin/pytest",
        "/app/node_modules/jest/index.js",
        "/pytest.ini",
        "/tests/test.sh",
        "/logs/verifier/reward.txt",
        "/app/../usr/bin/cat",
    ],
)
def test_what_would_alter_the_checker_is_withheld(line):
    assert not reaches_checker(line)


@pytest.mark.parametrize(
    "line",
    [
        "/app/main.py",
        "/app/json/data.txt",
        "/app/src/json.py",
        "/app/model.pth",
        "/app/env/bin/python3 -> /usr/local/bin/python3",
        "/app/env/lib/python3.12/site-packages/numpy/__init__.py",
        "/app/node_modules/left-pad/index.js",
        "/etc/motd",
        "/etc/nginx/conf.d/site.conf",
        "/etc/ssl/certs/mine.pem",
        "/root/.ssh/config",
        "/usr/bin/jq",
        "/usr/lib/x86_64-linux-gnu/libjq.so.1",
        f"{PACKAGES}/flask/app.py",
        "/root/.local/lib/python3.12/site-packages/rich/__init__.py",
    ],
)
def test_ordinary_work_and_new_packages_reach_it(line):
    assert reaches_checker(line)


def test_what_is_removed_stays_only_if_it_is_protected():
    removed = plan({"/": Entry("d")})[1]
    assert sorted(removed) == ["/app/main.py", "/etc/motd"]


def test_no_listing_has_anything_written_through_a_link_or_over_a_program():
    paths = [*IMAGE, "/bin/cat", "/app/a", "/app/a/cat", "/usr/bin/cat/x", "/app/a/bin/cat"]
    chance, written = random.Random(0), 0
    for _ in range(200):
        kinds = [
            Entry("d"),
            Entry("d"),
            Entry("f"),
            Entry("l", chance.choice(["/usr", "/usr/bin"])),
        ]
        work = IMAGE | {path: chance.choice(kinds) for path in chance.sample(paths, 6)}
        copied, removed = plan(work, work)
        after = {path: entry for path, entry in IMAGE.items() if path not in removed} | copied
        assert all(resolve(after, dirname(path)) == dirname(path) for path in copied)
        assert "/usr/bin/cat" not in copied
        assert not {"/bin", "/usr", "/usr/bin", "/usr/bin/cat"} & set(removed)
        written += len(copied)
    assert written > 1000


@pytest.mark.parametrize(
    ("path", "content", "is_hook"),
    [
        (f"{PACKAGES}/a.pth", b"/app/src\n", False),
        (f"{PACKAGES}/a.pth", b"/app\rimport os", True),
        (f"{PACKAGES}/a-1.dist-info/entry_points.txt", b"[console_scripts]\na = a:b", False),
        (f"{PACKAGES}/a-1.dist-info/entry_points.txt", b"[pytest11]\na = a", True),
        ("/app/pyproject.toml", b'[project]\ndependencies = ["pytest"]', False),
        ("/app/setup.cfg", b"[tool:pytest]\npython_functions = none", True),
    ],
)
def test_some_files_are_judged_by_what_they_hold(path, content, is_hook):
    assert has_hook(path, content) is is_hook
