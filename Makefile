BIN := .venv/bin
# uv finds the Python that .python-version names, and downloads it if this machine has none.
UV := $(or $(shell command -v uv),.uv/bin/uv)

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/orchestrator run examples/svm.yaml
	@echo "See every trial in MLflow with: $(BIN)/orchestrator ui examples/svm.yaml"

test: .venv/installed
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

.venv/installed: pyproject.toml constraints.txt .python-version | $(UV)
	$(UV) venv --quiet --system-certs --clear --seed .venv
	$(UV) pip install --quiet --system-certs --compile-bytecode --python .venv \
		--constraint constraints.txt --editable '.[dev]'
	touch $@

# From outside this folder: in it, pyenv's python3 would insist on the version that may be missing.
.uv/bin/uv:
	cd / && python3 -m venv "$(CURDIR)/.uv"
	.uv/bin/pip install --quiet uv
