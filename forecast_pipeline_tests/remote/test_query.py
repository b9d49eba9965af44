import traceback

import pandas as pd
import pytest

import forecast_pipeline as fp
from forecast_pipeline.errors import UserError
from forecast_pipeline.remote import selection
from forecast_pipeline.remote.query import Query
from forecast_pipeline.remote.source import Columns
from forecast_pipeline.series import limits
from forecast_pipeline_tests.remote import servers
from forecast_pipeline_tests.samples import hourly_load

ALL = "SELECT * FROM readings"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"


@pytest.fixture
def database(database):
    database.add(hourly_load(100))
    return database


@pytest.fixture
def fetch(tmp_path):
    def fetch(url, sql=ALL, seconds=60):
        Query(url, sql, seconds).download(tmp_path / "copy.parquet")
        return pd.read_parquet(tmp_path / "copy.parquet")

    return fetch


def test_a_query_is_read_as_the_same_rows_in_a_table_are(database, tmp_path):
    found = fp.inspect("load", project=tmp_path, database=database.url, query=ALL)
    assert found == fp.inspect(hourly_load(100)) and not (tmp_path / "output").exists()


@pytest.mark.parametrize("ending", ["", ";", " ;\n", " -- all of them", "; -- all\n-- of them\n"])
def test_a_query_is_taken_as_it_was_typed(database, fetch, ending):
    rows = fetch(database.url, f"SELECT load, '5% :of; it' AS \"a :b %\" FROM readings{ending}")
    assert rows["a :b %"].tolist() == ["5% :of; it"] * 100


def test_decimals_zones_and_late_values_keep_their_meaning(postgres, fetch, monkeypatch):
    monkeypatch.setattr(selection, "ROWS_AT_ONCE", 2)
    postgres.run(
        "CREATE TABLE readings (time timestamptz, meter numeric(18), load numeric(8, 2))",
        "INSERT INTO readings VALUES ('2023-10-29 02:00+02', 871234567890123457, NULL), "
        "('2023-10-29 02:00+01', 1, NULL), ('2023-10-29 03:00+01', 1, 1.25)",
    )
    rows = fetch(
        postgres.url + "%20-ctimezone%3DEurope/Berlin", "SELECT time, meter, load::numeric FROM readings"
    )
    assert rows["time"].tolist() == list(pd.date_range("2023-10-29", periods=3, freq="h", tz="UTC"))
    assert rows["meter"][0] == 871234567890123457 and rows["load"].fillna(0).tolist() == [0, 0, 1.25]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM readings",
        "DELETE FROM readings RETURNING *",
        "SELECT * FROM readings; DELETE FROM readings",
        "WITH gone AS (DELETE FROM readings RETURNING *) SELECT * FROM gone",
    ],
)
def test_a_query_changes_nothing(database, fetch, sql):
    with pytest.raises(UserError, match="`query` cannot be read"):
        fetch(database.url, sql)
    assert len(database.read(ALL)) == 100


@pytest.mark.parametrize(
    ("sql", "message"),
    [("SELECT lod FROM readings", "lod"), (f"{ALL} WHERE load < 0", "no rows"), (ENDLESS, "limit is 1,000")],
)
def test_a_wrong_query_gets_its_reason(database, fetch, monkeypatch, sql, message):
    monkeypatch.setattr(limits, "MAX_ROWS", 1000)
    with pytest.raises(UserError, match=message):
        fetch(database.url, sql)


def test_a_query_that_never_ends_is_given_up(database, fetch):
    with pytest.raises(UserError, match="remote_timeout"):
        fetch(database.url, f"{ENDLESS} WHERE i < 0", seconds=0.1)


def test_a_missing_sqlite_file_is_not_made(sqlite, fetch, tmp_path):
    with pytest.raises(UserError, match="no SQLite file"):
        fetch(sqlite.url)
    assert not (tmp_path / "load.db").exists()


def test_a_wrong_password_is_nowhere_in_the_error(postgres, fetch, monkeypatch):
    monkeypatch.setenv("TEST_PASSWORD", "wrong@Zq9")
    with pytest.raises(UserError, match="password authentication failed") as raised:
        fetch(postgres.url)
    everything = traceback.TracebackException.from_exception(raised.value, capture_locals=True)
    assert "Zq9" not in "".join(everything.format())


@pytest.mark.parametrize(("server", "message"), [(servers.refusing, "refused"), (servers.listening, "0.2 s")])
def test_a_server_that_is_down_or_silent_gets_one_message(fetch, server, message):
    with server() as port, pytest.raises(UserError, match=message):
        fetch(f"postgresql://user@{servers.HOST}:{port}/name", seconds=0.2 if "0.2" in message else 60)


@pytest.mark.parametrize(
    ("change", "is_recent"),
    [
        ("INSERT INTO readings VALUES ('2023-01-06 04:00:00', 1)", True),
        ("UPDATE readings SET load = load + 0.001 WHERE time > '2023-01-06 02:30:00'", True),
        ("UPDATE readings SET load = NULL WHERE time > '2023-01-06 02:30:00'", True),
        ("DELETE FROM readings WHERE time > '2023-01-06 02:30:00'", True),
        ("UPDATE readings SET load = 0 WHERE time < '2023-01-02 00:30:00'", False),
    ],
)
def test_a_glance_reads_the_newest_rows_and_a_survey_all(database, monkeypatch, change, is_recent):
    monkeypatch.setattr(selection, "RECENT_ROWS", 10)
    query, columns = Query(database.url, ALL, 60), Columns(("time",), "load")
    before = query.survey(columns)
    assert query.survey(columns) == before and query.glance(before.recent) == before.glance
    database.run(change)
    assert (query.glance(before.recent) != before.glance) == is_recent
    assert query.survey(columns).signature != before.signature
