# From MovieLens-shaped ratings to records for a model of the movie that a user watches next.
source:
  paths: [data/ratings.dat]
  delimiter: "::"
  names: [user, movie, rating, time]
features:
  user: {type: int64}
  movie: {type: int64}
  rating: {type: int64, min: 1, max: 5}
  time: {type: timestamp}
steps:
  - dedupe: {key: [user, movie]}
  - join:
      paths: data/movies.dat
      delimiter: "::"
      names: [movie, title, genre]
      key: movie
  - derive: {liked: rating >= 4}
  - hold_out: {by: user, order_by: time, last: {valid: 1, test: 1}}
  - vocabulary: {features: [movie, genre]}
  - history: {by: user, order_by: time, features: [movie, liked], length: 10}
  - drop: [rating, time, title]
