PYTHON ?= python3
BIN := .venv/bin
# `make run TORCH=cpu` installs PyTorch without CUDA. Any value of uv's --torch-backend will do.
TORCH ?=

.PHONY: run test test-slow lint ui

run: .venv/installed
	$(BIN)/forecast-pipeline run electric_load

ui: .venv/installed
	$(BIN)/forecast-pipeline ui

test: .venv/installed
	$(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder -m "not slow"

test-slow: .venv/installed
	$(BIN)/pytest -q -m slow

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
ifneq ($(TORCH),)
	$(BIN)/pip install uv
	$(BIN)/uv pip install --python $(BIN)/python --torch-backend $(TORCH) -c constraints.txt torch
else
	@[ "$$(uname)" != Linux ] || command -v nvidia-smi >/dev/null || \
		echo "No NVIDIA GPU found. To skip about 3 GB of CUDA, stop and add TORCH=cpu to this command."
endif
	$(BIN)/pip install -c constraints.txt -e ".[dev]"
	touch $@
