PYTHON ?= python$(file < .python-version)
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: run test test-slow lint generated bench services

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

# GROUPS picks tables; PEER_YOLOV4 and PEER_CYCLEGAN name folders that hold those two peers. See docs/speed.md.
bench: .venv-peers/.installed
	.venv-peers/bin/python -m benchmarks $(GROUPS)

.venv-peers/.installed: benchmarks/peers.txt $(INSTALLED)
	$(PYTHON) -m venv .venv-peers
	echo "import site; site.addsitedir('$$(echo $(CURDIR)/.venv/lib/*/site-packages)')" \
	  > $$(echo .venv-peers/lib/*/site-packages)/project.pth
	.venv-peers/bin/pip install --quiet --no-deps --requirement benchmarks/peers.txt
	touch $@

# The services of infra/compose.yaml, as local processes. PostgreSQL and SeaweedFS must be on PATH.
# MLflow's boto3 must match the botocore that DVC pins; left to itself, pip searches for many minutes.
services: $(INSTALLED)
	$(BIN)/pip install --quiet --editable '.[services]'
	$(BIN)/pip install --quiet "boto3==$$($(BIN)/python -c 'import botocore; print(botocore.__version__)')"
	$(BIN)/python infra/services.py

# The demo's workspace files and the settings page follow from the code.
generated: $(INSTALLED)
	$(BIN)/python -m fogline.pipeline.manual > docs/settings.md
	scratch=$$(mktemp -d) && $(BIN)/fogline init $$scratch/demo > /dev/null && mkdir -p .fogline && \
	  cp $$scratch/demo/params.yaml $$scratch/demo/dvc.yaml . && cp $$scratch/demo/.fogline/stage .fogline/ && rm -r $$scratch

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
