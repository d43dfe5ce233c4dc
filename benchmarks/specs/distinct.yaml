source: {names: [value]}
features:
  value: {type: bytes}
steps:
  - vocabulary: {features: [value], max_size: 1000000}
