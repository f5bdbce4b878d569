PYTHON ?= python3
BIN := .venv/bin
PACKAGES := agents app arena checkpoints train

.PHONY: demo test lint links

demo: .venv/installed-core
	@run=runs/demo-$$(date +%Y%m%d-%H%M%S); set -ex; \
	$(BIN)/dab train --size 5 --minutes 3 --seed 1 --out $$run \
		--search-nodes 3000 --opponents hard --self-play 0.5; \
	$(BIN)/dab tournament easy medium hard ppo:$$run --size 5 --games 200 --seed 1

test: .venv/installed-dev
	$(BIN)/pytest -n 2

lint: .venv/installed-dev links
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# mypy cannot follow package-dir, so give it the folders under their imported names.
links:
	@mkdir -p .links
	@ln -sfn ../dab_env .links/dab_env
	@for folder in $(PACKAGES); do ln -sfn ../$$folder .links/dab_$$folder; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

EXTRAS_core :=
EXTRAS_dev := [dev,plot,web]
EXTRAS_examples := [dev,examples,plot,web]

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".$(EXTRAS_$*)"
	@touch $@
