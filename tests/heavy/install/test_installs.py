"""An installed copy runs the demo outside the checkout, beside someone else's `envs` package."""

import subprocess
import sys
import venv

import pytest

from support.tasks import PROJECT

pytestmark = pytest.mark.heavy


def run(*command, **options):
    finished = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Shared, so that the dependencies are installed once."""
    folder = tmp_path_factory.mktemp("venv")
    venv.create(folder, symlinks=True)
    return folder


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_demo_runs_from_an_install(environment, tmp_path, route):
    if route == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", PROJECT)
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    elif (PROJECT / ".git").exists():
        requirement = f"git+{PROJECT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    pip = (sys.executable, "-m", "pip", "--python", environment / "bin/python")
    run(*pip, "uninstall", "--yes", "harness-gym")
    run(*pip, "install", "--no-compile", requirement)

    (tmp_path / "envs").mkdir()
    (tmp_path / "envs/__init__.py").write_text("raise SystemExit('the wrong envs was imported')")
    python = environment / "bin/python"
    shown = run(python, "-m", "harness_gym", "demo", "--limit", "1", cwd=tmp_path)
    assert "The reader scores 1.00 under the base harness, and 1.00 under the other" in shown
    assert "train" in run(environment / "bin/harness-gym", "design", cwd=tmp_path)
    (site,) = environment.glob("lib/*/site-packages")
    assert (site / "harness_gym/py.typed").is_file()
    assert not (site / "envs").exists()
