PYTHON ?= python3
TORCH ?= torch==2.13.0
PYTEST := -m pytest -n auto --maxprocesses 8 --dist worksteal
INSTALL := -m pip install --quiet --disable-pip-version-check

.PHONY: demo test test-all lint

demo: .venv/.base
	.venv/bin/harness-gym demo

test: .venv/.dev
	.venv/bin/python $(PYTEST) -m "not heavy and not corpus"

# verl pins transformers below what TRL needs, so it has an environment of its own.
test-all: test .venv-heavy/.ready .venv-verl/.ready
	tests/heavy/blackbox/install-agents.sh .venv/bin/python
	OMP_NUM_THREADS=1 .venv-verl/bin/python -m pytest tests/heavy/verl
	OMP_NUM_THREADS=1 .venv-heavy/bin/python $(PYTEST) -m "heavy or corpus" --ignore tests/heavy/verl

lint: .venv/.dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# Debian's Python makes no pip in a venv unless root has installed python3-venv.
%/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed; name it with PYTHON=..." or 0)'
	$(PYTHON) -m venv --without-pip $*
	$*/bin/python -m ensurepip --default-pip >/dev/null 2>&1 \
	  || $(PYTHON) -m pip --python $*/bin/python install --quiet pip \
	  || $*/bin/python -c 'import urllib.request as web; exec(web.urlopen("https://bootstrap.pypa.io/get-pip.py").read())'

.venv/.base: pyproject.toml | .venv/bin/pip
	.venv/bin/python $(INSTALL) --editable .
	touch $@

.venv/.dev: .venv/.base
	.venv/bin/python $(INSTALL) --editable ".[dev]"
	touch $@

.venv-heavy/.ready: pyproject.toml tests/heavy/requirements.txt | .venv-heavy/bin/pip
	.venv-heavy/bin/python $(INSTALL) $(TORCH)
	.venv-heavy/bin/python $(INSTALL) --editable ".[dev,alfworld,trl,ray,openenv,dspy,office]" \
	  --requirement tests/heavy/requirements.txt
	touch $@

.venv-verl/.ready: pyproject.toml tests/heavy/verl/requirements.txt | .venv-verl/bin/pip
	.venv-verl/bin/python $(INSTALL) $(TORCH)
	.venv-verl/bin/python $(INSTALL) --editable . hypothesis --requirement tests/heavy/verl/requirements.txt
	touch $@
