# Two functions of your own, which see each row in its final split.
source:
  format: csv
  paths: [../ctr/data]
features:
  request_id: {type: int64}
  y: {type: float}
  app_list: {type: int64, separator: ","}
splits: {train: 0.8, valid: 0.2}
steps:
  - python: steps.py:count_apps
  - python: steps.py:train_on_app_users
