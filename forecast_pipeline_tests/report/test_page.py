import contextlib
import dataclasses
import html
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.cli import main
from forecast_pipeline.report.evidence import Home
from forecast_pipeline.report.sections import optimizers
from forecast_pipeline.report.sections.reproduce import command
from forecast_pipeline.schema import changed
from forecast_pipeline.settings import parse_assignments, preset_names, resolve
from forecast_pipeline.stages.order import materialize
from forecast_pipeline.storage import checksums, records
from forecast_pipeline.storage.project import Project
from forecast_pipeline_tests.report.pages import (
    HOSTILE_SERIES,
    HOSTILE_TARGET,
    figures,
    labels,
    source,
    table,
    words,
)
from forecast_pipeline_tests.samples import hourly_load, tuned_dataset


@pytest.fixture
def copy(compared, tmp_path):
    shutil.copytree(compared.project.root, tmp_path / "copy")
    return dataclasses.replace(compared, project=Project(tmp_path / "copy"))


def reported(root, frame, **settings):
    dataset = tuned_dataset(root, frame, **settings)
    return dataset, materialize(dataset, "comparison_report").summary["verdict"]


def test_the_published_scores_follow_from_the_published_predictions(compared):
    predictions = pd.read_parquet(compared.output / "test_predictions.parquet")
    metrics = pd.read_csv(compared.output / "metrics.csv").set_index("model")
    assert {"champion", "naive", "seasonal_naive", "linear", "gwo", "gwo-bo"} <= set(metrics.index)
    assert list(metrics.columns[:6]) == ["rmse", "mae", "mape", "smape", "mase", "r2"]
    squared = (predictions["champion"] - predictions["y"]) ** 2
    assert f"{np.sqrt(squared.mean()):.3f}" in words(compared)
    by_hour = squared.groupby(predictions["ds"].dt.hour).mean() ** 0.5
    assert table(compared, "error_by_hour_of_day")["Champion"].tolist() == pytest.approx(by_hour.tolist())
    change = table(compared, "leaderboard").set_index("Key")["Against champion (%)"] / 100
    assert change["naive"] == pytest.approx(metrics["rmse"]["naive"] / metrics["rmse"]["champion"] - 1)


def test_every_figure_is_also_a_file_and_carries_the_unit(compared):
    assert figures(compared) >= {
        *("forecast", "test", "error_by_steps_ahead", "coverage"),
        *("error_distribution", "convergence_by_trials", "convergence_by_seconds", "repeats", "split"),
        *("parallel_coordinates", "training_validation", "training_loss"),
    }
    assert source(compared).count("<img") == len(figures(compared))
    assert all(labels(compared, name)[0] == "load: load" for name in figures(compared))
    assert "RMSE (load)" in labels(compared, "error_by_steps_ahead")


@pytest.mark.parametrize("name", ["compared", "panel", "day_ahead"])
def test_every_file_is_linked_every_link_has_its_file_and_no_folder_is_named(name, request):
    dataset = request.getfixturevalue(name)
    markup = source(dataset).partition("<script")[0]
    assert all(address.startswith("data:") for address in re.findall(r'src="([^"]*)', markup))
    links = {(dataset.output / link).resolve() for link in re.findall(r'<a [^>]*href="([^"]*)', markup)}
    assert all(path.is_file() for path in links)
    saved = {*dataset.output.glob("figures/*"), *dataset.output.glob("tables/*")}
    assert links >= saved | {dataset.project.output / "index.html"}
    assert str(dataset.project.root.parent) not in source(dataset)


def test_a_tables_file_has_the_columns_of_the_page(compared):
    shown = re.findall(r'id="table-(\w+)".*?<thead>(.*?)</thead>', source(compared), re.DOTALL)
    assert len(shown) > 12
    for name, head in shown:
        titles = [html.unescape(title) for title in re.findall(r"<th [^>]*>(.*?)</th>", head)]
        assert [column for column in table(compared, name) if column != "Key"] == titles


def test_a_model_has_one_cost_and_one_trial_number(compared):
    searches = table(compared, "optimizers").set_index("Key")
    board = table(compared, "leaderboard").set_index("Key")
    for name in ("gwo", "gwo-bo"):
        in_dagster = compared.artifacts.current(f"search_result/{name}").summary
        assert [searches["Cost (s)"][name], board["Cost (s)"][name]] == pytest.approx(
            [in_dagster["seconds"]] * 2
        )
        assert searches["Winning trial"][name] == in_dagster["trial"]
    assert board["Model"]["gwo"] == "Transformer-BiLSTM, tuned by grey wolf"


@pytest.mark.parametrize("order", [["gwo", "random"], ["random", "gwo"]])
def test_a_test_between_optimizers_says_which_is_better(order):
    scores = pd.DataFrame({"gwo": np.arange(8.0), "random": np.arange(8.0) * 1.1 + 1})[order]
    finding, (pairs,) = optimizers.paired_findings({"test": scores})
    assert finding == "Grey wolf is better than random search by more than chance (test)."
    assert pairs.saved.loc[0, ["Ahead", "Repeats won", "Repeats lost"]].tolist() == ["grey wolf", 8, 0]


def test_the_worst_days_are_local_dates_ranked_by_their_miss(day_ahead):
    rows = pd.read_parquet(day_ahead.output / "test_predictions.parquet")
    worst = (
        (rows["champion"] - rows["y"]).abs().groupby(rows["ds"].dt.strftime("%Y-%m-%d")).mean().nlargest(5)
    )
    listed = table(day_ahead, "worst_days")
    assert listed["Worst dates"].tolist() == worst.index.tolist()
    assert listed["Off by"].tolist() == pytest.approx(worst.tolist())


def test_the_parts_add_up_to_the_peak_of_the_forecast(day_ahead):
    parts, coming = table(day_ahead, "explanation").set_index("Part"), table(day_ahead, "forecast")
    assert set(parts.index) == {"The typical course", "Recent readings", "temp"}
    assert parts["At the peak"].sum() == pytest.approx(coming["Forecast"].max())
    assert (
        f"The peak is {coming['Forecast'].max():.1f} at {coming['Time'][coming['Forecast'].idxmax()]}"
        in words(day_ahead)
    )


def test_a_model_that_no_longer_loads_costs_only_the_explanation(copy):
    (copy.versions.deployed() / "anchor.safetensors").write_bytes(b"")
    shutil.rmtree(copy.output / "artifacts" / "comparison_report")
    materialize(copy, "comparison_report")
    assert "Its parts are not on this page" in words(copy) and "The peak is" in words(copy)


def test_the_users_forecast_has_a_row_and_a_test(day_ahead):
    row = table(day_ahead, "leaderboard").set_index("Key").loc["'=vendor"]
    assert row["Model"] == "Your forecast “=vendor”" and row["p"] < 0.05
    assert re.search(
        r"RMSE is \d+% lower than that of your forecast “=vendor”, a gap too large", words(day_ahead)
    )


def test_a_panel_shows_where_a_baseline_wins(panel):
    rows = pd.read_parquet(panel.output / "test_predictions.parquet")
    misses = rows[["champion", "naive", "seasonal_naive", "linear", "seasonal_profile"]].sub(
        rows["y"], axis=0
    )
    misses = misses.abs().groupby(rows["unique_id"]).mean()
    change = 100 * (misses["champion"] / misses.drop(columns="champion").min(axis=1) - 1)
    assert table(panel, "error_by_series")["Against it (%)"].tolist() == pytest.approx(
        sorted(change, reverse=True), abs=1e-3
    )


def test_repeats_get_their_spread_and_two_are_called_too_few(compared):
    repeats, summary = table(compared, "repeats"), table(compared, "optimizers").set_index("Key")
    stored = [r["rmse"] for r in compared.artifacts.current("test_metrics/gwo").summary["repeats"]]
    assert repeats[repeats["Key"] == "gwo"]["Test RMSE"].tolist() == pytest.approx(stored)
    assert summary.loc["gwo", "Test RMSE, sd"] == pytest.approx(np.std(stored, ddof=1))
    assert "2 repeats are too few" in words(compared)


def test_full_length_trials_get_a_figure_of_their_own(compared):
    drawn = labels(compared, "convergence_full_length")
    assert "grey wolf, then Bayesian" in drawn and "grey wolf" not in drawn


def test_the_ablation_sets_tuning_against_the_same_structure_untuned(compared):
    row = table(compared, "ablation").set_index("Step").loc["Tuning by grey wolf"]
    rmse = pd.read_csv(compared.output / "metrics.csv").set_index("model")["rmse"]
    assert row["Change (%)"] / 100 == pytest.approx(rmse["gwo"] / rmse["hand_set_transformer_bilstm"] - 1)


def test_repairs_are_listed(compared):
    assert table(compared, "repairs")["Count"].tolist() == [2]
    assert table(compared, "repairs")["Detail"][0] in words(compared)


def test_unchanged_inputs_rewrite_nothing_and_load_no_heavy_library(compared):
    published = [
        p for p in compared.project.output.rglob("*") if p.suffix in (".html", ".svg", ".csv", ".parquet")
    ]
    before = [path.stat().st_mtime_ns for path in published]
    script = (
        "import sys; from forecast_pipeline.storage.project import Project;"
        "from forecast_pipeline.stages.order import materialize;"
        "assert materialize(Project(sys.argv[1]).dataset('load'), 'comparison_report').cached;"
        "assert 'matplotlib' not in sys.modules;"
        "import forecast_pipeline.report.page, forecast_pipeline.report.previews;"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, compared.project.root], check=True, timeout=120)
    assert [path.stat().st_mtime_ns for path in published] == before


def test_without_a_forecast_the_report_says_so_and_leaves_no_stale_figure(copy):
    shutil.rmtree(copy.output / "artifacts" / "forecast")
    (copy.output / "metrics.csv").unlink()
    assert not materialize(copy, "comparison_report").cached
    assert "No forecast has been issued yet" in words(copy)
    assert "forecast" not in figures(copy) and not (copy.output / "tables" / "forecast.csv").exists()
    assert (copy.output / "metrics.csv").exists()


def test_a_forecast_from_another_model_than_the_champion_is_flagged(copy):
    changed_champion = dataclasses.replace(copy, settings=dataclasses.replace(copy.settings, lower_bound=0.0))
    materialize(changed_champion, "champion")
    assert "not from this champion" in materialize(changed_champion, "comparison_report").summary["verdict"]


def test_an_optimizer_that_was_asked_for_and_stored_nothing_is_listed(copy):
    asked = dataclasses.replace(copy, settings=dataclasses.replace(copy.settings, optimizers=("gwo", "pso")))
    materialize(asked, "champion")
    assert (
        "Left out of the comparison: particle swarm."
        in materialize(asked, "comparison_report").summary["verdict"]
    )


def test_a_search_cut_short_is_called_partial(copy):
    search = copy.artifacts.current("search_result/gwo")
    (search.path / "summary.json").write_text(records.to_json(search.summary | {"complete": False}))
    checksums.seal(search.path)
    shutil.rmtree(copy.output / "artifacts" / "comparison_report")
    assert (
        "partial: the time limit cut grey wolf short"
        in materialize(copy, "comparison_report").summary["verdict"]
    )


def test_the_index_sets_experiments_on_the_same_rows_together(copy):
    for name, frame in (("load-seed 1", hourly_load(1200).drop([50, 51])), ("load-other", hourly_load())):
        reported(copy.project.root, frame, name=name, seed=1)
    index = (copy.project.output / "index.html").read_text(encoding="utf-8")
    assert re.findall(r'href="(.*)/report.html"', index) == ["load", "load-seed%201", "load-other"]
    assert index.count("Scored on the same values as load.") == 1


def test_a_panel_is_ranked_by_scaled_error_with_scores_per_series(panel):
    assert table(panel, "leaderboard")["Scaled RMSE"].is_monotonic_increasing
    assert "the 3 series were off by" in words(panel)
    assert set(table(panel, "error_by_series")["Series"]) == {"变电站", "'=1+1", "a'; drop"}
    assert f"Too short to be trained on or scored: {HOSTILE_SERIES}" in words(panel)
    assert f"fallback for {HOSTILE_SERIES}: the series is too short" in words(panel)


def test_users_names_stay_text(panel):
    assert source(panel).count("</script>") == 4 and "<img src=x" not in source(panel)
    assert HOSTILE_TARGET in words(panel)
    assert HOSTILE_TARGET in labels(panel, "split")


def test_a_constant_series_without_times_gets_a_whole_report(constant):
    dataset, verdict = constant, constant.artifacts.current("comparison_report").summary["verdict"]
    assert verdict.startswith("Nothing beats persistence") and "exactly" in verdict
    assert not re.search(r"\b(nan|inf|None)\b", words(dataset))
    assert "row" in labels(dataset, "forecast")


def test_with_no_entrant_the_report_says_why(tmp_path):
    dataset, verdict = reported(tmp_path, hourly_load(), learning_rate=1e30, descent="sgd", clip="none")
    assert "No tuned network took part" in verdict
    assert "Left out of the comparison: grey wolf. All 3 trials diverged" in words(dataset)


def test_day_ahead_scores_on_observed_weather_are_labelled(day_ahead):
    dataset = day_ahead
    assert (
        "Scores assume perfect weather" in dataset.artifacts.current("comparison_report").summary["verdict"]
    )
    assert pd.read_csv(dataset.output / "metrics.csv")["perfect_weather"].all()
    assert "the next day, issued at 10:00" in words(dataset)


@pytest.mark.parametrize("preset", [None, *preset_names()])
def test_the_command_gives_the_same_settings_again(preset):
    own = {"target": 'a\'; "b" 负', "split": [0.6, 0.2, 0.2], "space": {"noise": {"low": 0, "high": 0.1}}}
    settings = resolve(own | {"preset": preset, "anchor": True, "dropout": 0.1, "optimizers": ["woa", "bo"]})
    stored = records.from_json(records.to_json({"changed": changed(settings)}), None)["changed"]
    options = shlex.split(" ".join(command("x", stored, Home(Path("/p"), {}))))[3:]
    pairs = list(zip(options[::2], options[1::2], strict=True))
    again = parse_assignments(value for flag, value in pairs if flag == "--set")
    again["optimizers"] = [value for flag, value in pairs if flag == "--optimizer"]
    assert resolve(again) == dataclasses.replace(settings, preset=None)


def test_the_command_names_no_folder_outside_the_project_no_machine_and_no_secret():
    settings = {
        "file": "https://me:secret@example.org/x.csv",
        "database": "postgresql://me:secret@example.org/db",
        "weather_file": "/home/me/project/data/w.csv",
        "init_from": "/home/me/stored",
        "pretrained": "/home/me/c",
        "scheduler": "b",
    }
    home = Home(Path("/home/me/project"), {"init_from": "/home/me/stored"})
    assert shlex.split(" ".join(command("x", settings, home)))[2:] == [
        *("x", "--set", 'weather_file="data/w.csv"'),
        *("--set", 'pretrained="c"'),
    ]


def test_the_command_undoes_what_the_run_overrode_in_the_toml():
    assert command("-x", {}, Home(Path("/p"), {"refit": False}))[1:] == ["--set refit=true", "-- -x"]


def test_the_command_finds_its_rows_from_the_project_folder_and_gives_the_same_champion(panel, tmp_path):
    shutil.copytree(panel.project.root, root := tmp_path / "copy")
    arguments = shlex.split(
        html.unescape(re.sub("<[^>]+>", "", re.findall("<pre>(.*)</pre>", source(panel))[0]))
    )
    with contextlib.chdir(root):
        assert main([*arguments[1:], "--workers", "1", "--device", "cpu"]) == 0
    again = Project(root).artifacts(panel.name).current("champion")
    assert again.summary["metrics"] == panel.artifacts.current("champion").summary["metrics"]
