"""The columns of the benchmarks' inputs, which a peer's author would write into the script."""

CLICK_LABELS = ["y", "z"]
CLICK_IDS = [
    "ucity_id", "ccity_name", "device_type", "manufacturer", "channel", "top", "time", "stat_date",
    "hospital_id", "method", "min", "max", "treatment_time", "maintain_time", "recover_time",
]  # fmt: skip
CLICK_LISTS = {"app_list": "app_list", "level2_list": "clevel2_id", "level3_list": "level3_ids"}
CLICK_LISTS |= {f"tag{number}_list": f"tag{number}" for number in range(1, 8)}

TABLE = {
    "pickup_community_area": "int64",
    "fare": "float",
    "trip_start_month": "int64",
    "trip_start_hour": "int64",
    "trip_start_day": "int64",
    "trip_start_timestamp": "int64",
    "pickup_latitude": "float",
    "pickup_longitude": "float",
    "dropoff_latitude": "float",
    "dropoff_longitude": "float",
    "trip_miles": "float",
    "pickup_census_tract": "int64",
    "dropoff_census_tract": "int64",
    "payment_type": "bytes",
    "company": "bytes",
    "trip_seconds": "int64",
    "dropoff_community_area": "int64",
    "tips": "float",
}

HISTORY, HORIZON = 24, 25
