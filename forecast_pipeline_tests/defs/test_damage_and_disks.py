"""Nothing damaged is believed, and nothing grows without bound."""

import errno
import os
import pathlib
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest

from forecast_pipeline import load
from forecast_pipeline.api.result import Result
from forecast_pipeline.cli import main
from forecast_pipeline.errors import UserError
from forecast_pipeline.stages import order
from forecast_pipeline.stages.cleanup import tidy
from forecast_pipeline.stages.turns import deploying_turn
from forecast_pipeline.storage import files, records
from forecast_pipeline_tests.defs.operating import ROWS, trials_of, write_dataset


@pytest.fixture
def command(deployed, capfd):
    def call(*words):
        status = main(["--project", str(deployed.root), *words])
        said = "".join(capfd.readouterr())
        assert "Traceback" not in said
        return status, said

    return call


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


def alter(path):
    content = bytearray(path.read_bytes())
    content[-2] ^= 0x10
    path.write_bytes(content)


def forecast_in(project):
    return pd.read_csv(project.output / "load" / "forecast.csv")


def test_no_file_of_a_saved_model_can_be_altered_or_lost_unnoticed(deployed):
    folder = deployed.versions("load").deployed()
    for path in filter(pathlib.Path.is_file, list(folder.rglob("*"))):
        whole = path.read_bytes()
        for harm in (alter, truncate, pathlib.Path.unlink):
            harm(path)
            with pytest.raises(UserError, match=path.name):
                load(folder)
            path.write_bytes(whole)
    load(folder)


@pytest.mark.parametrize(("name", "harm"), [("anchor.safetensors", alter), ("model.json", truncate)])
def test_a_damaged_model_says_how_to_replace_it_and_is_replaced(deployed, command, name, harm):
    harm(deployed.versions("load").deployed() / name)
    status, said = command("predict", "load")
    assert (status, name in said, "retrain load --promote" in said) == (2, True, True)
    assert "damaged" in command("versions", "load")[1]
    assert command("retrain", "load", "--promote")[0] == 0
    assert set(forecast_in(deployed)["model_version"]) == {2}


@pytest.mark.parametrize("seed", range(2))
def test_damaged_results_are_made_again_and_give_the_same_forecast(deployed, seed):
    dataset, rng = deployed.dataset("load"), np.random.default_rng(seed)
    scores = dataset.artifacts.current("champion").summary["metrics"]
    before, trials = forecast_in(deployed), len(trials_of(deployed))
    for folder in ("artifacts", "cache"):
        for path in sorted((dataset.output / folder).rglob("[!.]*.*")):
            if rng.random() < 0.3:
                (truncate if rng.random() < 0.5 or path.name == "current.json" else alter)(path)
    made = order.tune_here(dataset)
    assert made["champion"].summary["metrics"]["rmse"] == pytest.approx(scores["rmse"])
    pd.testing.assert_frame_equal(forecast_in(deployed), before)
    assert len(trials_of(deployed)) == trials


def test_a_retraining_names_a_damaged_champion(deployed, command):
    truncate(path := deployed.artifacts("load").current("champion").path / "blueprint.json")
    status, said = command("retrain", "load")
    assert (status, str(path) in said, "Run the dataset again" in said) == (2, True, True)


def test_a_truncated_journal_comes_back_from_the_database_or_is_set_aside(deployed, capsys):
    def published():
        with duckdb.connect(deployed.trials.database, read_only=True) as shell:
            return shell.sql("SELECT * FROM trials").fetchall()

    before, (journal,) = published(), deployed.output.glob("load/trials/*")
    truncate(journal)
    deployed.trials.publish()
    assert published() == before
    assert len(trials_of(deployed)) == 3

    for path in (journal, deployed.trials.database):
        truncate(path)
    assert not deployed.trials.is_published()
    deployed.trials.publish()
    assert published() == []
    assert (
        len(list(deployed.output.glob("load/.damaged/*")))
        == capsys.readouterr().err.count(journal.name + " was")
        == 2
    )


def test_the_record_of_deployments_has_a_copy_and_without_it_a_remedy(deployed, command):
    versions = deployed.versions("load")
    state = versions.state()
    truncate(versions.folder / "deployed.json")
    assert versions.state() == state

    for path in versions.folder.glob("*deployed.json"):
        truncate(path)
    status, said = command("predict", "load")
    assert (status, "deployed.json" in said, "rollback load VERSION" in said) == (2, True, True)
    assert command("rollback", "load", "1")[0] == 0
    assert versions.state().version == 1


def test_a_damaged_archive_is_set_aside_and_the_forecast_goes_out(deployed, command):
    (old,) = deployed.output.glob("load/issued/*")
    for path in (old, history := deployed.output / ".dagster/history/runs.db"):
        truncate(path)
    write_dataset(deployed.root, ROWS[:500])
    status, said = command("predict", "load")
    assert (status, old.name in said, str(history) in said) == (0, True, True)
    assert set(forecast_in(deployed)["cutoff"]) == {str(ROWS["time"][499])}
    assert list(deployed.output.glob(f"load/.damaged/*{old.name}"))


@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "No room"), sqlite3.OperationalError("database or disk is full")]
)
def test_a_full_disk_is_one_message_and_loses_nothing(deployed, command, monkeypatch, error):
    def full(*_):
        raise error

    before = forecast_in(deployed)
    write_dataset(deployed.root, ROWS[:500])
    monkeypatch.setattr(records, "write", full)
    status, said = command("predict", "load")
    assert (status, f"No space left on the disk that holds {deployed.output}" in said) == (2, True)
    pd.testing.assert_frame_equal(forecast_in(deployed), before)
    assert not list(deployed.output.rglob(".writing-*"))


def test_files_that_windows_cannot_replace_stop_no_run(operator, monkeypatch):
    project, real = operator.project, pathlib.Path.replace

    def replace(self, target):
        if target in (project.output / "load" / "forecast.csv", project.trials.database):
            raise PermissionError(errno.EACCES, "Access is denied")
        return real(self, target)

    write_dataset(project.root, ROWS[:500])
    with monkeypatch.context() as windows:
        windows.setattr(pathlib.Path, "replace", replace)
        assert operator.run("tune").success
    assert not operator.check("forecast", "file_is_current").passed
    assert {path.name for path in project.output.rglob("*.new")} == {"forecast.csv.new", "trials.duckdb.new"}

    assert operator.run("tune").success
    assert operator.check("forecast", "file_is_current").passed
    assert not list(project.output.rglob("*.new"))
    assert set(forecast_in(project)["cutoff"]) == {str(ROWS["time"][499])}


def test_refreshes_level_off_by_themselves_and_keep_every_forecast(operator):
    output, counts = operator.project.output, []
    for rows in range(481, 487):
        write_dataset(operator.project.root, ROWS[:rows], keep_results=1, keep_runs=1)
        assert operator.run("refresh").success
        with closing(sqlite3.connect(output / ".dagster/history/runs/index.db")) as index:
            tables = [
                name for (name,) in index.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            ]
            stored = sum(index.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in tables)
        counts.append(
            (
                stored,
                sum(
                    "issued" not in path.parts
                    for path in output.rglob("*")
                    if "-wal" not in path.name and "-shm" not in path.name
                ),
            )
        )
    assert counts[-1] == counts[-2] == counts[-3]
    assert len(list(output.glob("load/issued/*"))) == 7


def test_tidying_clears_what_a_kill_left_and_spares_what_is_in_use(deployed):
    dataset = deployed.dataset("load", {"keep_results": 1})
    made = []
    for rows in (490, 491, 492):
        write_dataset(deployed.root, ROWS[:rows])
        made.append([order.materialize(dataset, stage) for stage in ("raw_series", "clean_series")][1])
    left = [dataset.output / "artifacts/windows/.writing-stage", deployed.output / ".writing-1.tmp"]
    for path in left:
        (path / "half").mkdir(parents=True)
    with deploying_turn(dataset, order.Run()), files.atomic(dataset.output / "note") as in_use:
        in_use.touch()
        tidy(dataset)
        assert [path.exists() for path in (*left, in_use, made[0].path)] == [False, False, True, True]
    tidy(dataset)
    assert [cleaned.path.exists() for cleaned in made] == [False, False, True]


def test_a_result_keeps_its_tables_when_its_artifacts_are_removed(deployed):
    order.materialize(dataset := deployed.dataset("load"), "comparison_report")
    result = Result.of(dataset)
    files.remove(dataset.artifacts.root)
    assert "champion" in set(result.metrics["model"]) & set(result.test_predictions)
    assert (len(result.forecast), result.notes) == (6, [])
