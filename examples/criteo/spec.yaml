# Criteo's click log as it is downloaded: tabs, no header, and many gaps.
source:
  paths: [data]
  delimiter: "\t"
  names: [label, "I{1..13}", "C{1..26}"]
features:
  label: {type: int64}
  "I*": {type: int64, default: 0}
  "C*": {type: bytes, required: false}
splits: {train: 0.8, valid: 0.2}
steps:
  - filter: I2 >= -1
  # Half of train's rows without a click are kept, and each of those weighs 2.
  - sample: {fraction: 0.5, where: label = 0, weight: weight}
  - derive: {"I*": "ln(1 + greatest(_, 0))"}
  - vocabulary: {features: ["C*"], min_count: 10}
drift: {exempt: [label]}
