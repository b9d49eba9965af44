PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint ui

run: .venv/installed
	$(BIN)/forecast-pipeline run electric_load

ui: .venv/installed
	$(BIN)/forecast-pipeline ui

test: .venv/installed
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -c constraints.txt -e ".[dev]"
	touch $@
