features:
  id: {type: int64}
  values: {type: int64, separator: " "}
