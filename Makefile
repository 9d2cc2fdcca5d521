PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint wheel bench-setup

demo: .venv/installed
	$(BIN)/gaitpipe demo

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

wheel: .venv/installed
	$(BIN)/python -m tools.check_wheel

# TrackEval asks for the desktop build of OpenCV, which would overwrite the headless one.
bench-setup: .venv/installed
	$(BIN)/pip install --quiet pycocotools tabulate
	$(BIN)/pip install --quiet --no-deps trackeval==1.3.0

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable .
	touch $@

# controlnet_aux asks for libraries that the tests do not need, and may bring another OpenCV.
.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/pip install --quiet --no-deps controlnet_aux==0.0.10
	touch $@
