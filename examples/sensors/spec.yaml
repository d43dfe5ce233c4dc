# A reading a row, in any order. From six hours of both values, the next two temperatures.
source:
  format: csv
  paths: [data/readings.csv]
windows:
  layout: long
  series: room
  time: time
  step: 1h
  values: [temperature, humidity]
  history: 6
  horizon: 2
  target: {columns: [temperature]}
split_by:
  cutoffs: {valid: 2024-03-05, test: 2024-03-06}
