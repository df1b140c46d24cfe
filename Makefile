PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: bench bench-end-to-end bench-flow bench-mirror bench-monitor bench-parse bench-status check-terraform demo test soak lint format

demo: $(INSTALLED)
	$(BIN)/drive-extractor demo

test: $(INSTALLED)
	$(BIN)/pytest -q -n 3

soak: $(INSTALLED)
	$(BIN)/pytest -q -n 3 -m soak -rP

bench: bench-end-to-end bench-mirror bench-parse bench-flow bench-monitor bench-status

bench-end-to-end: $(INSTALLED)
	$(BIN)/python -m benchmarks.end_to_end $(BENCH_END_TO_END)

bench-monitor: $(INSTALLED)
	$(BIN)/python -m benchmarks.monitor

bench-status: $(INSTALLED)
	$(BIN)/python -m benchmarks.status

bench-mirror: $(INSTALLED)
	$(BIN)/python -m benchmarks.mirror $(BENCH_MIRROR)

bench-parse: $(INSTALLED)
	$(BIN)/python -m benchmarks.parse $(BENCH_PARSE)

bench-flow: $(INSTALLED)
	$(BIN)/python -m benchmarks.flow $(BENCH_FLOW)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-terraform: $(INSTALLED)
	TERRAFORM='$(TERRAFORM)' sh terraform/check.sh
	$(BIN)/python -m tests.deploy.deployment .tools/source.zip

format: $(INSTALLED)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

$(INSTALLED): pyproject.toml requirements.txt requirements-cli.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
