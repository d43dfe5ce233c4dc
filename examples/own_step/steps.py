"""Functions for a spec's `steps`. Each works on whole Arrow columns."""

import pyarrow.compute as pc

from recordmill import Batch


def count_apps(batch: Batch) -> Batch:
    apps = pc.list_value_length(batch.rows["app_list"])
    return batch.with_column("app_count", apps).without("app_list")


def train_on_app_users(batch: Batch) -> Batch:
    if batch.split != "train":
        return batch
    return batch.drop(pc.equal(batch.rows["app_count"], 0), "no_apps")
