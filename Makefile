PYTHON ?= python3
BIN := .venv/bin
XGBOOST := $(if $(filter Darwin,$(shell uname)),xgboost,xgboost-cpu)
# cuML needs an older pandas and numba than the pinned ones, and with CUDA 12 it conflicts with torch.
CUML := $(wildcard .venv/lib/*/site-packages/cuml)
PINS := $(if $(CUML),,-c constraints.txt)
EXTRAS := dev,dask,wrds
WITH_TORCH := -e '.[torch]' chronos-forecasting

.PHONY: run docs test lint wheel-check benchmark

run: .venv/installed
	$(BIN)/fbrun

test: .venv/dev-installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist worksteal

docs: .venv/installed
	$(BIN)/python docs/generate.py

benchmark: .venv/dev-installed
	$(BIN)/python benchmarks/speed --quick

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# A wheel, installed with nothing else on the oldest pandas, runs the default grid from an empty folder.
wheel-check:
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(PYTHON) -m venv $$scratch/env; \
	$$scratch/env/bin/pip wheel -q --no-deps -w $$scratch .; \
	sed 's/^pandas==.*/pandas==3.0.0/' constraints.txt > $$scratch/oldest.txt; \
	$$scratch/env/bin/pip install -q --no-compile -c $$scratch/oldest.txt $$scratch/fbrun-*.whl; \
	mkdir $$scratch/empty; cd $$scratch/empty; \
	$$scratch/env/bin/fbrun --quiet --cache cache; test -s fbrun-out/report.html

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q $(PINS) -e .
	touch $@

# The CPU build of XGBoost must not replace one that a cuda extra installed.
# The Chronos example gets its library but is not installed, since the tests expect only the built-in plugins.
.venv/dev-installed: .venv/installed
	$(BIN)/pip install -q $(PINS) -e '.[$(EXTRAS)]'
	$(if $(CUML),,$(BIN)/pip install -q $(PINS) $(WITH_TORCH))
	$(BIN)/python -c 'import xgboost' 2>/dev/null || $(BIN)/pip install -q $(PINS) $(XGBOOST)
	touch $@
