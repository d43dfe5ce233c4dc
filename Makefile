PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CORE := $(VENV)/core-installed
DEV := $(VENV)/dev-installed
LAYERS := pipelines transforms formats schemas
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -c constraints.txt

.PHONY: demo test lint bench test-faults fuzz test-versions json-schema

demo: $(CORE)
	$(BIN)/recordmill convert --spec examples/ctr/spec.yaml --output out/demo --overwrite
	$(BIN)/recordmill head out/demo --count 2

test: lint
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

# mypy does not follow setup.py's folder mapping, so it is given the installed layout as links.
lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf .build/typed && mkdir -p .build/typed/recordmill
	ln -s "$(CURDIR)"/recordmill/* $(addprefix "$(CURDIR)"/,$(LAYERS)) .build/typed/recordmill
	cd .build/typed && "$(abspath $(BIN))"/mypy --config-file ../../pyproject.toml \
		--cache-dir ../mypy -p recordmill
	MYPYPATH=.build/typed $(BIN)/mypy --cache-dir .build/mypy --explicit-package-bases \
		benchmarks examples

bench: $(DEV)
	$(BIN)/python -m benchmarks $(ARGS)

test-faults: $(DEV)
	$(BIN)/python -m pytest -m "external or not external" tests/faults

fuzz: $(DEV)
	$(BIN)/python -m tests.fuzz $(ARGS)

test-versions: $(CORE)
	tests/versions.sh $(BIN)/uv

json-schema: $(CORE)
	$(BIN)/python -m recordmill.schemas.json_schema > docs/spec.schema.json

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -c constraints.txt uv

$(CORE): pyproject.toml setup.py constraints.txt | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

$(DEV): $(CORE)
	$(INSTALL) --editable ".[transform,gcp,aws]" --group dev
	touch $@

include deploy/deploy.mk
