# A click log: a folder of CSV files with headers. Columns that are not named here are ignored.
source:
  format: csv
  paths: [data]
features:
  y: {type: float}  # clicked
  z: {type: float}  # bought
  ids:  # fifteen columns, packed in this order
    type: int64
    columns: [ucity_id, ccity_name, device_type, manufacturer, channel, top, time, stat_date,
              hospital_id, method, min, max, treatment_time, maintain_time, recover_time]
  # Cells such as "17,4,9", each read as a list. An empty cell is an empty list.
  app_list: {type: int64, separator: ","}
  level2_list: {type: int64, column: clevel2_id, separator: ","}
  level3_list: {type: int64, column: level3_ids, separator: ","}
  tag1_list: {type: int64, column: tag1, separator: ","}
  tag2_list: {type: int64, column: tag2, separator: ","}
  tag3_list: {type: int64, column: tag3, separator: ","}
  tag4_list: {type: int64, column: tag4, separator: ","}
  tag5_list: {type: int64, column: tag5, separator: ","}
  tag6_list: {type: int64, column: tag6, separator: ","}
  tag7_list: {type: int64, column: tag7, separator: ","}
