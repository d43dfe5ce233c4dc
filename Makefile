PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CORE := $(VENV)/core-installed
DEV := $(VENV)/dev-installed
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -c constraints.txt

.PHONY: demo test lint docs bench bench-peers bench-reading bench-scale test-long test-faults test-frameworks test-tfdv fuzz test-versions generated

demo: $(CORE)
	$(BIN)/recordmill convert --spec examples/ctr/spec.yaml --output out/demo --overwrite
	$(BIN)/recordmill head out/demo --count 2

test: lint docs
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

# `mypy .` would see each file behind the package's three links twice.
lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --cache-dir .build/mypy -p recordmill -p benchmarks -p examples

docs: $(DEV)
	$(BIN)/mkdocs build --strict

bench: $(DEV)
	$(BIN)/python -m benchmarks $(ARGS)

bench-peers: .build/ray/installed .build/tfx/installed

bench-scale: $(DEV)
	$(BIN)/python -m benchmarks.scale $(ARGS)

bench-reading: $(DEV)
	$(BIN)/python -m benchmarks.reading $(ARGS)

# The further cases of tests that take seconds each.
test-long: $(DEV)
	$(BIN)/python -m pytest --numprocesses 2 -m external tests/deploy/test_together.py \
		tests/deploy/test_trials.py tests/deploy/test_twins.py tests/cli tests/examples \
		tests/kernels tests/pipelines tests/sources tests/storage \
		tests/text tests/transforms/test_tft_analyzers.py tests/test_packaging.py
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --target .build/tokenizers tokenizers==0.23.3
	PYTHONPATH=.build/tokenizers $(BIN)/python -m pytest tests/text/test_subwords.py

test-faults: $(DEV)
	$(BIN)/python -m pytest -m "external or not external" tests/faults tests/partitions/test_changes.py

test-frameworks: .build/frameworks/installed
	.build/frameworks/bin/python deploy/loopback_only.py \
		.build/frameworks/bin/python -m pytest -m external tests/frameworks

test-tfdv: $(DEV) .build/tfdv/installed
	$(BIN)/python -m pytest -m external tests/tfdv

fuzz: $(DEV)
	$(BIN)/python -m tests.fuzz $(ARGS)

test-versions: $(CORE)
	tests/versions.sh $(BIN)/uv

generated: $(CORE)
	$(BIN)/python deploy/dataflow/metadata.py
	$(BIN)/python -m recordmill.schemas.json_schema > docs/spec.schema.json

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -c constraints.txt uv

$(CORE): pyproject.toml setup.py constraints.txt | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

$(DEV): $(CORE)
	$(INSTALL) --editable ".[transform,text,delta,gcp,aws]" --group dev
	touch $@

# PyPI's torch for Linux brings 3 GB of CUDA. UV_TORCH_BACKEND=cpu takes PyTorch's own small build.
.build/frameworks/installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .build/frameworks
	$(BIN)/uv pip install --quiet --python .build/frameworks/bin/python -c constraints.txt \
		--editable ".[torch]" --group frameworks
	touch $@

# Releases after 1.16 need glibc 2.39. That one needs older libraries than ours, and omits dill.
.build/tfdv/installed: | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .build/tfdv
	$(BIN)/uv pip install --quiet --python .build/tfdv/bin/python "tensorflow-data-validation>=1.16.1" dill
	touch $@

# Ray's write_tfrecords imports TensorFlow and crc32c, and declares neither.
.build/ray/installed: | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .build/ray
	$(BIN)/uv pip install --quiet --python .build/ray/bin/python "ray[data]==2.61.0" tensorflow crc32c
	touch $@

# The latest release needs glibc 2.39 for ml-metadata. With an older glibc, this installs 1.16,
# which imports dill and pkg_resources without declaring them.
.build/tfx/installed: | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .build/tfx
	$(BIN)/uv pip install --quiet --python .build/tfx/bin/python "tfx>=1.16" dill "setuptools<81"
	touch $@

include deploy/deploy.mk
