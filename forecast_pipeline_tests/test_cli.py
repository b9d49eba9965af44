import io
import json
import subprocess
import sys
import tomllib

import numpy as np
import pandas as pd
import pytest

import forecast_pipeline as fp
from forecast_pipeline.cli import main
from forecast_pipeline.storage import files
from forecast_pipeline_tests.samples import QUICK, hourly_load

FAST = [f"--set={key}={json.dumps(value)}" for key, value in (QUICK | {"trials": 2}).items()]


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty project that is the current folder, and gives what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DAGSTER_HOME", raising=False)

    def call(*arguments, status=0):
        capsys.readouterr()
        returned = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert returned == status, printed
        if status == 2:
            assert printed.err.count("Error") == 1
            assert "Traceback" not in printed.err
        return printed

    return call


def write(path, rows=480, **columns):
    path.parent.mkdir(exist_ok=True)
    hourly_load(rows).assign(**columns).to_csv(path, index=False)
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("arguments", "unneeded"),
    [(["--help"], {"pandas", "numpy", "rich"}), (["inspect", "load.csv"], {"torch", "dagster", "optuna"})],
)
def test_quick_commands_import_nothing_heavy(tmp_path, arguments, unneeded):
    write(tmp_path / "load.csv")
    script = f"import sys, forecast_pipeline.cli as c; assert c.main({arguments}) == 0; print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True)
    assert not unneeded & set(printed.stdout.decode().split())


def test_the_version_is_printed(cli):
    assert cli("--version").out.startswith("forecast-pipeline 0.")


def test_inspect_gives_the_reading_as_json_and_writes_nothing(cli, tmp_path):
    (tmp_path / "x.csv").write_text(
        "t;[red]kW;v\n2024-01-01 00:00;1,5;2\n2024-01-01 01:00;-1;2\n2024-01-01 02:00;3;2\n"
    )
    arguments = ("inspect", "x.csv", "--target", "[red]kW", "--set", "missing_values=[-1]")
    summary = json.loads(cli(*arguments, "--json").out)
    expected = {"target": "[red]kW", "series": 1, "frequency": "h", "observed": 2, "first_values": [1.5, 3]}
    assert (
        summary.items() >= (expected | {"start": "2024-01-01T00:00:00", "end": "2024-01-01T02:00:00"}).items()
    )
    assert "[red]kW" in cli(*arguments).out
    assert [path.name for path in tmp_path.iterdir()] == ["x.csv"]


def test_inspect_follows_the_datasets_toml_wherever_the_project_is_named(cli, tmp_path):
    (tmp_path / "p").mkdir()
    write(tmp_path / "p/data/load.csv", other=1.5)
    (tmp_path / "p/data/load.toml").write_text('target = "other"')
    for arguments in (
        ["--project", "p", "inspect", "load"],
        ["inspect", "p/data/load.csv", "--project", "p"],
    ):
        assert json.loads(cli(*arguments, "--json").out)["target"] == "other"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "no datasets"),
        (["run", "laod.csv"], "Did you mean 'load.csv'"),
        (["run", ""], "name is empty"),
        (["run", "nothing"], "neither a file nor a dataset"),
        (["run", "load.csv", "--target", "power"], "'time', 'load'"),
        (["run", "load.csv", "--set", "lookback=400"], "Too few rows"),
        (["run", "load.csv", "--horizon", "0"], "`horizon` is 0"),
        (["run", "load.csv", "--optimizer", "gwoo"], "Did you mean 'gwo'"),
        (["run", "load.csv", "--set", "lokback=3"], "Did you mean 'lookback'"),
        (["run", "load.csv", "--set", "issue_time=noon"], "`issue_time`"),
        (["run", "load.csv", "--set", "holidays=Atlantis"], "`holidays`"),
        (["run", "load.csv", "missing.csv"], "missing.csv"),
        (["run", "load.csv", "other/load.csv"], "would both be"),
        (["run", "--trails", "3"], "--trials"),
        (["predict", "load"], "neither a file nor a dataset"),
        (["predict", "load.csv"], "not the file of a dataset"),
        (["predict", "load", "--output", "x.json"], ".csv or .parquet"),
        (["predict", "load", "load.csv", "--output", "other/../load.csv"], "would write over"),
        (["rollback", "load"], "neither a file nor a dataset"),
    ],
)
def test_a_mistake_is_one_message_and_leaves_nothing_behind(cli, tmp_path, arguments, message):
    write(tmp_path / "load.csv"), write(tmp_path / "other/load.csv")
    before = contents(tmp_path)
    assert message in cli(*arguments, status=2).err
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [(OSError(28, "No space left on device"), 2, "No space left"), (KeyboardInterrupt(), 130, "")],
)
def test_a_full_disk_and_ctrl_c_end_without_a_traceback(cli, tmp_path, monkeypatch, error, status, message):
    def fail(*_):
        raise error

    monkeypatch.setattr(files, "write_text", fail)
    printed = cli("run", write(tmp_path / "load.csv"), status=status).err
    assert message in printed if message else not printed.strip()


def test_a_file_is_run_registered_and_then_forecast_from_new_rows(cli, tmp_path):
    source, output = write(tmp_path / "site.csv", other=1.5), tmp_path / "output/site"
    printed = cli("run", "site.csv", "--target", "load", *FAST).out
    assert all(word in printed for word in ("trial 2 of 2", "champion", "seasonal_naive", "Version 1 is"))
    assert printed.splitlines()[-1] == f"Report: {output / 'report.html'}"
    assert {"metrics.csv", "test_predictions.parquet", "report.html"} < {p.name for p in output.iterdir()}
    stored = tomllib.loads((tmp_path / "data/site.toml").read_text())
    flags = {"target": "load", "horizon": 6, "pretrained": False}
    assert stored == {"format_version": 1, "file": "../site.csv", "flags": flags}

    before = contents(tmp_path / "data") | contents(output)
    assert "by its name, 'site'" in cli("run", "site.csv", status=2).err
    assert "--name" in cli("run", write(tmp_path / "elsewhere/site.csv"), status=2).err
    assert "would write over" in cli("predict", "site", "--output", source, status=2).err
    cli("predict", "site", write(tmp_path / "later.csv", 500), "--output", "f.parquet", "--set", "levels=95")
    assert contents(tmp_path / "data") | contents(output) == before
    from_file = pd.read_parquet(tmp_path / "f.parquet")
    assert from_file["ds"][0] == pd.Timestamp("2023-01-22 20:00")
    assert (from_file["hi_95"] >= from_file["hi_80"]).all()

    write(source, 500, other=1.5)
    piped = pd.read_csv(io.StringIO(cli("predict", "site").out))
    pd.testing.assert_frame_equal(piped, pd.read_csv(output / "forecast.csv"))
    columns = ["forecast", "lo_80", "hi_80"]
    np.testing.assert_allclose(piped[columns], from_file[columns])

    cli("export", "site", "model")
    cli("predict", "model", source, "--output", "g.csv")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "g.csv")[columns], piped[columns])
    assert fp.load(tmp_path / "model").card.version == 1


def test_the_gate_promotion_rollback_and_pruning_say_what_serves(cli, tmp_path):
    write(tmp_path / "data/load.csv", other=1.5)
    once = ("run", "load", "--target", "load", *FAST)
    assert "forecast-pipeline run load" in cli("predict", "load", status=2).err
    cli(*once)
    printed = cli(*once, "--seed", "1").out
    assert all(word in printed for word in ("waiting", "comes from version 1", "--promote"))
    assert "Version 2 is deployed" in cli(*once, "--seed", "1", "--promote").out

    def serving():
        return set(pd.read_csv(tmp_path / "output/load/forecast.csv")["model_version"])

    assert serving() == {2}
    cli("rollback", "load")  # the file cannot be read without the one-off --target
    assert serving() == {1}
    assert "deployed, pinned" in cli("versions", "load").out
    assert "pinned" in cli("retrain", "load", "--workers", "1").out
    cli("release", "load")
    assert "pinned" not in cli("versions", "load").out.split("When")[0]
    assert "no version 7" in cli("export", "load", "m", "--version", "7", status=2).err

    before = set(contents(tmp_path / "output/load"))
    assert "would remove" in cli("prune", "--keep", "1", "--dry-run").out
    assert set(contents(tmp_path / "output/load")) >= before
    cli("prune", "--keep", "1")
    assert before - set(contents(tmp_path / "output/load"))
    assert not (tmp_path / "data/load.toml").exists()


def test_an_experiment_is_kept_beside_its_dataset(cli, tmp_path):
    write(tmp_path / "data/load.csv")
    (tmp_path / "data/load.toml").write_text("lower_bound = 0")
    cli("run", "load", "--experiment", "lstm", "--model", "lstm", *FAST)
    flags = tomllib.loads((tmp_path / "data/load-lstm.toml").read_text())["flags"]
    assert (flags["model"], flags["lower_bound"], "workers" in flags) == ("lstm", 0, False)
    assert (tmp_path / "output/load-lstm/report.html").exists()
    assert not (tmp_path / "output/load").exists()
    (tmp_path / "data/load-mine.toml").write_text('file = "load.csv"\nhorizon = 3')
    assert "another name" in cli("run", "load", "--experiment", "mine", status=2).err


def test_one_broken_dataset_stops_no_other_and_failed_searches_say_why(cli, tmp_path):
    write(tmp_path / "data/good.csv"), write(tmp_path / "data/bad.csv", 5)
    diverging = ["--set=learning_rate=1e30", "--set=clip=none", "--set=descent=sgd"]
    printed = cli("run", *FAST, *diverging, status=2)
    assert "Error in bad: Too few rows" in printed.err
    assert "No search succeeded" in printed.out
    assert "Lower `learning_rate`" in printed.out
    assert len(pd.read_csv(tmp_path / "output/good/forecast.csv")) == 6
