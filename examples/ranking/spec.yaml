source:
  paths: [data]
splits: {train: 0.8, valid: 0.2}
split_key: qid                      # a query's rows stay in one split
steps:
  - dense: {name: x, size: 8}       # index:value pairs become a list of 8 numbers
  - group: {by: qid, max_items: 100}
