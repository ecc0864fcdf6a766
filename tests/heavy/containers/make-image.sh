#!/usr/bin/env bash
# Makes the tests' image from Debian's packages, so that no registry is needed.
set -euo pipefail
export CONTAINERS_CONF=${CONTAINERS_CONF:-$(dirname "$0")/containers.conf}
image=localhost/harness-gym-test:1

if ! command -v podman >/dev/null || ! command -v mmdebstrap >/dev/null; then
    echo "The tests of containers will skip: they need podman and mmdebstrap."
elif ! podman image exists $image; then
    packages=python-is-python3,python3-pip,python3-venv,python3-pytest,python3-yaml
    packages+=,python3-cryptography,git,curl,procps
    mmdebstrap --quiet --variant=essential --include=$packages bookworm | podman import --quiet - $image
fi
