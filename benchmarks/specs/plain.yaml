features:
  id: {type: int64}
  count: {type: int64}
  price: {type: float}
  city: {type: bytes}
