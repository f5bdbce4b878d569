PYTHON ?= python3
SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
BIN := .venv/$(SCRIPTS)
PACKAGES := agents app arena checkpoints train

.PHONY: demo test test-oldest test-newest docs lint links

demo: .venv/installed-core
	@run=runs/demo-$$(date +%Y%m%d-%H%M%S); set -ex; \
	$(BIN)/dab train --size 5 --minutes 3 --seed 1 --out $$run; \
	$(BIN)/dab tournament easy medium hard ppo:$$run --size 5 --games 200 --seed 1

test: .venv/installed-dev
	$(BIN)/pytest -n 2

# The quick tests at each end of the versions that pyproject.toml allows.
test-oldest test-newest: test-%: .venv-%/installed
	.venv-$*/$(SCRIPTS)/pytest -n 2

# The manual with its reference, in site/. Any warning fails the build.
docs: .venv/installed-docs
	$(BIN)/python -m mkdocs build

lint: .venv/installed-dev links
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# mypy cannot follow package-dir, so give it the folders under their imported names.
links:
	@mkdir -p .links
	@ln -sfn ../dab_env .links/dab_env
	@for folder in $(PACKAGES); do ln -sfn ../$$folder .links/dab_$$folder; done

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

EXTRAS_core :=
EXTRAS_docs := [docs,plot,web]
EXTRAS_dev := [dev,plot,web]
EXTRAS_examples := [dev,docs,examples,onnx,plot,web]

.venv/installed-%: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".$(EXTRAS_$*)"
	@touch $@

OLDEST_PYTHON ?= python3.11
NEWEST_PYTHON ?= python3.14

# Each dependency's lower bound becomes its exact version.
.venv-oldest/installed: pyproject.toml
	$(OLDEST_PYTHON) -m venv --clear $(@D)
	sed -n '/^dependencies/,/^dev /p' $< | grep -oE '[a-z0-9_-]+>=[0-9.]+' | tr '>' '=' >$(@D)/floors.txt
	$(@D)/$(SCRIPTS)/python -m pip install --quiet -c $(@D)/floors.txt -e ".$(EXTRAS_dev)"
	@touch $@

.venv-newest/installed: pyproject.toml
	$(NEWEST_PYTHON) -m venv --clear $(@D)
	$(@D)/$(SCRIPTS)/python -m pip install --quiet -e ".$(EXTRAS_dev)"
	@touch $@
