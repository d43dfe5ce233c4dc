# Three tables as MovieLens has them, with :: between cells and no headers.
source:
  paths: [data/ratings.dat]
  delimiter: "::"
  names: [user, movie, rating, time]
features:
  user: {type: int64}
  movie: {type: int64}
  rating: {type: int64, min: 1, max: 5}
  time: {type: timestamp}
splits: {train: 0.8, valid: 0.2}
steps:
  - join:
      paths: data/users.dat
      delimiter: "::"
      names: [user, gender, age, occupation, zip]
      key: user
      features:
        age: {type: int64}
        zip: {type: bytes}
  - join:
      paths: data/movies.dat
      delimiter: "::"
      names: [movie, title, genres]
      key: movie
      features:
        title: {type: bytes}
        genres: {type: bytes, separator: "|"}
  - derive:
      liked: rating >= 4
      hour: hour(time)
      year: regexp_extract(title, '\((\d{4})\)$', 1)::INTEGER
  - drop: [rating, time, title]
  - vocabulary: {features: [user, movie, genres]}
  - hash: {features: [zip], buckets: 100}
  - scale: {features: [age, year], method: zscore}
