# A review a row. Its words become ids of a vocabulary that is built from the training split.
source:
  format: csv
  paths: [data/reviews.csv]
features:
  class: {type: int64, column: label, min: 0}
  token_id: {type: int64, column: text, sequence: true, tokenize: {min_count: 2}}
