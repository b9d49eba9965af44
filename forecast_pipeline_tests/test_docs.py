"""The examples of the manual run, and its table of settings is the schema's."""

import re
import shlex
import tomllib
from pathlib import Path

import duckdb
import numpy as np
import pytest

from forecast_pipeline.cli import main
from forecast_pipeline.errors import UserError
from forecast_pipeline.settings import resolve, resolving
from forecast_pipeline.settings.reference import reference_page
from forecast_pipeline_tests.defs.operating import Operator
from forecast_pipeline_tests.samples import QUICK, hourly_load, tuned_dataset

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(encoding="utf-8"), re.S | re.M)
    assert found
    return found


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A folder with the examples' file, in which the defaults are those of a quick run."""
    validate, quick = resolving._validate, QUICK | {"trials": 1}
    monkeypatch.setattr(resolving, "_validate", lambda values: validate(quick | values))
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DAGSTER_HOME", raising=False)
    hourly_load().assign(temperature=np.arange(480) % 7).to_csv("load.csv", index=False)
    return tmp_path


def test_the_settings_page_is_current():
    page = (DOCS / "settings.md").read_text(encoding="utf-8")
    assert page == reference_page(), "Run: forecast-pipeline settings > docs/settings.md"
    assert set(re.findall(r"^\| `(\w+)`", page, re.M)) == set(resolving.FIELDS)


@pytest.mark.parametrize("page", ["settings.md", "forecasting.md", "forecasters.md", "methods.md"])
def test_the_toml_examples_are_valid_settings(page):
    for block in blocks(page, "toml"):
        assert resolve(tomllib.loads(block)) != resolve({})


def test_the_python_examples_run(folder):
    names = {}
    exec(blocks("../README.md", "python")[0], names)
    for block in blocks("python.md", "python"):
        exec(block, names)
    np.testing.assert_allclose(names["values"][0], names["forecast"]["forecast"], rtol=1e-5)
    assert names["result"].report == folder / "grid/output/north/report.html"
    assert all((folder / name).stat().st_size > 10_000 for name in ("load.html", "forecast.png", "test.png"))
    np.testing.assert_allclose(names["parts"].iloc[:, 3:].sum(axis=1), names["forecast"]["forecast"])


def test_the_forecaster_of_the_manual_is_short_and_competes(folder, registry):
    (block,), names = blocks("forecasters.md", "python"), {"__name__": __name__}
    exec(block, names)
    assert len(block.splitlines()) < 30 and "fading" in set(names["model"].metrics["model"])


def run_commands(page):
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *arguments = shlex.split(line)
        assert (program, main(arguments)) == ("forecast-pipeline", 0), line


def test_the_commands_run(folder):
    run_commands("cli.md")
    assert all((folder / name).exists() for name in ("tomorrow.csv", "range.parquet", "parts.csv"))


def test_the_backtest_runs_as_a_command_as_a_call_and_as_a_job(folder, capsys):
    run_commands("backtest.md")
    printed, names = capsys.readouterr().out, {}
    exec(blocks("backtest.md", "python")[0], names)
    replay = names["replay"]
    assert all(text in printed for text in ("refit 2 of 2", "RMSE by month", "2023-01", replay.verdict))
    assert replay.artifact.cached and replay.predictions["trained_until"].nunique() == 2
    assert "RMSE by month" in replay._repr_html_() and names["figure"]._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(UserError, match="`horizon` is fixed by the tune"):
        names["fp"].backtest("load", horizon=3)

    operator = Operator(replay.dataset.project)
    assert operator.run("run_backtest", backtest_refits=2).success
    shown, scores = operator.shown("backtest"), replay.metrics.set_index("model")["rmse"]
    assert (shown["refits"], shown["rmse"]) == (2, pytest.approx(scores["champion"], rel=1e-5))
    assert {row.data["period"] for row in shown["by_month"].records} == {"2023-01"}


def test_the_sql_examples_find_trials(tmp_path):
    dataset = tuned_dataset(tmp_path, hourly_load())
    with duckdb.connect(dataset.project.trials.database, read_only=True) as database:
        best, so_far, by_setting = (database.sql(query).df() for query in blocks("trials.md", "sql"))
        documented = set(re.findall(r"`(\w+)`", (DOCS / "trials.md").read_text(encoding="utf-8")))
        assert set(database.table("trials").columns) <= documented
    assert best["best"].item() == so_far["best"].min() and by_setting["trials"].sum() == QUICK["trials"]


def test_every_link_leads_to_a_file():
    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        links = re.findall(r'(?:\]\(|src=")(?!https?:|#)([^)#"]+)', page.read_text(encoding="utf-8"))
        assert [link for link in links if not (page.parent / link).exists()] == [], page.name
