PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test test-agents test-cluster chaos landing bench lint generate lock

demo: $(READY)
	$(BIN)/clawflow demo $(ARGS)

test: $(READY)
	$(BIN)/pytest -n 3 --dist loadfile $(ARGS)

test-agents: $(READY)
	$(BIN)/pytest -m 'not cluster' tests/conformance $(ARGS)
	$(BIN)/pytest -m all_agents --ignore tests/conformance $(ARGS)

test-cluster: $(READY)
	$(BIN)/python -m tests.cluster.rig $(ARGS)

chaos: $(READY)
	$(BIN)/python -m tests.chaos.storm $(ARGS)

landing: $(READY)
	$(BIN)/python -m tests.landing $(ARGS)

bench: $(READY)
	$(BIN)/python -m compileall -q operator
	$(BIN)/python -m benchmarks $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: $(READY)
	$(BIN)/python -m clawflow.api.generate
	$(BIN)/python deploy/generate.py

lock: $(READY)
	$(BIN)/uv pip compile --quiet pyproject.toml --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --output-file requirements.lock

# Without bytecode, every clawteam call and every runner would compile its imports again.
$(READY): pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Clawflow needs Python 3.11 or newer: make PYTHON=...")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check "$$(grep '^uv==' requirements.lock)"
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --requirements requirements.lock --editable .
	$(BIN)/python -m compileall -q operator
	touch $@
