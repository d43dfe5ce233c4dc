# Validate SequenceExamples that another job wrote, and split them by user.
source:
  format: tfrecord
  paths: [data]
features:
  user: {type: int64}
  device: {type: bytes, values: [phone, tablet, desktop]}
  discount: {type: float, min: 0, max: 1, required: false}
  label: {type: bool, column: bought}
  item: {type: int64, sequence: true, min: 1}
  seconds: {type: float, sequence: true, min: 0}
splits: {train: 0.8, valid: 0.2}
split_key: user
