PYTHON ?= $(shell command -v python$(file <.python-version) || echo python3)
VENV ?= .venv
BIN := $(VENV)/bin
SYSTEMD_SANDBOX ?= systemd-sandbox
BENCHMARKS ?= netdata large_host many_services history_speed trial_speed fleet serving records kills saturation
# One more than the cores, since many tests wait for servers.
WORKERS ?= $(shell expr $$(nproc) + 1)
export OPENBLAS_NUM_THREADS := 1

.PHONY: run trial test lint test-systemd bench wheels

# Options go in ARGS, as in: make run ARGS="--config my.yaml"
run: $(VENV)/.run-installed
	$(BIN)/hostsigma run $(ARGS)

# As in: make trial URL=http://prometheus:9090
trial: $(VENV)/.run-installed
	$(BIN)/hostsigma trial '$(or $(URL),http://127.0.0.1:9090)' --report trial.html $(ARGS)

test: lint $(VENV)/node_modules/axe-core
	$(BIN)/python -m compileall -q agent  # The tests start it hundreds of times.
	PATH="$(abspath $(BIN)):$$PATH" pytest --numprocesses $(WORKERS) --dist worksteal -m "not serial" $(ARGS)
	PATH="$(abspath $(BIN)):$$PATH" pytest -m serial $(ARGS) || [ $$? = 5 ]  # 5: ARGS chose none of them.

lint: $(VENV)/.dev-installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Boots a real systemd, which needs root. docs/service.md says what SYSTEMD_SANDBOX must do.
test-systemd: $(VENV)/.dev-installed
	SYSTEMD_SANDBOX="$(SYSTEMD_SANDBOX)" $(BIN)/pytest --verbose tests/service/under_systemd.py $(ARGS)

# With DATA=FOLDER, as benchmarks/servers.py describes it, also real servers: their speed, and the quality of detection.
bench: | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[bench]'
	set -e; for name in $(BENCHMARKS); do echo "== $$name"; PATH="$(abspath $(BIN)):$$PATH" python benchmarks/$$name.py; done
	$(if $(DATA),$(BIN)/python benchmarks/history_speed.py --only servers --data $(DATA))
	$(if $(DATA),$(BIN)/python benchmarks/quality.py $(DATA) && $(BIN)/python benchmarks/rules.py $(DATA) --jobs 2)

# Everything that `systemd/install.sh --wheels dist/wheels` needs, with or without --models.
wheels: | $(BIN)/pip
	rm -rf dist/wheels
	$(BIN)/pip wheel --quiet --wheel-dir dist/wheels '.[models]'

# For the pages' tests, which skip that check without it.
$(VENV)/node_modules/axe-core: | $(BIN)/pip
	if command -v npm >/dev/null; then npm install --silent --no-save --ignore-scripts --prefix $(VENV) axe-core@4.14; fi

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.run-installed
