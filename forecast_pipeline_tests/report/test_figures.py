import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from forecast_pipeline.report import previews, wording
from forecast_pipeline.report.figures.timelines import extremes
from forecast_pipeline.report.names import HAND_SET, MODELS, NETWORKS, OPTIMIZERS, Names, colour
from forecast_pipeline.search import optimizers
from forecast_pipeline.stages.results import SearchResult


def has_colour(picture, wanted):
    return (np.abs(imread(io.BytesIO(picture))[..., :3] - to_rgb(wanted)).max(axis=2) < 0.01).any()


def test_previews_are_small_pictures_and_leave_the_callers_style_alone(panel):
    def frame(stage, name):
        return pd.read_parquet(panel.artifacts.current(stage).path / f"{name}.parquet")

    rows, before = frame("clean_series", "series"), dict(matplotlib.rcParams.copy().find_all("font|svg|text"))
    pictures = [
        previews.series_preview(rows),
        previews.forecast_preview(rows, frame("forecast", "forecast")),
        previews.leaderboard_preview(frame("champion", "metrics"), Names()),
        previews.convergence_preview(
            panel.artifacts.current("search_result/gwo").read("result", SearchResult)
        ),
    ]
    models = [[], ["champion"], ["champion", "gwo", "naive", "linear"], ["gwo"]]
    for picture, drawn in zip(pictures, models, strict=True):
        assert len(picture) < 80_000
        assert all(has_colour(picture, colour(model)) for model in drawn)
    assert dict(matplotlib.rcParams.find_all("font|svg|text")) == before


def test_a_search_without_a_trial_still_has_a_preview():
    assert previews.convergence_preview(SearchResult("gwo", {}, (), True, None)).startswith(b"\x89PNG")


def test_thinning_a_long_line_keeps_its_spikes_and_outages():
    values = np.random.default_rng(0).random(1_000_003)
    values[123_457], values[999_999], values[500_000:520_000] = 9, -9, np.nan
    kept = extremes(values)
    assert len(kept) < 1000
    assert {0, 123_457, 999_999, 1_000_002} <= set(kept)
    assert np.isnan(values[kept]).any()


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (2721.4, "2,721"),
        (0.57349, "0.5735"),
        (9.99996, "10.00"),
        (-0.0, "0"),
        (1234567.8, "1,234,568"),
        (np.nan, "–"),
    ],
)
def test_numbers_have_four_digits_and_no_exponent(value, text):
    assert wording.number(value) == text


def test_a_p_value_is_never_rounded_across_the_level():
    assert [wording.p_value(p) for p in (0.04999, 0.0501, 0.0004)] == ["0.049", "0.050", "< 0.001"]


def test_places_in_the_calendar_are_spelt_out():
    places = [("hour_of_day", 7), ("weekday", "Thu"), ("month", 11)]
    assert [wording.calendar_place(*place) for place in places] == ["at 07:00", "on Thursdays", "in November"]


def test_a_long_name_is_cut_to_the_width_of_an_axis():
    assert wording.label("负" * 30) == "负" * 8 + "…"
    assert wording.label("a\x01b") == "a b"


def test_a_value_between_two_gaps_is_still_drawn():
    rows = pd.DataFrame({"unique_id": "a", "ds": range(9), "y": [1, np.nan, 2, np.nan] * 2 + [3]})
    inside = imread(io.BytesIO(previews.series_preview(rows)))[20:170, 90:600, :3]
    assert (inside.max(axis=2) < 0.3).any()


def test_no_two_models_share_a_colour():
    keys = [*MODELS, *OPTIMIZERS, *(HAND_SET + network for network in NETWORKS)]
    assert len({colour(key) for key in keys}) == len(keys)
    assert set(OPTIMIZERS) == set(optimizers.OPTIMIZERS)
