#!/usr/bin/env bash
# Tests the core, with no extras, at both ends of its dependency ranges and on each Python.
# The interpreters must be installed; uv finds them on PATH.
set -euo pipefail
uv=$1
tests=(tests/sources/{csv,libsvm} tests/kernels/test_numbers.py
       tests/schemas/test_spec.py tests/core/test_checks.py tests/sources/test_inference.py
       tests/cli/test_process.py
       tests/sources/images/test_jpeg_scan.py tests/test_examples.py)

for case in 3.11:lowest-direct 3.12:highest 3.13:highest; do
  home=.build/versions/${case/:/-}
  "$uv" venv --quiet --clear --no-python-downloads --python "${case%:*}" "$home"
  "$uv" pip install --quiet --compile-bytecode --python "$home" --resolution "${case#*:}" \
    --editable . "pytest>=8.3"
  echo "== $case:" $("$uv" pip freeze --quiet --python "$home" | grep -E '^(apache-beam|num|pyarrow=|pandas)')
  NUMBA_CACHE_DIR=$PWD/$home/kernels "$home/bin/python" -m pytest --quiet "${tests[@]}" \
    --ignore tests/sources/libsvm/test_side_files.py  # its oracle is TensorFlow
done
