site_name: recordmill
site_dir: .build/site
strict: true
use_directory_urls: false  # so that the pages also open from a disk
hooks: [docs/site_files.py]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Using it:
      - Start: README.md
      - docs/terms.md
      - docs/cli.md
      - docs/spec.md
      - docs/python.md
      - examples/README.md
  - Input:
      - docs/csv.md
      - docs/libsvm.md
      - docs/tables.md
      - docs/arrays.md
      - docs/archives.md
      - docs/tfrecord.md
      - docs/images.md
      - docs/annotations.md
      - docs/text.md
      - docs/sequences.md
      - docs/time-series.md
      - docs/forecasting.md
  - Preparing:
      - docs/steps.md
      - docs/groups.md
      - docs/expressions.md
      - docs/splits.md
      - docs/transform.md
  - Output:
      - docs/output.md
      - docs/statistics.md
      - docs/baseline.md
      - docs/partitions.md
      - docs/reading.md
  - Clusters:
      - docs/flink.md
      - docs/dataflow.md
      - docs/airflow.md
      - docs/object-stores.md
      - docs/scale.md
  - Project:
      - docs/comparison.md
      - docs/benchmarks.md
      - docs/limits.md
      - docs/architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
