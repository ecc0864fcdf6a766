"""Looks at a sandbox from outside, whichever backend it has."""

import os

import pytest

from harness_gym.envs.sandbox.daemon import disk
from harness_gym.envs.sandbox.layout import ROOT
from support.containers import container_exists, podman

local_only = pytest.mark.parametrize("backend", ["bubblewrap", "landlock"], indirect=True)
"""For a test of the daemon, or of this machine's own Python."""


def place_of(box):
    """The sandbox's folder, or its container's name."""
    return box.container.name if hasattr(box, "container") else box.layout.folder


def exists(place):
    return os.path.lexists(place) if place.startswith("/") else container_exists(place)


def real_root(box):
    if hasattr(box, "layout"):
        return box.layout.root
    mount = f'{{{{range .Mounts}}}}{{{{if eq .Destination "{ROOT}"}}}}{{{{.Source}}}}'
    return podman("inspect", "--format", mount + "{{end}}{{end}}", place_of(box)).strip()


def used_bytes(box):
    return disk.usage(real_root(box))
