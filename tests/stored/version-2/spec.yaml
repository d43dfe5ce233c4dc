# This dataset has partitions, and this spec makes only the first that was written. Later ones took
# their vocabularies and scales from that. manifest.json lists the inputs of each.
source:
  format: csv
  paths:
    train:
    - data/1.csv
  delimiter: ','
  header: true
features:
  id: {type: int64}
  price: {type: float, required: false}
  city: {type: bytes}
max_rejects: 1
steps:
- vocabulary:
    features:
    - city
