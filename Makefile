# Every target sets up what it needs: Poetry in .tools, the project in .venv.
PYTHON ?= python3
DATA ?= ../shared/data
POETRY := .tools/bin/poetry
BIN := .venv/bin
READY := .venv/.installed
# Without cached bytecode, every process that a test or a benchmark starts spends seconds on its imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test lint format docs check_wheel check_environments run_calibration_benchmark run_speed_benchmark \
	run_conditional_benchmark run_tabular_benchmark run_compatibility_check

install: $(READY)

$(POETRY):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet poetry==2.5.3

$(READY): pyproject.toml poetry.lock | $(POETRY)
	test -d .venv || $(PYTHON) -m venv .venv
	VIRTUAL_ENV="$(CURDIR)/.venv" $(POETRY) install --all-extras --no-interaction
	touch $@

demo: $(READY)
	$(BIN)/python examples/demo.py

test: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadgroup $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: $(READY)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

docs: $(READY)
	$(BIN)/mkdocs build --strict

check_wheel: $(READY)
	$(POETRY) check --lock
	$(POETRY) build --format wheel --clean
	$(BIN)/python tests/environments/check_install.py dist/*.whl

check_environments: $(READY)
	$(POETRY) build --format wheel --clean
	$(BIN)/python tests/environments/check_environments.py dist/*.whl $(ARGS)

run_calibration_benchmark run_conditional_benchmark run_speed_benchmark run_tabular_benchmark \
		run_compatibility_check: $(READY)
	$(BIN)/python -m benchmarks.$@ --data "$(DATA)" $(ARGS)
