PYTHON ?= python3
HARBOR_PYTHON ?= python3.12
TORCH ?= torch==2.13.0
PYTEST := -m pytest -n auto --maxprocesses 8 --dist worksteal
# Twice quiet leaves pip's errors and drops its warnings.
INSTALL := -m pip install --quiet --quiet --disable-pip-version-check
APART := tests/heavy/verl tests/heavy/verifiers tests/heavy/harbor_agent

.PHONY: demo test test-all lint docs parity

demo: .venv/.base
	.venv/bin/harness-gym demo

test: .venv/.dev
	.venv/bin/python $(PYTEST) -m "not heavy and not corpus"

# verl, verifiers and Harbor each pin what the others cannot share, so each has an environment.
test-all: test .venv-heavy/.ready .venv-verl/.ready .venv-verifiers/.ready .venv-harbor/.ready
	tests/heavy/containers/make-image.sh
	tests/heavy/blackbox/install-agents.sh .venv/bin/python
	OMP_NUM_THREADS=1 .venv-verl/bin/python -m pytest tests/heavy/verl
	.venv-verifiers/bin/python -m pytest tests/heavy/verifiers
	.venv-harbor/bin/python -m pytest tests/heavy/harbor_agent
	OMP_NUM_THREADS=1 .venv-heavy/bin/python $(PYTEST) -m "heavy or corpus" $(APART:%=--ignore %)

lint: .venv/.dev docs
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/mypy scripts
	.venv/bin/lint-imports

docs: .venv/.docs
	NO_MKDOCS_2_WARNING=1 .venv/bin/mkdocs build

parity: .venv/.dev
	$(if $(CLAWGYM_DATA),,$(error Name RL/data in a checkout of ClawGym-Agents with CLAWGYM_DATA=))
	.venv/bin/python scripts/record_clawgym_scores.py "$(CLAWGYM_DATA)" runs/reference
	CLAWGYM_DATA="$(abspath $(CLAWGYM_DATA))" HARNESS_GYM_REFERENCE="$(CURDIR)/runs/reference" \
	  .venv/bin/python $(PYTEST) -m "not heavy" tests/clawgym/test_corpus.py

# Debian's Python makes no pip in a venv unless root has installed python3-venv.
%/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed; name it with PYTHON=..." or 0)'
	@$(PYTHON) -m venv --without-pip $*
	@$*/bin/python -m ensurepip --default-pip >/dev/null 2>&1 \
	  || $(PYTHON) -m pip --python $*/bin/python install --quiet --quiet pip \
	  || $*/bin/python -c 'import urllib.request as web; exec(web.urlopen("https://bootstrap.pypa.io/get-pip.py").read())' --quiet --quiet

.venv/.base: pyproject.toml | .venv/bin/pip
	@echo "Installing harness-gym into .venv, once. This takes a minute or two."
	@.venv/bin/python $(INSTALL) --editable .
	@touch $@

.venv/.dev: .venv/.base
	@echo "Installing the test tools into .venv, once."
	@.venv/bin/python $(INSTALL) --editable ".[dev]"
	@touch $@

.venv/.docs: .venv/.dev
	@.venv/bin/python $(INSTALL) --editable ".[docs]"
	@touch $@

.venv-heavy/.ready: pyproject.toml tests/heavy/requirements.txt | .venv-heavy/bin/pip
	.venv-heavy/bin/python $(INSTALL) $(TORCH)
	.venv-heavy/bin/python $(INSTALL) --editable ".[dev,alfworld,trl,ray,openenv,dspy,office]" \
	  --requirement tests/heavy/requirements.txt
	touch $@

.venv-verl/.ready: pyproject.toml tests/heavy/verl/requirements.txt | .venv-verl/bin/pip
	.venv-verl/bin/python $(INSTALL) $(TORCH)
	.venv-verl/bin/python $(INSTALL) --editable . hypothesis --requirement tests/heavy/verl/requirements.txt
	touch $@

.venv-verifiers/.ready: pyproject.toml | .venv-verifiers/bin/pip
	.venv-verifiers/bin/python $(INSTALL) --editable ".[verifiers]" hypothesis
	touch $@

.venv-harbor/bin/pip: override PYTHON := $(HARBOR_PYTHON)
.venv-harbor/.ready: pyproject.toml | .venv-harbor/bin/pip
	.venv-harbor/bin/python $(INSTALL) --editable ".[harbor]" podman-compose hypothesis
	touch $@
