PYTHON ?= python3
BIN := .venv/bin
# For two test processes on two cores: idle threads of a larger pool would spin.
ONE_THREAD := OMP_NUM_THREADS=1 TF_NUM_INTRAOP_THREADS=1

.PHONY: demo test test-slow bench lint

demo: .venv/.runtime
	$(BIN)/python experiments/brums_2019.py --demo
	$(BIN)/python experiments/wlvrit_2020.py --demo

test: .venv/.development
	$(ONE_THREAD) $(BIN)/pytest -m "not slow" --numprocesses 2 --dist loadfile

test-slow: .venv/.development
	$(ONE_THREAD) $(BIN)/pytest -m "slow and not real_checkpoint" --numprocesses 2 --dist loadfile
	$(BIN)/pytest -m real_checkpoint

bench: .venv/.development
	$(BIN)/python -m benchmarks
	$(BIN)/python -m benchmarks.features
	$(BIN)/python -m benchmarks.growth

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.runtime: requirements.txt setup.py
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "offlang needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	touch $@

.venv/.development: .venv/.runtime requirements-dev.txt
	$(BIN)/pip install --quiet -r requirements-dev.txt
	touch $@
