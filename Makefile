PYTHON ?= python3
BIN := .venv/bin
LOWEST ?= build/lowest
# The tests start many processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lowest

demo: .venv/installed
	$(BIN)/pltd demo

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile --no-loadscope-reorder

# The file tests, with each dependency at its lower bound. Those that need torch are left out.
lowest:
	$(PYTHON) -m venv $(LOWEST)
	sed -nE '/"(torch|transformers)>=/d; s/^    "(.+)>=(.+)",$$/\1==\2/p' pyproject.toml > $(LOWEST)/pins.txt
	$(LOWEST)/bin/pip install --quiet --requirement $(LOWEST)/pins.txt pytest hypothesis spectral
	$(LOWEST)/bin/pip install --quiet --no-deps --editable .
	$(LOWEST)/bin/pytest tests/io tests/cli tests/test_xarray.py tests/run/test_dask.py \
		-k 'not guide_bands and not the_demo'

.venv/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.txt --editable .
	touch $@
