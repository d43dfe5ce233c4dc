PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LAYERS := pipelines transforms formats schemas

.PHONY: lint

# mypy does not follow setup.py's folder mapping, so it is given the installed layout as links.
lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf .build/typed && mkdir -p .build/typed/recordmill
	ln -s "$(CURDIR)"/recordmill/* $(addprefix "$(CURDIR)"/,$(LAYERS)) .build/typed/recordmill
	cd .build/typed && "$(abspath $(BIN))"/mypy --config-file ../../pyproject.toml --cache-dir ../mypy -p recordmill
