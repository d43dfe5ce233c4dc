source:
  format: csv
  paths:
    train:
    - data/train.csv
    valid:
    - data/valid.csv
  delimiter: ','
  header: true
features:
  id: {type: int64}
  price: {type: float, required: false}
  city: {type: bytes, required: false}
  tags: {type: int64, separator: ','}
max_rejects: 1
num_shards: 2
