PYTHON ?= python3
HARBOR_PYTHON ?= python3.12
TORCH ?= torch==2.13.0
PYTEST := -m pytest -n auto --maxprocesses 8
# Twice quiet leaves pip's errors and drops its warnings.
INSTALL := -m pip install --quiet --quiet --disable-pip-version-check
# uv links one copy of torch into both environments. It is told where pip looks for wheels.
UV_INSTALL := .venv/bin/uv pip install --quiet $(PIP_FIND_LINKS:%=--find-links %) --python
# verl, verifiers and Harbor each pin what the others cannot share, so each has an environment.
APART := verl verifiers harbor_agent
HEAVY := $(APART:%=.venv-%/.ready) .venv-heavy/.ready
# uv compiles nothing, so without bytecode each process would compile torch anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all test-heavy $(APART:%=test-%) heavy-installs lint docs parity

demo: .venv/.base
	.venv/bin/harness-gym demo

test: .venv/.dev
	.venv/bin/python $(PYTEST) --dist worksteal -m "not heavy and not corpus"

test-all: test $(APART:%=test-%) test-heavy

$(APART:%=test-%): test-%: .venv-%/.ready
	$(if $(filter harbor_agent,$*),tests/heavy/containers/make-image.sh)
	OMP_NUM_THREADS=1 .venv-$*/bin/python -m pytest tests/heavy/$*

# A file stays with one worker, which then loads its model once.
test-heavy: .venv-heavy/.ready
	tests/heavy/containers/make-image.sh
	tests/heavy/blackbox/install-agents.sh .venv/bin/python
	OMP_NUM_THREADS=1 .venv-heavy/bin/python $(PYTEST) --dist loadfile --durations 15 \
	  -m "heavy or corpus" $(APART:%=--ignore tests/heavy/%)

heavy-installs: $(HEAVY) | .venv/.docs
	tests/heavy/blackbox/install-agents.sh .venv/bin/python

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
	  .venv/bin/python $(PYTEST) --dist worksteal -m "not heavy" tests/clawgym/test_corpus.py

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

$(HEAVY): pyproject.toml | .venv/.dev
	.venv/bin/uv venv --quiet --seed --allow-existing --python "$$($(PYTHON) -c 'import sys; print(sys.executable)')" $(@D)
	$(if $(NEEDS_TORCH),$(UV_INSTALL) $(@D) $(TORCH))
	$(UV_INSTALL) $(@D) $(PACKAGES)
	touch $@

.venv-heavy/.ready .venv-verl/.ready: NEEDS_TORCH := yes
.venv-heavy/.ready: tests/heavy/requirements.txt
.venv-heavy/.ready: PACKAGES := --editable ".[dev,alfworld,trl,ray,openenv,dspy,office]" -r tests/heavy/requirements.txt
.venv-verl/.ready: tests/heavy/verl/requirements.txt
.venv-verl/.ready: PACKAGES := --editable . hypothesis -r tests/heavy/verl/requirements.txt
.venv-verifiers/.ready: PACKAGES := --editable ".[verifiers]" hypothesis
.venv-harbor_agent/.ready: PACKAGES := --editable ".[harbor]" podman-compose hypothesis
.venv-harbor_agent/.ready: private override PYTHON := $(HARBOR_PYTHON)
