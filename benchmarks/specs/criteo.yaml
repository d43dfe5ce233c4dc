source: {delimiter: "\t", names: [label, "I{1..13}", "C{1..26}"]}
features:
  label: {type: int64}
  "I*": {type: int64, default: 0}
  "C*": {type: bytes, required: false}
steps:
  - derive: {"I*": "ln(1 + greatest(_, 0))"}
  - vocabulary: {features: ["C*"], min_count: 10}
