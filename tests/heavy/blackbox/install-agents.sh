#!/usr/bin/env bash
# Installs the pinned mini-swe-agent, OpenCode, Codex and pi for the tests. It needs pip and npm.
# Usage: install-agents.sh [PYTHON [FOLDER]]; PYTHON is one that has harness-gym and pip.
set -euo pipefail
python=${1:-python3}
folder=${2:-.venv-agents}

pin() { "$python" -c "from harness_gym.blackbox import load_adapter; print(load_adapter('$1').version)"; }

mini=$folder/mini-swe-agent
if [ ! -e "$mini/.installed-$(pin mini-swe-agent)" ]; then
  "$python" -m venv --without-pip --clear "$mini"
  "$python" -m pip --python "$mini/bin/python" install --quiet "mini-swe-agent==$(pin mini-swe-agent)"
  touch "$mini/.installed-$(pin mini-swe-agent)"
fi

# from_npm ADAPTER PACKAGE
from_npm() {
  local version
  version=$(pin "$1")
  if [ ! -e "$folder/$1/.installed-$version" ]; then
    npm install --global --silent --no-audit --no-update-notifier --prefix "$folder/$1" "$2@$version"
    touch "$folder/$1/.installed-$version"
  fi
}

from_npm opencode opencode-ai
from_npm codex @openai/codex

runs_pi() { printf 'v22.19\n%s\n' "$(node --version)" | sort --check=quiet --version-sort; }

# A Node that lies beside a program is the one that runs it.
PATH=$(realpath "$folder")/pi/bin:$PATH
if ! runs_pi && command -v micromamba >/dev/null; then
  micromamba create --yes --quiet --prefix "$(realpath "$folder")/pi" \
    --override-channels --channel conda-forge 'nodejs>=22.19'
fi
if runs_pi; then
  from_npm pi @earendil-works/pi-coding-agent
else
  echo "pi needs Node 22.19 or later, or micromamba to install it; its tests will skip." >&2
fi
