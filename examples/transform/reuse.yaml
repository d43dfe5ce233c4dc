# The next day's rides, with the means, buckets and ids of the dataset that spec.yaml gave.
source:
  format: csv
  paths: [data/tuesday.csv]
features:
  miles: {type: float, min: 0}
  fare: {type: float, min: 0}
  company: {type: bytes, default: unknown}
  payment: {type: bytes, values: [card, cash]}
  route: {type: bytes}
  tipped: {type: bool}
transform: {reuse: ../../out/rides/transform}
