"""One dataset that keeps two days, in the newest Airflow. The tests run in order."""

import pytest

from tests.deploy.airflow_site import ROWS, Airflow
from tests.oracle import manifest_of

pytestmark = pytest.mark.external


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, production_kernels):
    home = tmp_path_factory.mktemp("airflow")
    return Airflow("newest", home, day="yesterday", grow=True, options={"keep": 2}).migrate()


def days_of(airflow):
    return [partition["name"] for partition in manifest_of(airflow.output)["partitions"]]


def test_each_run_adds_the_day_before_it_and_verifies_that_alone(airflow):
    airflow.deliver("2026-01-01")
    airflow.run("2026-01-02")
    airflow.deliver("2026-01-02")
    log = airflow.run("2026-01-03")
    assert days_of(airflow) == ["2026-01-01", "2026-01-02"]
    assert manifest_of(airflow.output)["rows_used"] == 2 * ROWS
    assert f"is intact: {ROWS:,} records" in log
    assert airflow.announced() == [
        {"day": day, "path": str(airflow.output)} for day in days_of(airflow)
    ]


def test_a_bad_day_costs_no_earlier_one(airflow):
    airflow.deliver("2026-01-03", price=1000)
    assert "differs too much from the baseline" in airflow.run("2026-01-04", status=1)
    assert days_of(airflow) == ["2026-01-01", "2026-01-02"]
    assert len(airflow.announced()) == 2


def test_the_bad_day_is_accepted_by_its_date_and_the_oldest_goes(airflow):
    airflow.run("2026-02-01", day="2026-01-03", baseline=False)
    assert days_of(airflow) == ["2026-01-02", "2026-01-03"]
    assert airflow.announced()[-1]["day"] == "2026-01-03"


def test_a_corrected_day_replaces_its_partition_alone(airflow):
    before = manifest_of(airflow.output)["partitions"]
    airflow.deliver("2026-01-03")
    airflow.run("2026-02-02", day="2026-01-03")
    after = manifest_of(airflow.output)["partitions"]
    assert days_of(airflow) == ["2026-01-02", "2026-01-03"]
    assert after[0] == before[0] and after[1]["id"] != before[1]["id"]


def test_a_day_too_old_to_keep_is_not_announced(airflow):
    before = airflow.announced()
    airflow.run("2026-02-03", day="2026-01-01")
    states = airflow.states("2026-02-03")
    assert [states[name] for name in ("convert", "verify", "announce")] == [
        "success",
        "skipped",
        "skipped",
    ]
    assert days_of(airflow) == ["2026-01-02", "2026-01-03"]
    assert airflow.announced() == before
