PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint wheel-check

run: .venv/installed
	$(BIN)/fbrun

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# A wheel, installed with nothing else in a new environment, runs the default grid from an empty folder.
wheel-check:
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(PYTHON) -m venv $$scratch/env; \
	$$scratch/env/bin/pip wheel -q --no-deps -w $$scratch .; \
	$$scratch/env/bin/pip install -q -c constraints.txt $$scratch/fbrun-*.whl; \
	mkdir $$scratch/empty; cd $$scratch/empty; \
	$$scratch/env/bin/fbrun --quiet; test -s fbrun-out/report.html

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@
