"""What a notebook shows of a model and of a long call."""

import sys
from html import escape
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import forecast_pipeline as fp
from forecast_pipeline.api.plotting import plot_scored
from forecast_pipeline.api.progress import showing_progress
from forecast_pipeline.progress import Progress
from forecast_pipeline_tests.samples import QUICK, hourly_load

TARGET, SITE = "<img src=x>", "$a^$ <b>"
ROWS = pd.concat(
    [hourly_load().assign(site="north"), hourly_load(seed=1).assign(site=SITE)], ignore_index=True
)
ROWS = ROWS.rename(columns={"load": TARGET}).assign(sun=np.arange(960) % 5)


@pytest.fixture(scope="module")
def model():
    settings = QUICK | {"trials": 1, "forecasters": {"trees": False}, "future_covariates": ["sun"]}
    with pytest.warns(UserWarning, match="perfect weather"):
        return fp.fit(ROWS, target=TARGET, series_id="site", **settings)


def drawn(figure):
    """The values of each line, in the order in which they were drawn."""
    return [np.asarray(line.get_ydata(), float) for line in figure.axes[0].lines]


def test_a_model_shows_its_verdict_caveats_and_scores_also_after_saving(model, tmp_path):
    shown, rmse = model._repr_html_(), model.metrics.set_index("model")["rmse"]
    assert TARGET in model.verdict and escape(TARGET) in shown and TARGET not in shown
    assert "perfect weather" in shown and f">{rmse['naive']:.2f}<" in shown
    model.save(tmp_path / "model")
    assert fp.load(tmp_path / "model")._repr_html_() == shown


def test_an_updated_model_claims_none_of_the_old_evidence(model):
    newer = model.update(ROWS, steps=1)
    assert newer.verdict is None and "no test scores" in newer._repr_html_()
    with pytest.raises(fp.UserError, match="rows to forecast from"):
        newer.plot()


def test_plot_draws_the_forecast_of_the_series_that_is_asked_for(model):
    rows = ROWS.assign(**{TARGET: ROWS[TARGET].where(ROWS["time"] < "2023-01-21 12:00")})
    forecast = model.predict(rows)
    expected = forecast["forecast"][forecast["unique_id"] == SITE]
    measured, coming = drawn(figure := model.plot(rows, series=SITE))
    np.testing.assert_allclose(coming, expected)
    assert measured[-1] == rows[TARGET].dropna().iloc[-1]
    assert figure._repr_png_().startswith(b"\x89PNG")
    np.testing.assert_allclose(drawn(model.plot(forecast, series=SITE))[-1], expected)


def test_plot_draws_each_test_row_once(model):
    lines = drawn(model.plot(series=SITE, start="2023-01-20", end="2023-01-20"))
    day = ROWS[(ROWS["site"] == SITE) & (ROWS["time"].dt.day == 20)][TARGET]
    assert any(np.allclose(line, day) for line in lines)


def test_no_line_crosses_times_that_were_not_forecast():
    ds = np.array([1, 2, 2, 3, 3, 4, 9, 10])
    table = pd.DataFrame({"unique_id": "y", "cutoff": np.repeat([0, 1, 2, 8], 2), "ds": ds, "y": 1.0 * ds})
    table[["champion", "naive", "champion-lo-80", "champion-hi-80"]] = np.arange(8.0)[:, None] * np.ones(4)
    lines = drawn(plot_scored(table, "y", None, None, None))
    assert any(np.array_equal(line, [0, 1, 4, 5, np.nan, 6, 7], equal_nan=True) for line in lines)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"series": "nort"}, "Did you mean 'north'"),
        ({"start": "2030-01-01"}, "the forecasts are from 2023-01-19"),
        ({"start": "soon"}, "the forecasts are from"),
        ({"as_of": "2023-01-20"}, "rows to forecast from"),
        ({"data": ROWS, "start": "2023-01-20"}, "among the test rows"),
    ],
)
def test_plot_refuses_what_it_cannot_draw(model, asked, message):
    with pytest.raises(fp.UserError, match=message):
        model.plot(**asked)


@pytest.mark.parametrize("report", ["load.csv", "absent/report.html", True])
def test_a_wrong_path_for_the_report_is_refused_before_the_tune(report, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(fp.UserError, match=r"ends in \.html"):
        fp.fit(hourly_load(), report=report, progress=pytest.fail, **QUICK)


def test_a_notebook_gets_one_bar_that_moves_and_is_cleared(monkeypatch):
    shown = []
    handle = SimpleNamespace(update=lambda bundle, raw: shown.append(bundle["text/html"]))
    ipython = SimpleNamespace(
        get_ipython=lambda: SimpleNamespace(kernel=None),
        display=SimpleNamespace(display=lambda bundle, raw, display_id: handle),
    )
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    with pytest.raises(KeyboardInterrupt), showing_progress() as report:
        report(Progress("<b>", 3, 8))
        raise KeyboardInterrupt
    with showing_progress(False) as report:
        report(Progress("quiet", 3, 8))
    assert shown == ['<progress value="3" max="8"></progress> &lt;b&gt;: trial 3 of 8', ""]
