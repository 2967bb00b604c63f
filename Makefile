# Every target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo test test-full lint conformance bench

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(READY)-dev: $(READY)
	$(BIN)/python -m pip install --quiet --editable ".[xla,dask]" --group dev
	touch $@

demo: $(READY)
	$(BIN)/python -m trnarray demo

lint: $(READY)-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One BLAS thread for each worker, so that the workers do not fight over the cores.
test: lint
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist worksteal

test-full: lint
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist worksteal -m ""
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist worksteal --unknowns=all

SUITE_RUN = cd "$(SUITE)" && ARRAY_API_TESTS_MODULE=trnarray ARRAY_API_TESTS_VERSION=2025.12
SUITE_PYTEST = "$(CURDIR)/$(BIN)/pytest" -q array_api_tests --derandomize --disable-deadline

conformance: $(READY)-dev
	@test -d "$(SUITE)/array-api/src" || { echo "Usage: make conformance SUITE=<checkout of \
	data-apis/array-api-tests, with its array-api submodule>"; exit 2; }
	$(SUITE_RUN) TRNARRAY_DEVICE=cpu $(SUITE_PYTEST) --max-examples 100
	$(SUITE_RUN) TRNARRAY_DEVICE=sim TRNARRAY_PLACEMENT=device $(SUITE_PYTEST) --max-examples 20

bench: $(READY)-dev
	$(BIN)/python -m benchmarks
