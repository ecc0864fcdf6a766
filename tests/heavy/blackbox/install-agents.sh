#!/usr/bin/env bash
# Installs the pinned mini-swe-agent and OpenCode for the black-box tests. It needs pip and npm.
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

opencode=$folder/opencode
if [ ! -e "$opencode/.installed-$(pin opencode)" ]; then
  npm install --global --silent --prefix "$opencode" "opencode-ai@$(pin opencode)"
  touch "$opencode/.installed-$(pin opencode)"
fi
