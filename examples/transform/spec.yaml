# Rides, prepared by tf.Transform. The records hold what preprocessing_fn returns.
source:
  format: csv
  paths: [data/monday.csv]
features:
  miles: {type: float, min: 0}
  fare: {type: float, min: 0}
  company: {type: bytes, default: unknown}
  payment: {type: bytes, values: [card, cash]}
  route: {type: bytes}
  tipped: {type: bool}
splits: {train: 0.8, valid: 0.2}
transform: {file: preprocessing.py}
