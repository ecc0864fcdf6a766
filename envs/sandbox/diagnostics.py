"""What usually keeps a sandbox from working on a machine, and how to get past it."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_CONTAINER_MARKS = (Path("/.dockerenv"), Path("/run/.containerenv"))

_INSTALL = "bubblewrap must be installed (`apt install bubblewrap`), with user namespaces allowed."
_APPARMOR = (
    "Ubuntu's AppArmor keeps user namespaces from bubblewrap. As root, put `profile bwrap "
    "/usr/bin/bwrap flags=(unconfined) { userns, }` in /etc/apparmor.d/bwrap, after a line "
    "`abi <abi/4.0>,`, and run `systemctl reload apparmor`."
)
_IN_CONTAINER = (
    "Docker's default profile forbids what bubblewrap needs. Start this container with "
    "`--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt "
    "systempaths=unconfined`, or use Landlock, which that profile allows from Docker 23 on."
)
_SLURM = (
    "Slurm's nodes often forbid user namespaces. Landlock needs neither those nor root, on Linux "
    "5.13 or later; else ask for `user.max_user_namespaces` above 0. Put TMPDIR on the node's own "
    "disk, and list the folders of a module's Python in HARNESS_GYM_SHARED."
)
_LANDLOCK = "Landlock needs Linux 5.13 or later, with `landlock` in /sys/kernel/security/lsm."
_ENGINE = "For containers, install Docker or podman and start it; `docker info` must work for you."
_PYTHON = (
    "If this Python needs files outside its own folders, as one from Nix or a cluster's modules "
    "does, list them in HARNESS_GYM_SHARED."
)
_UNCONFINED = "sandbox='none' runs the policy's code with no isolation at all."


def fixes(passed_over: Iterable[str]) -> list[str]:
    """For the backends that failed, each given as "name: cause"."""
    causes = dict(failure.split(": ", 1) for failure in passed_over)
    found = []
    if any("Python does not run" in causes.get(name, "") for name in ("bubblewrap", "landlock")):
        found.append(_PYTHON)
    elif sys.platform == "linux":
        found += _for_bubblewrap() if "bubblewrap" in causes else []
        found += [_LANDLOCK] * ("landlock" in causes)
    found += [_ENGINE] * ("container" in causes)
    return found + [_UNCONFINED] * (len(causes) > 2 and sys.platform == "linux")


def _for_bubblewrap() -> list[str]:
    found = [_INSTALL]
    with suppress(OSError):
        found += [_APPARMOR] * (_APPARMOR_SWITCH.read_bytes().strip() == b"1")
    found += [_IN_CONTAINER] * any(mark.exists() for mark in _CONTAINER_MARKS)
    found += [_SLURM] * ("SLURM_JOB_ID" in os.environ)
    return found
