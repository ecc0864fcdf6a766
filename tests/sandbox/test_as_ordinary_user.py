"""When the tests run as root, this runs the conformance suite again as the user `nobody`."""

import os
import pwd
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

from support.tasks import PROJECT, require_backend

SUITE = ["test_isolation.py", "test_shell.py", "test_limits.py", "test_cleanup.py"]
VERSION = f"python{sys.version_info.major}.{sys.version_info.minor}"


def as_nobody(command, **options):
    nobody = pwd.getpwnam("nobody")
    identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    return subprocess.run(command, capture_output=True, text=True, **identity, **options)


def interpreter_for_nobody():
    """Ours may lie in root's home. Another of the same version can use the same packages."""
    for python in (sys._base_executable, f"/usr/bin/{VERSION}"):
        try:
            if as_nobody([python, "-c", "import venv"], cwd="/").returncode == 0:
                return python
        except OSError:
            continue
    pytest.skip(f"no {VERSION} that an ordinary user can run")


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


@pytest.mark.skipif(os.geteuid() != 0, reason="the suite has already run as an ordinary user")
@pytest.mark.heavy
@pytest.mark.parametrize("name", ["bubblewrap", "landlock"])
def test_conformance_as_an_ordinary_user(name):
    require_backend(name)
    python = interpreter_for_nobody()
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        shutil.chown(home, "nobody")
        as_nobody([python, "-m", "venv", "--without-pip", "venv"], cwd=home, check=True)
        site = home / "venv/lib" / VERSION / "site-packages"
        skipped = shutil.ignore_patterns(
            "*harness_gym*", "matplotlib*", "scipy*", "mypy*", "openai"
        )
        shutil.copytree(
            sysconfig.get_path("purelib"),
            site,
            ignore=skipped,
            copy_function=link_or_copy,
            dirs_exist_ok=True,
        )
        # Installed as a wheel would be, so that the suite shows our package to be hidden there.
        for package in ("harness_gym", "harness_space", "orthogonal_designs"):
            shutil.copytree(PROJECT / package, site / package, dirs_exist_ok=True)
        shutil.copytree(PROJECT / "tests", home / "tests")
        shutil.copy(PROJECT / "pyproject.toml", home)
        files = [f"tests/sandbox/{file}" for file in SUITE]
        result = as_nobody(
            [home / "venv/bin/python", "-m", "pytest", "-q", "-k", name, *files],
            cwd=home,
            env={"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": folder, "LANG": "C.UTF-8"},
        )
    assert result.returncode == 0, result.stdout + result.stderr
    if " passed" not in result.stdout:
        pytest.skip(f"{name} does not work for an ordinary user here")
