# Needs Python 3.11 or newer, Node 20 or newer, and make. Everything else goes into .venv.
PYTHON ?= python3
NEWEST_PYTHON ?= python3.15
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
# Kernels start several times faster from cached bytecode.
unexport PYTHONDONTWRITEBYTECODE

SIDEBAR := $(shell find labextension/src labextension/style labextension/schema -type f)
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt --editable

.PHONY: lab test test-oldest test-newest wheel lint benchmarks constraints

lab: .venv/lab
	@echo "Starting JupyterLab with the tour. Ctrl+C stops it."
	$(BIN)/jupyter lab $(if $(filter 0,$(shell id -u)),--allow-root) $(LAB_FLAGS) notebooks/tour.ipynb

test: lint
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 8 --dist loadfile

# A user's main job, from the wheel, on the releases that .ci/oldest.txt or .ci/newest.txt pins.
test-oldest test-newest: test-%: wheel
	$(if $(filter newest,$*),$(NEWEST_PYTHON),$(PYTHON)) -m venv --clear .venv/$*
	.venv/$*/bin/python -m pip install --quiet --requirement .ci/$*.txt dist/*.whl
	.venv/$*/bin/python -m pytest -q tests/test_main_job.py tests/server/test_other_kernels.py

wheel: .venv/dev
	rm -f dist/*.whl
	$(BIN)/python -m build --wheel --no-isolation

lint: .venv/dev
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm --prefix labextension run lint

benchmarks: .venv/dev
	$(BIN)/python -m benchmarks.checkpoints
	$(BIN)/python -m benchmarks.changes
	$(BIN)/python -m benchmarks.sessions
	$(BIN)/python -m benchmarks.first_prompt
	$(BIN)/python -m benchmarks.projects
	$(BIN)/python -m benchmarks.load
	$(BIN)/python -m benchmarks.chats
	$(BIN)/python -m benchmarks.explore
	$(BIN)/python -m benchmarks.sidebar
	$(BIN)/python -m benchmarks.soak --kills 200

# Pins whatever .venv holds now.
constraints: .venv/dev
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

.venv/pyvenv.cfg:
	@echo "Creating a virtual environment in .venv"
	$(PYTHON) -m venv .venv

# Installing builds the sidebar, and copies it to where JupyterLab looks.
.venv/lab .venv/dev: .venv/pyvenv.cfg pyproject.toml constraints.txt $(SIDEBAR) $(wildcard jupyter-config/*)
	@echo "Downloading packages and building the sidebar. This takes a few minutes the first time."
	rm -rf agentkernel/labextension
	$(INSTALL) ".[$(@F)]"
	@# A sandboxed kernel cannot write the bytecode of the part that runs inside it.
	$(BIN)/python -m compileall -q agentkernel
	touch $@
