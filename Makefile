PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check bench bench-detection bench-papers bench-trends secrets dashboards fixture pictures pins

demo: .venv/installed
	$(BIN)/tailchain demo

# The kernels are compiled first, so that no test pays for it. Their own tests then run again as
# plain Python, which checks every index, and warns of the overflows that compiled code allows.
test: .venv/installed-test
	$(BIN)/python -c "from tailchain.monitor.warm import compile_scoring; compile_scoring()"
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder
	NUMBA_DISABLE_JIT=1 $(BIN)/pytest -m kernel -W ignore::RuntimeWarning

check: .venv/installed-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-test .venv/installed-bench
	$(BIN)/python -m benchmarks.speed

bench-detection bench-papers: bench-%: .venv/installed-bench
	$(BIN)/python -m benchmarks.$*

bench-trends: .venv/installed-test
	$(BIN)/python -m benchmarks.trends

secrets:
	sh docker/make-secrets.sh

dashboards: .venv/installed-test
	$(BIN)/python -m docker.dashboards

fixture: .venv/installed-test
	$(BIN)/python -m tests.stored.make

pictures: .venv/installed-test
	$(BIN)/python -m tests.docs.pictures

pins: $(BIN)/uv
	$(BIN)/uv pip compile -q pyproject.toml --no-header --no-annotate --python-version 3.15 \
		-o docker/requirements.txt

NEW_ENOUGH = -c 'import sys; sys.version_info >= (3, 15) or sys.exit(f"Tailchain needs Python 3.15, \
	and {sys.executable} is {sys.version.split()[0]}. Delete .venv, and give make PYTHON=python3.15")'

$(BIN)/uv:
	@$(PYTHON) $(NEW_ENOUGH)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q --disable-pip-version-check uv

INSTALL = $(BIN)/uv pip install -q --compile-bytecode -p $(BIN)/python -e

.venv/installed: pyproject.toml | $(BIN)/uv
	@$(BIN)/python $(NEW_ENOUGH)
	$(INSTALL) .
	$(BIN)/python -m compileall -q app workers
	touch $@

.venv/installed-test .venv/installed-bench: .venv/installed-%: pyproject.toml | $(BIN)/uv
	@$(BIN)/python $(NEW_ENOUGH)
	$(INSTALL) '.[$*]'
	$(BIN)/python -m compileall -q app workers
	touch $@
