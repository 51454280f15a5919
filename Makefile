PYTHON ?= python3
BIN = .venv/bin

.PHONY: run test lint

# bench.run prints the comparison; bench.report also writes it to results/.
run: .venv/installed
	$(BIN)/python -m bench.run method=logistic_normal,beta
	$(BIN)/python -m bench.report

test: .venv/installed
	$(BIN)/python -m pytest -n 2 --dist loadgroup

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -e ".[dev]"
	touch $@
