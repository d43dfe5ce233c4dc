source: {paths: [data/ratings.dat], delimiter: "::", names: [user, movie, rating, time]}
splits: {train: 0.9, valid: 0.1}
steps:
  - derive: {liked: rating >= 4}
  - vocabulary: {features: [user, movie]}   # ids for embeddings, learned from train alone
  - drop: [rating, time]
