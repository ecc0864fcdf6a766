"""Sets podman up for tests, with the image that `tests/heavy/containers/make-image.sh` makes."""

import os
import secrets
import shutil
import subprocess
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

IMAGE = "localhost/harness-gym-test:1"
SETTINGS = Path(__file__).parents[1] / "heavy/containers"


def configure_podman():
    os.environ.setdefault("CONTAINERS_CONF", str(SETTINGS / "containers.conf"))
    os.environ["CONTAINERS_REGISTRIES_CONF"] = str(SETTINGS / "registries.conf")
    os.environ["HARNESS_GYM_ENGINE"], os.environ["HARNESS_GYM_IMAGE"] = "podman", IMAGE


def podman(*arguments):
    return subprocess.run(["podman", *arguments], capture_output=True, text=True, check=True).stdout


def require_image():
    if not _has_image():
        pytest.skip("needs podman to run the image of tests/heavy/containers/make-image.sh")


def container_exists(name):
    return subprocess.run(["podman", "container", "exists", name]).returncode == 0


@contextmanager
def private_network():
    """A network with no way out, and a server on it. Gives its name and the server's address."""
    name = f"hg-test-{secrets.token_hex(4)}"
    # The range that is set aside for tests of networks.
    subnet = f"198.19.{secrets.randbelow(250)}"
    podman("network", "create", "--internal", "--subnet", f"{subnet}.0/24", name)
    try:
        serve = "cd /tmp; printf served > page; timeout 600 python3 -m http.server 80"
        flags = ["--name", name, "--network", name, "--ip", f"{subnet}.200", "--pull", "never"]
        podman("run", "--detach", "--rm", *flags, IMAGE, "bash", "-c", serve)
        wait = ["--retry", "30", "--retry-connrefused", "--retry-delay", "1", "--noproxy", "*"]
        podman("exec", name, "curl", "-s", *wait, "http://127.0.0.1/page")
        yield name, f"http://{subnet}.200/page"
    finally:
        podman("network", "rm", "--force", "--time", "0", name)


@cache
def _has_image():
    ask = ["podman", "run", "--rm", "--pull", "never", "--network", "none", IMAGE, "true"]
    return shutil.which("podman") and subprocess.run(ask, capture_output=True).returncode == 0
