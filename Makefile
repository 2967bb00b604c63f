# Every target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo test test-full lint conformance numpy scipy scipy-sim sklearn bench

$(READY): pyproject.toml setup.py $(wildcard trnarray/*/*.pyx trnarray/*/*.pxd trnarray/*/*.pxi)
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(READY)-dev: $(READY)
	$(BIN)/python -m pip install --quiet --editable ".[xla,dask]" --group dev --group peers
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
	$(ON_CPU) $(SCIPY) $(addprefix scipy.,cluster differentiate fft interpolate spatial special)
	.ci/install

test-full: lint
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist worksteal -m ""
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist worksteal --unknowns=all

# With WAIT=1, other libraries' suites run with arrays of every size waiting to be fused.
WAITING = $(if $(WAIT),-p everything_waits)

SUITE_RUN = cd "$(SUITE)" && PYTHONPATH="$(CURDIR)/tests/outside" \
	ARRAY_API_TESTS_MODULE=trnarray ARRAY_API_TESTS_VERSION=2025.12
SUITE_PYTEST = "$(CURDIR)/$(BIN)/pytest" -q array_api_tests --derandomize --disable-deadline \
	$(WAITING)

conformance: $(READY)-dev
	@test -d "$(SUITE)/array-api/src" || { echo "Usage: make conformance SUITE=<checkout of \
	data-apis/array-api-tests, with its array-api submodule>"; exit 2; }
	$(SUITE_RUN) TRNARRAY_DEVICE=cpu $(SUITE_PYTEST) --max-examples 100
	$(SUITE_RUN) TRNARRAY_DEVICE=sim TRNARRAY_PLACEMENT=device $(SUITE_PYTEST) --max-examples 20

# These run other libraries' installed tests, from an empty folder and without our pytest settings.
THEIRS = mkdir -p build/outside && cd build/outside && OPENBLAS_NUM_THREADS=1 \
	PYTHONPATH="$(CURDIR)/tests/outside" "$(CURDIR)/$(BIN)/pytest" -q -n auto -c /dev/null \
	-p no:cacheprovider --disable-warnings $(WAITING) \
	--rootdir "$$("$(CURDIR)/$(BIN)/python" -c 'import site; print(site.getsitepackages()[0])')"
SCIPY = $(THEIRS) -p scipy_plugin -m "array_api_backends and not slow" --pyargs
BESIDE_FFT := $(addprefix scipy.,_lib cluster constants differentiate integrate interpolate linalg \
	ndimage optimize signal spatial special stats)
ON_CPU := export TRNARRAY_DEVICE=cpu &&
ON_SIM := export TRNARRAY_DEVICE=sim TRNARRAY_PLACEMENT=device &&

numpy: $(READY)-dev
	$(ON_CPU) $(THEIRS) -p numpy_plugin -m "not slow"

scipy: $(READY)-dev
	$(ON_CPU) $(SCIPY) scipy.fft $(BESIDE_FFT)

scipy-sim: $(READY)-dev
	$(ON_SIM) $(SCIPY) scipy.fft
	$(ON_SIM) $(SCIPY) $(BESIDE_FFT) --xp-sample 3
	$(ON_SIM) $(THEIRS) -p ndimage_plugin -m "not slow" --pyargs scipy.ndimage.tests.test_filters \
		scipy.ndimage.tests.test_morphology -k "not (vectorized or median or binary or distance)"

sklearn: $(READY)-dev
	$(ON_CPU) $(THEIRS) -p sklearn_plugin

bench: $(READY)-dev
	$(BIN)/python -m benchmarks $(if $(OUTSIDE),--outside "$(OUTSIDE)") \
		$(if $(NPBENCH),--npbench "$(NPBENCH)")
