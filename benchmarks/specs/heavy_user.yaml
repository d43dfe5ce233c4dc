features:
  user: {type: int64}
  movie: {type: int64}
  rating: {type: int64}
  time: {type: int64}
steps:
  - hold_out: {by: user, order_by: time, last: {valid: 1, test: 1}}
  - history: {by: user, order_by: time, features: movie, length: 50}
