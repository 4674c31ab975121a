# Each target makes the environment that it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench coverage-table

demo: .venv/has-demo
	$(BIN)/python examples/demo.py

test: .venv/has-test
	$(BIN)/python -m pytest -q -n 2 --dist loadgroup

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Checks that answers agree, prints the ratio against each peer, and rewrites the tables in docs/.
# A forced OpenBLAS kernel would slow the peers.
bench: .venv/has-test .venv/has-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE \
		$(BIN)/python -m pytest bench/test_speed.py bench/test_profiles.py -q --benchmark-quiet --timeout 0 --write-docs
	$(BIN)/python -m bench.out_of_core

coverage-table: .venv/has-all
	$(BIN)/python -m bench.coverage
	$(BIN)/python -m bench.coverage_of_folds
	$(BIN)/python -m bench.coverage_of_decisions

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[all,$*]"
	touch $@
