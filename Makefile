PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/.base
	$(BIN)/desnow demo

# With a process on each core, PyTorch's own threads only get in the way.
test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "pip>=25.1"
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: .venv/.base constraints.txt
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[all]" --group dev --group peers
	$(BIN)/pip install --quiet --no-deps ouster-sdk==1.0.1  # An oracle. It would bring an old rosbags.
	touch $@
