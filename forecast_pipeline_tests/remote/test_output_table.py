from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from forecast_pipeline.errors import UserError
from forecast_pipeline.remote.output_table import append

ALL = "SELECT * FROM forecasts ORDER BY issued_at, ds"
AUTUMN = pd.date_range("2023-10-29 01:00", periods=3, freq="h", tz="Europe/Berlin")  # 02:00 occurs twice


def forecast(value=1.0, minute=0, **columns):
    issued_at = pd.Timestamp("2023-10-28 12:00", tz="UTC") + pd.Timedelta(minutes=minute)
    own = {"unique_id": "north", "ds": AUTUMN, "forecast": value, "issued_at": issued_at, "fallback": False}
    return pd.DataFrame(own | columns)


def add(database, frame, dataset="load", table="forecasts"):
    return append(database.url, table, dataset, frame, 60)


def test_the_table_holds_the_values_and_the_instants(database):
    add(database, forecast([0.1 + 0.2, float("nan"), -1e300]))
    rows = database.read(ALL)
    assert pd.to_datetime(rows["ds"], utc=True).tolist() == list(AUTUMN)
    assert rows["forecast"].fillna(0).tolist() == [0.1 + 0.2, 0, -1e300]


def test_a_retry_adds_nothing_and_a_return_to_earlier_values_does(database):
    issues = [(1, 0), (1, 0), (1, 1), (2, 2), (1, 0), (1, 1), (1, 3), (1, 3)]
    added = [add(database, forecast(float(value), minute)) for value, minute in issues]
    assert added == [True, False, False, True, False, False, True, False]
    assert database.read(ALL)["forecast"].tolist() == [1] * 3 + [2] * 3 + [1] * 3


def test_writers_at_once_make_one_table_with_each_forecast_once(database):
    with ThreadPoolExecutor(6) as pool:
        added = list(pool.map(lambda n: add(database, forecast(minute=n), dataset=f"d{n % 2}"), range(6)))
    assert sum(added) == 2 and database.read(ALL)["dataset"].value_counts().to_dict() == {"d0": 3, "d1": 3}


def test_a_write_that_fails_at_its_last_row_leaves_none(database):
    add(database, forecast())
    database.run("CREATE UNIQUE INDEX only_once ON forecasts (forecast) WHERE forecast > 1")
    with pytest.raises(UserError, match="cannot be appended"):
        add(database, forecast([2.0, 3.0, 3.0], 1))
    assert len(database.read(ALL)) == 3


def test_a_new_quantile_gets_a_column(database):
    add(database, forecast())
    add(database, forecast(minute=1, **{"q_0.05": 0.5}))
    assert database.read(ALL)["q_0.05"].fillna(0).tolist() == [0] * 3 + [0.5] * 3


def test_names_stay_text(database):
    text = "a\"b'; 5% :c"
    assert add(database, forecast(unique_id=text), text, text)
    assert add(database, forecast(minute=1, unique_id=text, q=1.0), text, text)
    rows = database.read('SELECT unique_id, dataset FROM "a""b\'; 5% \\:c"')
    assert rows.to_numpy().tolist() == [[text, text]] * 6


def test_a_table_of_something_else_is_left_alone(database):
    database.add(readings := pd.DataFrame({"ds": [1], "load": [2]}))
    with pytest.raises(UserError, match="holds no forecasts"):
        add(database, forecast(), table="readings")
    assert database.read("SELECT * FROM readings").equals(readings)


def test_times_without_a_zone_do_not_go_into_a_column_with_one(postgres):
    add(postgres, forecast())
    with pytest.raises(UserError, match="WITHOUT TIME ZONE"):
        add(postgres, forecast(ds=pd.date_range("2023-01-01", periods=3)), "other")


def test_a_table_can_be_in_another_schema(postgres):
    postgres.run("CREATE SCHEMA planning")
    add(postgres, forecast(), table="planning.forecasts")
    assert len(postgres.read("SELECT * FROM planning.forecasts")) == 3
