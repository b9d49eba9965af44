import dataclasses
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.report.sections.reproduce import command
from forecast_pipeline.schema import changed
from forecast_pipeline.settings import parse_assignments, preset_names, resolve
from forecast_pipeline.stages.order import materialize
from forecast_pipeline.storage import records
from forecast_pipeline.storage.project import Project
from forecast_pipeline_tests.report.pages import HOSTILE_TARGET, figures, labels, source, table, words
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
    assert table(compared, "error_by_hour_of_day")["champion"].tolist() == pytest.approx(by_hour.tolist())
    change = table(compared, "leaderboard").set_index("model")["change"]
    assert change["naive"] == pytest.approx(metrics["rmse"]["naive"] / metrics["rmse"]["champion"] - 1)


def test_every_figure_is_also_a_file_and_carries_the_unit(compared):
    assert figures(compared) >= {
        *("forecast", "test_typical", "test_worst", "leaderboard", "error_by_steps_ahead", "coverage"),
        *("error_distribution", "convergence_by_trials", "convergence_by_seconds", "repeats", "split"),
        *("parallel_coordinates", "training_validation", "training_loss"),
    }
    assert source(compared).count("<img") == len(figures(compared))
    assert "RMSE (load)" in labels(compared, "error_by_steps_ahead")


def test_the_page_needs_no_other_file_and_names_no_folder(compared):
    assert all(
        a.startswith(("data:", "#")) for a in re.findall(r'(?:src|srcset|href)="([^"]*)', source(compared))
    )
    assert str(compared.project.root.parent) not in source(compared)


def test_repeats_get_their_spread_and_two_are_called_too_few(compared):
    repeats, summary = table(compared, "repeats"), table(compared, "optimizers").set_index("optimizer")
    stored = [r["rmse"] for r in compared.artifacts.current("test_metrics/gwo").summary["repeats"]]
    assert repeats[repeats["optimizer"] == "gwo"]["rmse"].tolist() == pytest.approx(stored)
    assert summary.loc["gwo", "scaled_rmse_sd"] == pytest.approx(np.std(stored, ddof=1))
    assert "2 repeats are too few" in words(compared)


def test_full_length_trials_get_a_figure_of_their_own(compared):
    drawn = labels(compared, "convergence_full_length")
    assert "gwo-bo" in drawn and "gwo" not in drawn


def test_the_ablation_sets_tuning_against_the_same_structure_untuned(compared):
    row = table(compared, "ablation").set_index("step").loc["Tuning by gwo"]
    rmse = pd.read_csv(compared.output / "metrics.csv").set_index("model")["rmse"]
    assert row["change"] == pytest.approx(rmse["gwo"] / rmse["hand_set_transformer_bilstm"] - 1)


def test_repairs_are_listed(compared):
    assert table(compared, "repairs")["count"].tolist() == [2]
    assert table(compared, "repairs")["detail"][0] in words(compared)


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
    assert table(panel, "leaderboard")["scaled_rmse"].is_monotonic_increasing
    assert "the 3 series were off by" in words(panel)
    assert set(table(panel, "error_by_series")["unique_id"]) == {"变电站", "'=1+1", "a'; drop"}
    assert "Too short to be trained on or scored: <img src=x>" in words(panel)
    assert "fallback for <img src=x>: the series is too short" in words(panel)


def test_users_names_stay_text(panel):
    assert "<script" not in source(panel) and "<img src=x" not in source(panel)
    assert HOSTILE_TARGET in words(panel)
    assert HOSTILE_TARGET in labels(panel, "split")


def test_a_constant_series_without_times_gets_a_whole_report(tmp_path):
    dataset, verdict = reported(tmp_path, pd.DataFrame({"load": np.zeros(300)}), horizon=1)
    assert verdict.startswith("Nothing beats persistence") and "exactly" in verdict
    assert not re.search(r"\b(nan|inf|None)\b", words(dataset))
    assert "row" in labels(dataset, "forecast")


def test_with_no_entrant_the_report_says_why(tmp_path):
    dataset, verdict = reported(tmp_path, hourly_load(), learning_rate=1e30, descent="sgd", clip="none")
    assert "No tuned network took part" in verdict
    assert "gwo is left out. All 3 trials diverged" in words(dataset)


def test_day_ahead_scores_on_observed_weather_are_labelled(tmp_path):
    frame = hourly_load(1200).assign(temp=np.random.default_rng(0).normal(size=1200))
    dataset, verdict = reported(
        tmp_path, frame, target="load", future_covariates=["temp"], issue_time="10:00", timezone="Asia/Tokyo"
    )
    assert "Scores assume perfect weather" in verdict and "fallback" in verdict
    assert pd.read_csv(dataset.output / "metrics.csv")["perfect_weather"].all()
    assert "the next day, issued at 10:00" in words(dataset)


@pytest.mark.parametrize("preset", [None, *preset_names()])
def test_the_command_gives_the_same_settings_again(preset):
    own = {"target": 'a\'; "b" 负', "split": [0.6, 0.2, 0.2], "space": {"noise": {"low": 0, "high": 0.1}}}
    settings = resolve(own | {"preset": preset, "anchor": True, "dropout": 0.1, "optimizers": ["woa", "bo"]})
    stored = records.from_json(records.to_json({"changed": changed(settings)}), None)["changed"]
    options = shlex.split(" ".join(command("x.csv", stored)))[3:]
    pairs = list(zip(options[::2], options[1::2], strict=True))
    again = parse_assignments(value for flag, value in pairs if flag == "--set")
    again["optimizers"] = [value for flag, value in pairs if flag == "--optimizer"]
    assert resolve(again) == dataclasses.replace(settings, preset=None)


def test_the_command_names_files_without_their_folders_and_no_machine():
    settings = {
        "file": "/a/x.csv",
        "weather_file": "/home/me/w.csv",
        "pretrained": "/home/me/c",
        "scheduler": "b",
    }
    assert shlex.split(" ".join(command("x.csv", settings)))[3:] == [
        *("--set", 'weather_file="w.csv"'),
        *("--set", 'pretrained="c"'),
    ]


def test_in_a_browser_every_figure_loads_and_nothing_overflows(compared, panel):
    playwright = pytest.importorskip("playwright.sync_api")
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((panel.project.output / "index.html").as_uri())
        page.get_by_role("link", name=panel.name).click()
        for address in (page.url, (compared.output / "report.html").as_uri()):
            for media, width in (("screen", 1200), ("screen", 375), ("print", 688)):
                page.set_viewport_size({"width": width, "height": 800})
                page.emulate_media(media=media)
                page.goto(address)
                assert page.evaluate("document.images.length") > 10
                assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
                assert page.evaluate("document.documentElement.scrollWidth") <= width, (media, width)
    assert all(address.startswith(("file:", "data:")) for address in requests)
