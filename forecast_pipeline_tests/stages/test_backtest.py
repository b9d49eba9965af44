"""A backtest issues what operation would have, says what it scores, and continues where it stopped."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.api.backtesting import BacktestResult
from forecast_pipeline.api.scores import by_period
from forecast_pipeline.errors import UserError
from forecast_pipeline.evaluation.periods import RIVALS
from forecast_pipeline.evaluation.selection import Selection
from forecast_pipeline.search.workers.threads import ThreadWorkers
from forecast_pipeline.serving.model import Model
from forecast_pipeline.stages import refits
from forecast_pipeline.stages.order import materialize, phase
from forecast_pipeline.stages.run import Run
from forecast_pipeline_tests.samples import hourly_load, make_dataset, tuned_dataset

FAST = {"trials": 1, "steps": 6, "forecasters": {"trees": {"rounds": 8}}}
PANEL = FAST | {"target": "load", "series_id": "site", "future_covariates": ["wind"]}
KEYS = ["unique_id", "cutoff", "ds"]
VALIDATED_UNTIL = pd.Timestamp("2023-01-31 23:00")


def sites():
    """Two series, of which the second begins a day later."""
    wind = np.random.default_rng(2).normal(size=480)
    north, south = (hourly_load(seed=seed, start="2023-01-14 23:00").assign(wind=wind) for seed in (0, 1))
    rows = pd.concat([north.assign(site="north"), south[24:].assign(site="south")], ignore_index=True)
    return rows.assign(load=rows["load"] + 5 * rows["wind"])


def weather():
    """Issued twice a day, each time with errors of its own."""
    truth, random = sites()[:480].set_index("time")["wind"], np.random.default_rng(3)
    return pd.concat(
        pd.DataFrame(
            {"issued_at": issue, "time": ahead.index, "wind": ahead + random.normal(0, 0.3, len(ahead))}
        )
        for issue in truth.index[::12]
        for ahead in [truth[issue : issue + pd.Timedelta("24h")]]
    )


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """Every model is a member, so that the backtest has to replay each kind."""
    root, choose = tmp_path_factory.mktemp("backtest"), Selection.members
    weather().to_csv(root / "weather.csv", index=False)

    def everyone(self, entered, blend=True):
        shares = {own.name: self.forecasts[own.name].forecast.quantiles is not None for own in entered}
        members = (
            replace(own, weight=1 / len(shares), spread=shares[own.name] / sum(shares.values()))
            for own in entered
        )
        return tuple(members) if blend else choose(self, entered, blend)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Selection, "members", everyone)
        dataset = tuned_dataset(root, sites(), weather_file=str(root / "weather.csv"), **PANEL)
    assert {"gwo", "trees", "linear"} <= set(dataset.artifacts.current("champion").summary["weights"])
    return root


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """The project as it stood during `whole`, after two of three refits: what `kill -9` then would leave."""
    return tmp_path_factory.mktemp("killed")


@pytest.fixture(scope="module")
def whole(tuned, killed, tmp_path_factory):
    root = shutil.copytree(tuned, tmp_path_factory.mktemp("whole"), dirs_exist_ok=True)

    def copy(progress):
        if (progress.counting, progress.done) == ("refit", 2):
            shutil.copytree(root, killed, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.lock"))

    return replayed(panel(root), Run(copy))


@pytest.fixture
def root(tuned, tmp_path):
    return shutil.copytree(tuned, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def trainings(monkeypatch):
    """The time up to which each training learns."""
    seen, train = [], refits.Refits._train
    monkeypatch.setattr(refits.Refits, "_train", lambda *given: seen.append(given[1].until) or train(*given))
    return seen


def panel(root, rows=None, **settings):
    settings = PANEL | {"weather_file": str(root / "weather.csv"), "backtest_refits": 3} | settings
    return make_dataset(root, sites() if rows is None else rows, **settings)


def replayed(dataset, run=Run()):
    *_, made = (materialize(dataset, stage, run=run) for stage in phase("run_backtest")[:-1])
    return BacktestResult(dataset, made)


def test_it_forecasts_the_rows_that_chose_nothing_and_trains_when_the_schedule_would(whole):
    predictions = pd.read_parquet(whole.dataset.output / "backtest_predictions.parquet")
    tested = pd.read_parquet(whole.dataset.artifacts.current("champion").path / "test_predictions.parquet")
    pd.testing.assert_frame_equal(predictions[[*KEYS, "y"]], tested[[*KEYS, "y"]])
    assert set(predictions) - set(tested) == {"trained_until"}
    # Of the start and the three nights at 02:00, the first three.
    nights = [VALIDATED_UNTIL, pd.Timestamp("2023-02-01 02:00"), pd.Timestamp("2023-02-02 02:00")]
    expected = [max(night for night in nights if night <= cutoff) for cutoff in predictions["cutoff"]]
    assert list(predictions["trained_until"]) == expected
    assert whole.notes == [
        "`retrain_cron` would train 4 times in this period, and the backtest trains 3 times."
    ]
    assert not whole.metrics["chose_champion"].any()


def test_a_forecast_is_that_of_a_model_retrained_on_the_rows_and_weather_known_then(whole, root):
    until, cutoff = pd.Timestamp("2023-02-02 02:00"), pd.Timestamp("2023-02-02 17:00")
    rows, issued = sites(), weather()
    issued[issued["issued_at"] <= until].to_csv(root / "weather.csv", index=False)
    dataset = panel(root, rows[rows["time"] <= until])
    for stage in ("raw_series", "clean_series", "deployed_model"):
        materialize(dataset, stage, run=Run(promote=True))
    model, known = Model.load(dataset.versions.deployed()), issued[issued["issued_at"] <= cutoff]
    live = model.predict(rows[rows["time"] <= cutoff], weather=known, as_of=cutoff)
    own = whole.predictions[whole.predictions["cutoff"] == cutoff]
    assert set(own["trained_until"]) == {until} and not live["fallback"].any()
    np.testing.assert_allclose(own["champion"], live["forecast"], rtol=1e-5)


def test_rows_and_weather_after_a_cutoff_do_not_change_its_forecast(whole, root):
    cutoff, rows, issued = pd.Timestamp("2023-02-02 02:00"), sites(), weather()
    later = rows["time"] > cutoff
    rows.loc[later, ["load", "wind"]] = np.random.default_rng(0).normal(-50, 400, (later.sum(), 2))
    issued.loc[(issued["issued_at"] > cutoff).to_numpy(), "wind"] += 3
    issued.to_csv(root / "weather.csv", index=False)
    before, after = (own.predictions.drop(columns="y") for own in (whole, replayed(panel(root, rows))))
    early = before["cutoff"] <= cutoff
    pd.testing.assert_frame_equal(after[early], before[early], rtol=1e-6)
    assert (after["champion"] != before["champion"])[~early].all()


def test_the_scores_by_month_and_in_total_are_those_of_the_forecasts(root):
    result = replayed(panel(root, backtest_start="2023-01-30", backtest_refits=2))
    rows, periods = result.predictions, result.periods.set_index(["by", "period", "model"])
    assert rows["ds"].min() == pd.Timestamp("2023-01-30")
    for month, own in rows.groupby(rows["ds"].dt.strftime("%Y-%m")):
        for model in ("champion", "seasonal_naive"):
            scores, errors = periods.loc["month", month, model], own[model] - own["y"]
            assert (scores["rmse"], scores["bias"]) == pytest.approx(
                (np.sqrt((errors**2).mean()), errors.mean())
            )
        held = (own["champion-lo-80"] <= own["y"]) & (own["y"] <= own["champion-hi-80"])
        assert periods.loc[("month", month, "champion"), "coverage_80"] == pytest.approx(held.mean())
    total = pd.read_csv(root / "output/load/backtest_metrics.csv", index_col="model")
    assert total["mae"]["linear"] == pytest.approx((rows["linear"] - rows["y"]).abs().mean())

    # January chose the champion, and every table says so.
    assert list(periods.xs(("month", "champion"), level=["by", "model"])["chose_champion"]) == [True, False]
    assert total["chose_champion"].all()
    share = (rows["ds"] <= VALIDATED_UNTIL).mean()
    assert result.notes[0].startswith(
        f"{share:.0%} of the values lie up to 2023-01-31 23:00, in the rows that chose"
    )
    later = periods.loc[("rows", "later", "champion"), "scaled_rmse"]
    assert f"On the later values alone, its scaled RMSE is {later:.4f}" in result.notes[0]


@pytest.mark.parametrize("damaged", [0, 1])
def test_a_killed_backtest_resumes_with_the_same_result(whole, killed, tmp_path, trainings, damaged):
    dataset = panel(shutil.copytree(killed, tmp_path, dirs_exist_ok=True))
    assert not (dataset.output / "backtest_predictions.parquet").exists()
    for path in sorted(dataset.output.glob("cache/*/backtest/*/test.safetensors"))[:damaged]:
        path.write_bytes(path.read_bytes()[:-8] + bytes(8))
    pd.testing.assert_frame_equal(replayed(dataset).predictions, whole.predictions)
    replayed(dataset)
    assert len(trainings) == 1 + damaged


def test_a_time_limit_gives_a_part_which_later_runs_finish_although_rows_arrive(whole, root, trainings):
    first = replayed(panel(root), Run(deadline=1))
    assert not first.complete and "cut the backtest short, after 1 of 3 refits" in first.notes[0]
    assert set(first.predictions["trained_until"]) == {VALIDATED_UNTIL}
    more = sites()[:12].assign(time=pd.date_range("2023-02-03 23:00", periods=12, freq="h"))
    last = replayed(panel(root, pd.concat([sites(), more])))
    assert last.complete and len(trainings) == len(set(trainings)) == 4
    pd.testing.assert_frame_equal(last.predictions, whole.predictions)
    assert "Run it again to add the rows that came since" in last.notes[0]


def test_the_networks_train_on_the_projects_workers(root, monkeypatch):
    asked, jobs = [], []

    class Counting(ThreadWorkers):
        def run(self, data, own):
            jobs.extend(own)
            return super().run(data, own)

    monkeypatch.setattr(refits, "workers_for", lambda compute: asked.append(compute.scheduler) or Counting())
    replayed(panel(root, backtest_refits=1, scheduler="the cluster"))
    assert asked == ["the cluster"] * 2 and len(jobs) == 2


def test_the_report_gets_the_backtest_of_its_own_champion_only(whole, tmp_path, monkeypatch):
    root = shutil.copytree(whole.dataset.project.root, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr("forecast_pipeline.stages.report.comparison_report", lambda step: step.upstream)
    assert materialize(panel(root), "comparison_report")["backtest"].fingerprint == whole.artifact.fingerprint
    materialize(panel(root, ensemble=False), "champion")
    assert "backtest" not in materialize(panel(root), "comparison_report")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"backtest_refits": 0}, "Give 1 or more"),
        ({"backtest_refits": "often"}, "schedule"),
        ({"backtest_refits": "schedule", "retrain_cron": ""}, "needs `retrain_cron`"),
        ({"backtest_start": "spring"}, "Give a time"),
        ({"backtest_start": "2030-01-01"}, "Start the backtest earlier"),
        ({"backtest_start": "1990-01-01"}, "too few to train the champion"),
    ],
)
def test_a_mistake_is_refused_before_any_training(root, trainings, settings, message):
    with pytest.raises(UserError, match=message):
        replayed(panel(root, **settings))
    assert not trainings


def test_day_ahead_it_keeps_to_the_issue_time_the_delay_and_the_schedules_clock(tmp_path):
    times = pd.date_range(end="2022-11-02 23:00", periods=700, freq="h", tz="Europe/Berlin")
    rows = hourly_load(700).assign(time=times, sun=np.arange(700) % 5)
    settings = FAST | {
        "issue_time": "10:00",
        "timezone": "Europe/Berlin",
        "data_delay": "3h",
        "target": "load",
    }
    settings |= {"future_covariates": ["sun"], "forecasters": {"trees": False}}
    settings |= {
        "backtest_refits": "schedule",
        "retrain_cron": "0 6 * * 1",
        "schedule_timezone": "Europe/Berlin",
    }
    result = replayed(tuned_dataset(tmp_path, rows, **settings))
    predictions = result.predictions
    assert set(predictions["cutoff"].dt.strftime("%H:%M")) == {"07:00"}
    assert set(predictions["ds"].dt.date - predictions["cutoff"].dt.date) == {pd.Timedelta(days=1)}
    assert predictions["trained_until"].max() == pd.Timestamp("2022-10-31 03:00", tz="Europe/Berlin")
    assert predictions["trained_until"].nunique() == 2
    assert result.metrics["perfect_weather"].all() and "assumes perfect weather" in result.notes[0]


def test_a_monthly_series_meets_every_baseline_and_the_users_forecast_year_by_year(tmp_path):
    months, noise = np.arange(150), np.random.default_rng(0).normal(0, 2, 150)
    course = 100 + months + 10 * np.sin(months * np.pi / 6)
    times = pd.date_range("2000-01-01", periods=150, freq="MS")
    rows = pd.DataFrame({"time": times, "load": course + noise, "vendor": course})
    settings = FAST | {"target": "load", "compare_with": ["vendor"], "backtest_refits": 2, "ensemble": False}
    result = replayed(tuned_dataset(tmp_path, rows, **settings))
    table = by_period(result.periods, result.artifact.summary)
    assert list(table["Year"]) == ["2010", "2011", "2012"] and {"ets", "theta", "naive"} < set(table)
    last = result.predictions.query("ds >= '2012-01-01'")
    assert table["vendor"].iloc[-1] == pytest.approx(np.sqrt(((last["vendor"] - last["y"]) ** 2).mean()))
    assert "So your forecast “vendor” wins." in result.verdict
    won = table["Year"][table[list(RIVALS)].min(axis=1) < table["champion"] - 1e-3]
    assert f"A baseline wins in {len(won)} of the 3 years: {won.iloc[0]}" in result.verdict
