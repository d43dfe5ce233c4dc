# A road a row: its id, then its states from 1 (free) to 4 (jammed), with 0 for no reading.
source:
  format: csv
  paths: [data/roads.csv]
  header: true
windows:
  layout: wide
  history: 24
  horizon: 25
  history_type: float
  target: {type: int64, shift: -1, min: 0, max: 3}
  missing: 0
  drop_missing: target  # a 0 in the history stays
shuffle: true
