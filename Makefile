# Each target sets up the virtual environment that it needs.
PYTHON ?= $(shell for p in python3 python3.14 python3.13 python3.12 python3.11 python; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin

.PHONY: demo test test-slow test-wheel test-compose lint format clean

demo: .venv/.installed
	$(BIN)/tipoff cluster

# Tests start the command hundreds of times, so compile it once. Many wait on sockets and
# processes, so more workers than cores still helps.
test: .venv/.installed-dev
	$(BIN)/python -m compileall -q peer bootstrap tipoff
	$(BIN)/pytest -q -n 4 --dist loadfile

test-slow: .venv/.installed-dev
	$(BIN)/pytest -q -n 2 --dist loadfile -m slow

# The wheel, in an environment of its own, run from outside the checkout.
test-wheel: .venv/.installed-dev
	$(BIN)/pytest -q -m wheel

test-compose: .venv/.installed-dev
	$(BIN)/pytest -q -m compose

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.installed-dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

clean:
	rm -rf .venv build dist *.egg-info

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Tipoff needs Python 3.11 or later. Install one, or pass PYTHON=/path/to/python." >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	@touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[dev]'
	@touch $@ .venv/.installed
