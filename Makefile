PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: run test test-slow lint generated

run: $(INSTALLED)
	$(BIN)/fogline run

test: $(INSTALLED)
	$(BIN)/pytest

test-slow: $(INSTALLED)
	$(BIN)/pytest -m slow

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The demo's workspace files and the settings page follow from the code.
generated: $(INSTALLED)
	$(BIN)/python -m fogline.pipeline.manual > docs/settings.md
	scratch=$$(mktemp -d) && $(BIN)/fogline init $$scratch/demo > /dev/null && mkdir -p .fogline && \
	  cp $$scratch/demo/params.yaml $$scratch/demo/dvc.yaml . && cp $$scratch/demo/.fogline/stage .fogline/ && rm -r $$scratch

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
