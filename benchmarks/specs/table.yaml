# The plain table: as CSV, Parquet or JSON Lines.
features:
  pickup_community_area: {type: int64, required: false}
  fare: {type: float}
  trip_start_month: {type: int64}
  trip_start_hour: {type: int64}
  trip_start_day: {type: int64}
  trip_start_timestamp: {type: int64}
  pickup_latitude: {type: float, required: false}
  pickup_longitude: {type: float, required: false}
  dropoff_latitude: {type: float, required: false}
  dropoff_longitude: {type: float, required: false}
  trip_miles: {type: float}
  pickup_census_tract: {type: int64, required: false}
  dropoff_census_tract: {type: int64, required: false}
  payment_type: {type: bytes}
  company: {type: bytes, required: false}
  trip_seconds: {type: int64, required: false}
  dropoff_community_area: {type: int64, required: false}
  tips: {type: float}
