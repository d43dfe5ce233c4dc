features:
  user: {type: int64}
  movie: {type: int64}
  rating: {type: int64}
  time: {type: int64}
steps:
  - history: {by: user, order_by: time, features: movie, length: 50}
