# The records of the click log, read back.
features:
  y: {type: float}
  z: {type: float}
  ids: {type: int64, repeated: true}
  app_list: {type: int64, repeated: true}
  level2_list: {type: int64, repeated: true}
  level3_list: {type: int64, repeated: true}
  tag1_list: {type: int64, repeated: true}
  tag2_list: {type: int64, repeated: true}
  tag3_list: {type: int64, repeated: true}
  tag4_list: {type: int64, repeated: true}
  tag5_list: {type: int64, repeated: true}
  tag6_list: {type: int64, repeated: true}
  tag7_list: {type: int64, repeated: true}
