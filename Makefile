PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
BIGQUERY_PEERS := .tools/bigquery
DBT := .tools/dbt
PYTEST := $(BIN)/pytest -q -n 3 --dist worksteal

# Tests and benchmarks start many processes, each of which would otherwise compile the source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench bench-age bench-end-to-end bench-flow bench-mirror bench-monitor bench-parse bench-status bench-warehouse check-bigquery check-dbt check-install check-terraform demo format lint soak test test-console test-slow console-picture bench-console

demo: $(INSTALLED)
	$(BIN)/drive-extractor demo

test: $(INSTALLED)
	$(PYTEST) -m 'not slow and not soak and not browser'

test-slow: $(INSTALLED)
	$(PYTEST) -m 'slow and not soak'

test-console: $(INSTALLED)
	$(BIN)/pytest -q -m browser tests/console

console-picture: $(INSTALLED)
	$(BIN)/python -m tests.console.picture docs/console.png

soak: $(INSTALLED)
	$(PYTEST) -m soak -rP

bench: bench-end-to-end bench-mirror bench-parse bench-flow bench-monitor bench-status bench-console bench-warehouse

bench-age: $(INSTALLED)
	$(BIN)/python -m benchmarks.age $(BENCH_AGE)

bench-end-to-end: $(INSTALLED)
	$(BIN)/python -m benchmarks.end_to_end $(BENCH_END_TO_END)

bench-monitor: $(INSTALLED)
	$(BIN)/python -m benchmarks.monitor

bench-status: $(INSTALLED)
	$(BIN)/python -m benchmarks.status

bench-console: $(INSTALLED)
	$(BIN)/python -m benchmarks.console

bench-mirror: $(INSTALLED)
	$(BIN)/python -m benchmarks.mirror $(BENCH_MIRROR)

bench-parse: $(INSTALLED)
	$(BIN)/python -m benchmarks.parse $(BENCH_PARSE)

bench-flow: $(INSTALLED)
	$(BIN)/python -m benchmarks.flow $(BENCH_FLOW)

bench-warehouse: $(INSTALLED)
	$(BIN)/python -m benchmarks.warehouse $(BENCH_WAREHOUSE)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-install: $(INSTALLED)
	.ci/check-install

check-terraform: $(INSTALLED)
	TERRAFORM='$(TERRAFORM)' sh terraform/check.sh
	$(BIN)/python -m tests.deploy.deployment .tools/source.zip

check-bigquery: $(INSTALLED) $(BIGQUERY_PEERS)/.installed
	LOCAL_BIGQUERY_PYTHON=$(BIGQUERY_PEERS)/bin/python $(BIN)/pytest -q tests/warehouse/test_scenarios.py
	rm -f .tools/statements.jsonl
	RECORD_STATEMENTS=.tools/statements.jsonl $(BIN)/pytest -q tests/warehouse/test_scenarios.py
	$(BIGQUERY_PEERS)/bin/python tests/warehouse/peers/analyse.py .tools/statements.jsonl

$(BIGQUERY_PEERS)/.installed: tests/warehouse/peers/requirements.txt
	rm -rf $(BIGQUERY_PEERS)
	micromamba create --quiet --yes --prefix $(CURDIR)/$(BIGQUERY_PEERS) --override-channels --channel conda-forge python=3.13 pip
	$(BIGQUERY_PEERS)/bin/python -m pip install --quiet --requirement $<
	touch $@

check-dbt: $(INSTALLED) $(DBT)/.installed
	DBT_BIN=$(abspath $(DBT))/bin $(BIN)/pytest -q tests/manual/check_dbt.py

$(DBT)/.installed: tests/warehouse/peers/dbt-requirements.txt
	$(PYTHON) -m venv --clear $(DBT)
	$(DBT)/bin/pip install --quiet --requirement $<
	touch $@

format: $(INSTALLED)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

$(INSTALLED): pyproject.toml requirements.txt requirements-cli.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
