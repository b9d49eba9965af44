"""From a query to `output_table`, through the command line, Python and the sensor."""

import shlex
import shutil
import time
import tomllib
from pathlib import Path

import pandas as pd
import pytest
import tomlkit

import forecast_pipeline as fp
from forecast_pipeline.api.datasets import as_overrides, request
from forecast_pipeline.cli import main
from forecast_pipeline.errors import UserError
from forecast_pipeline.settings import resolving
from forecast_pipeline.stages import arrivals, outbox, watching
from forecast_pipeline.stages.order import materialize, phase, tune_here
from forecast_pipeline.storage.project import Project
from forecast_pipeline_tests.defs.operating import Operator
from forecast_pipeline_tests.samples import QUICK, hourly_load, make_dataset
from forecast_pipeline_tests.test_docs import blocks

SMALL = QUICK | {"trials": 1, "settle_seconds": 0}
PANEL = pd.concat(
    hourly_load(320, seed).assign(feeder=name) for seed, name in enumerate(["north", "south"])
).sort_values("time", ignore_index=True)
ROWS = hourly_load(320)
ISSUES = "SELECT count(*) AS n FROM forecasts GROUP BY issued_at, forecast_id ORDER BY issued_at"


@pytest.fixture(autouse=True)
def quick(tmp_path, monkeypatch):
    validate = resolving._validate
    monkeypatch.setattr(resolving, "_validate", lambda values: validate(SMALL | values))
    monkeypatch.setattr(watching, "signature", watching.Watcher().signature)
    monkeypatch.setattr(watching, "REST_FACTOR", 0)
    monkeypatch.delenv("DAGSTER_HOME", raising=False)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()


def test_the_python_example_of_the_manual_runs(sqlite):
    sqlite.add(PANEL)
    exec(blocks("databases.md", "python")[0], names := {})
    assert len(names["model"].predict(ROWS)) == QUICK["horizon"]


def test_a_query_on_the_command_line_becomes_a_dataset_that_can_move(sqlite, tmp_path):
    sqlite.add(ROWS)
    given = {"database": "sqlite:///load.db", "query": "SELECT * FROM readings"}
    request(Project(tmp_path), "load", as_overrides(given)).accept()
    stored = tomllib.loads(Path("data/load.toml").read_text())["flags"]
    assert stored == given | {"database": "sqlite:///../load.db"}
    assert fp.inspect("load")["observed"] == len(ROWS)


def test_the_sensor_writes_each_forecast_of_the_manuals_panel_back_once_and_no_password_is_kept(
    postgres, tmp_path, monkeypatch, capfd
):
    postgres.add(PANEL[:600])
    (toml,), (commands,), (sql,) = (blocks("databases.md", kind) for kind in ("toml", "sh", "sql"))
    Path("data/feeders.toml").write_text(toml.replace("sqlite:///load.db", postgres.url))
    for line in commands.splitlines():
        assert main(shlex.split(line)[1:]) == 0, line
    operator = Operator(Project(tmp_path))

    def tick():
        return [result.success for result in operator.launch(*operator.sense("new_rows"))]

    assert tick() == []
    postgres.add(PANEL[600:610])
    assert (tick(), tick()) == ([True], [])
    assert postgres.read(ISSUES)["n"].tolist() == [12, 12]
    cutoffs = postgres.read("SELECT DISTINCT cutoff FROM forecasts ORDER BY 1")["cutoff"]
    assert cutoffs.tolist() == [PANEL["time"][599], PANEL["time"][609]]

    postgres.run("ALTER TABLE forecasts ADD CONSTRAINT closed CHECK (false) NOT VALID")
    postgres.add(PANEL[610:620])
    assert tick() == [False]
    postgres.run("ALTER TABLE forecasts DROP CONSTRAINT closed")
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + outbox.RETRY_EVERY)
    assert (tick(), tick()) == ([True], [])
    assert postgres.read(ISSUES)["n"].tolist() == [12, 12, 12]
    newest, served = postgres.read(sql), pd.read_csv("output/feeders/forecast.csv", parse_dates=["ds"])
    pd.testing.assert_frame_equal(newest, served[newest.columns])

    monkeypatch.setenv("TEST_PASSWORD", "expired-Zq9")
    assert main(["predict", "feeders"]) == 2
    said = "".join(capfd.readouterr())
    assert "password authentication failed" in said and "Zq9" not in said and "hunter2" not in said
    kept = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert {".db", ".html", ".json", ".toml"} <= {path.suffix for path in kept}
    assert [path for path, data in kept.items() if b"hunter2" in data or b"expired-Zq9" in data] == []


def test_a_password_on_the_command_line_is_refused_before_anything_is_stored(postgres, tmp_path, capsys):
    written_out = postgres.url.replace("${TEST_PASSWORD}", "Zq9")
    assert main(["run", "load", "--set", f"database={written_out!r}", "--set", "query='SELECT 1'"]) == 2
    assert "Zq9" not in "".join(capsys.readouterr()) and list(tmp_path.rglob("*")) == [tmp_path / "data"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    tune_here(dataset := make_dataset(tmp_path_factory.mktemp("tuned"), ROWS[:300], **SMALL))
    return dataset.project.root


@pytest.fixture
def refresh(original, tmp_path, sqlite):
    """Of a dataset from a file, which was tuned before it had an `output_table`."""
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    Path("data/load.toml").write_text(tomlkit.dumps({"database": sqlite.url, "output_table": "forecasts"}))

    def refresh(rows):
        dataset = make_dataset(tmp_path, ROWS[:rows])
        for stage in phase("refresh"):
            materialize(dataset, stage)
        return dataset

    return refresh


@pytest.mark.parametrize("step", ["post", "deliver", "unlink"])
def test_a_run_that_dies_on_the_way_is_made_up_for_once(refresh, sqlite, tmp_path, monkeypatch, step):
    def die(*given, unlink=Path.unlink, **options):
        if step != "unlink" or given[0] in outbox.waiting(dataset):
            raise KeyboardInterrupt
        unlink(*given, **options)

    dataset = refresh(300)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path if step == "unlink" else outbox, step, die)
        refresh(301)
    assert arrivals.has_undelivered(dataset)
    refresh(301), refresh(301)
    assert sqlite.read(ISSUES)["n"].tolist() == [6, 6] and not arrivals.has_undelivered(dataset)


def test_forecasts_wait_for_the_database_and_none_is_lost(refresh, sqlite):
    sqlite.run("CREATE TABLE forecasts (other text)")
    for rows in (300, 301, 301, 302):
        with pytest.raises(UserError, match="The forecast is kept"):
            refresh(rows)
    assert pd.read_csv("output/load/forecast.csv")["cutoff"][0] == str(ROWS["time"][301])
    sqlite.run("DROP TABLE forecasts")
    refresh(302)
    assert sqlite.read("SELECT cutoff FROM forecasts")["cutoff"].tolist() == [
        str(time) for time in ROWS["time"][299:302] for _ in range(6)
    ]


def test_a_forecast_that_returns_to_service_is_the_newest_in_the_table(refresh, sqlite):
    dataset, artifacts = refresh(300), []
    for rows in (301, 302):
        artifacts.append(refresh(rows).artifacts.current("forecast"))
    sqlite.run("DROP TABLE forecasts")
    shutil.rmtree(dataset.output / "outbox")
    for hour in (0, 1, 0, 0):
        frame = pd.read_parquet(artifacts[hour].path / "forecast.parquet")
        outbox.post(
            dataset, artifacts[hour], frame.assign(issued_at=pd.Timestamp(2023, 1, 1, hour, tz="UTC"))
        )
        outbox.deliver(dataset)
    cutoffs = sqlite.read("SELECT DISTINCT cutoff, issued_at FROM forecasts ORDER BY issued_at")["cutoff"]
    assert cutoffs.tolist() == [str(ROWS["time"][row]) for row in (300, 301, 300)]


def test_other_rows_and_replays_are_not_appended(refresh, sqlite, web):
    refresh(310)
    web.content = ROWS.to_csv(index=False).encode()
    assert fp.predict("load", web.url)["cutoff"][0] == ROWS["time"][319]
    assert fp.predict("load", as_of=str(ROWS["time"][305]))["cutoff"][0] <= ROWS["time"][305]
    assert sqlite.read(ISSUES)["n"].tolist() == [6]
