# What a trained model is asked about: the last 24 states of each road, with no target.
source:
  format: csv
  paths: [data/roads.csv]
  header: true
windows:
  layout: wide
  history: 24
  last_only: true
  missing: 0
  drop_missing: target
