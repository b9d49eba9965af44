"""What a sensor's tick asks of a database or a URL."""

import threading
import time

import pytest
import tomlkit

from forecast_pipeline.errors import UserError
from forecast_pipeline.remote import selection
from forecast_pipeline.remote.query import Query
from forecast_pipeline.stages import arrivals, watching
from forecast_pipeline.stages.order import materialize
from forecast_pipeline.storage import mirror
from forecast_pipeline.storage.project import Project
from forecast_pipeline_tests.samples import hourly_load

ROWS = hourly_load(120)


@pytest.fixture(autouse=True)
def watcher(monkeypatch):
    """One that has all its patience, and takes no answer for slow."""
    monkeypatch.setattr(watching, "signature", (watcher := watching.Watcher()).signature)
    monkeypatch.setattr(watching, "REST_FACTOR", 0)
    return watcher


@pytest.fixture
def later(monkeypatch):
    """Moves the clock on."""

    def later(seconds):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + seconds)

    return later


def dataset_of(root, name="load", **settings):
    (project := Project(root)).data.mkdir(exist_ok=True)
    project.toml(name).write_text(tomlkit.dumps(settings))
    return project.dataset(name)


def queried(root, database, name="load", **settings):
    return dataset_of(root, name, database=database.url, query="SELECT * FROM readings", **settings)


def test_new_rows_are_noticed_at_once_and_old_ones_later_without_fetching_any(
    database, tmp_path, monkeypatch, later
):
    monkeypatch.setattr(selection, "RECENT_ROWS", 10)
    database.add(ROWS[:100])
    dataset = queried(tmp_path, database)
    recorded = materialize(dataset, "raw_series").summary["data_hash"]
    monkeypatch.delattr(selection.Selection, "frame")
    first = arrivals.signature(dataset)
    assert (arrivals.signature(dataset), arrivals.data_hash(dataset)) == (first, recorded)

    database.add(ROWS[100:])
    assert (second := arrivals.signature(dataset)) != first and arrivals.data_hash(dataset) != recorded
    database.run("UPDATE readings SET load = 0 WHERE time < '2023-01-02 00:30:00'")
    assert arrivals.signature(dataset) == second
    later(mirror.LONGEST_TRUST)
    assert arrivals.signature(dataset) not in (first, second)


def test_rows_settle_when_they_rest_or_have_streamed_for_long(sqlite, tmp_path, later):
    dataset = queried(tmp_path, sqlite, settle_seconds=100)

    def tick(seconds, row=None):
        later(seconds)
        if row is not None:
            sqlite.add(ROWS[row : row + 1])
        arrivals.signature(dataset)
        return arrivals.is_settled(dataset)

    assert [tick(0, 0), tick(60), tick(60)] == [False, False, True]
    assert [tick(90, row) for row in range(1, 9)] == [False] * 7 + [True]


def test_poll_seconds_spares_the_database(sqlite, tmp_path, later):
    sqlite.add(ROWS[:100])
    first = arrivals.signature(dataset := queried(tmp_path, sqlite, poll_seconds=100))
    sqlite.add(ROWS[100:])
    assert arrivals.signature(dataset) == first
    later(100)
    assert arrivals.signature(dataset) != first


def test_a_failure_is_told_until_it_is_mended(sqlite, tmp_path):
    sqlite.add(ROWS)
    first = arrivals.signature(dataset := queried(tmp_path, sqlite))
    sqlite.run("ALTER TABLE readings RENAME TO moved")
    with pytest.raises(UserError, match="no such table"):
        arrivals.signature(dataset)
    sqlite.run("ALTER TABLE moved RENAME TO readings")
    (dataset.output / "fetched/rows.seen.json").write_text("{")
    assert arrivals.signature(dataset) == first


def test_a_silent_database_costs_one_wait_and_few_connections(sqlite, tmp_path, monkeypatch, watcher):
    sqlite.add(ROWS)
    answer, asked, waits = threading.Event(), [], []
    survey, join = Query.survey, threading.Thread.join
    datasets = [queried(tmp_path, sqlite, f"load{number}") for number in range(7)]
    with monkeypatch.context() as patch:
        patch.setattr(watching, "PATIENCE", 0.05)
        patch.setattr(Query, "survey", lambda *given: (asked.append(1), answer.wait(), survey(*given))[-1])
        patch.setattr(threading.Thread, "join", lambda own, wait: (waits.append(wait), join(own, wait)))
        for dataset in datasets * 2:
            with pytest.raises(UserError, match="no answer yet"):
                arrivals.signature(dataset)
    assert waits == [0.05] + [0] * 6 and len(asked) <= watching.MOST_AT_ONCE
    answer.set()
    for thread, _ in watcher.asking.values():
        thread.join()
    assert len({arrivals.signature(dataset) for dataset in datasets}) == 1


def test_a_file_with_a_version_is_not_downloaded_to_see_whether_it_changed(web, tmp_path):
    web.content = ROWS.to_csv(index=False).encode()
    web.headers = {"ETag": "1", "Content-Length": len(web.content)}
    first = arrivals.signature(dataset := dataset_of(tmp_path, file=web.url))
    assert arrivals.signature(dataset) == first
    web.headers["ETag"] = "2"
    assert arrivals.signature(dataset) != first and set(web.asked) == {"HEAD"}


def test_a_file_without_a_version_is_compared_from_time_to_time(web, tmp_path, later):
    web.content, web.headers = b"a\n1\n", {"Content-Length": 4}
    first = arrivals.signature(dataset := dataset_of(tmp_path, file=web.url))
    web.content = b"a\n2\n"
    assert arrivals.signature(dataset) == first and web.asked.count("GET") == 1
    later(mirror.LONGEST_TRUST)
    assert arrivals.signature(dataset) != first


def test_revised_weather_at_a_url_is_noticed(web, tmp_path):
    web.content, web.headers = b"a\n1\n", {"ETag": "1", "Content-Length": 4}
    ROWS.to_csv(tmp_path / "load.csv")
    dataset = dataset_of(tmp_path, file="../load.csv", weather_file=web.url, future_covariates=["a"])
    with dataset.fetched(dataset.settings.weather_file):
        first = arrivals.weather_hash(dataset)
    web.headers["ETag"] = "2"
    assert arrivals.weather_hash(dataset) != first
