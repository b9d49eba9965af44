"""Categories, static covariates and the shapes of table, from a tune to a saved model's forecast."""

import json
import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import forecast_pipeline as fp
from forecast_pipeline.errors import InputWarning
from forecast_pipeline_tests.samples import QUICK, hourly_load
from forecast_pipeline_tests.stages.outputs import tuned

DOCS = Path(__file__).parents[2] / "docs"
EFFECTS = {"beach": -25, "mall": 25}
SIMPLE = {"forecasters": {"ets": False, "theta": False}}


def store(name, kind, seed, days=200):
    """Rain empties the beach and fills the mall."""
    random = np.random.default_rng(seed)
    rain = random.random(days) < 0.08
    sales = (
        100 + 10 * np.sin(2 * np.pi * np.arange(days) / 7) + random.normal(0, 2, days) + EFFECTS[kind] * rain
    )
    columns = {
        "town": "york",
        "store": name,
        "kind": kind,
        "sky": np.where(rain, "rain", "sun"),
        "sales": sales,
    }
    return pd.DataFrame({"date": pd.date_range("2023-01-02", periods=days), **columns})


def dry_store(kind, sky):
    """A new one that has never seen rain, with this sky on the third day to come."""
    rows = store("new", "mall", 99, days=66).assign(kind=kind, sky="sun")
    rows["sales"] = (100 + 10 * np.sin(2 * np.pi * np.arange(60) / 7)).tolist() + [np.nan] * 6
    rows.loc[62, "sky"] = sky
    return rows


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    rows = pd.concat([store(f"s{n}", kind, n) for n, kind in enumerate([*EFFECTS] * 3)])
    settings = {"series_id": ["town", "store"], "future_covariates": ["sky"], "static_covariates": ["kind"]}
    return tuned(tmp_path_factory.mktemp("stores"), rows, lookback=14, **settings, **SIMPLE)


def test_every_learner_finds_what_rain_does_to_each_kind_of_store(run):
    # Without either covariate, rain alone leaves an error of 25 * sqrt(0.08 * 0.92) = 6.8.
    assert (run.metrics.loc[["linear", "seasonal_profile", "trees", "gwo"], "rmse"] < 3.5).all()


@pytest.mark.parametrize("kind", EFFECTS)
def test_a_saved_model_tells_a_new_store_by_its_kind(run, tmp_path, kind):
    run.model.save(tmp_path / "model")
    model = fp.load(tmp_path / "model")
    dry, wet = (model.predict(pl.from_pandas(dry_store(kind, sky))) for sky in ("sun", "rain"))
    assert set(wet["unique_id"]) == {"york/new"} and not wet["fallback"].any()
    assert 0.5 < (wet["forecast"] - dry["forecast"])[2] / EFFECTS[kind] < 1.5


def test_a_category_never_seen_is_the_commonest_and_is_named_also_after_an_update(run):
    for model in (run.model, run.model.update(store("s0", "beach", 0).replace({"rain": "hail"}), steps=2)):
        with pytest.warns(InputWarning, match="'sky' holds 'hail'.*read as 'sun'"):
            unseen = model.predict(dry_store("mall", "hail"))
        np.testing.assert_array_equal(unseen["forecast"], model.predict(dry_store("mall", "sun"))["forecast"])


def test_the_onnx_graph_reads_both(run, tmp_path):
    import onnxruntime

    rows = dry_store("beach", "rain").assign(store="s0")
    run.model.export_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (values,) = session.run(["forecast"], run.model.onnx_inputs(rows)["york/s0"])
    np.testing.assert_allclose(values[0], run.model.predict(rows)["forecast"], rtol=1e-4)
    assert json.loads(session.get_modelmeta().custom_metadata_map["covariates"])[1]["categories"] == [
        "sun",
        "rain",
    ]


def test_the_pretrained_model_gets_the_categories_and_no_static_column(run, tiny_chronos):
    from forecast_pipeline.forecasters.pretrained import Chronos

    def forecast(kind, sky):
        windows = run.model.prepare(dry_store(kind, sky))
        (inputs,) = run.model.anchor.inputs(windows, windows.end)
        return Chronos(pretrained=tiny_chronos, bfloat16=False).predict(inputs).point

    assert np.array_equal(forecast("mall", "sun"), forecast("beach", "sun"))
    assert not np.array_equal(forecast("mall", "sun"), forecast("mall", "rain"))


def test_a_model_of_a_column_per_series_reads_later_tables_so():
    rows = hourly_load(300).rename(columns={"load": "north"}).assign(south=lambda own: own["north"] + 500)
    model = fp.fit(pl.from_pandas(rows), target="*", **QUICK | SIMPLE | {"trials": 1, "steps": 2})
    means = model.predict(rows.assign(east=rows["north"] + 1000)).groupby("unique_id")["forecast"].mean()
    assert means.to_dict() == pytest.approx({"north": 100, "south": 600, "east": 1100}, abs=20)


def examples(page, heading, language):
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^#+ |\Z)", (DOCS / page).read_text("utf-8"), re.S | re.M)[1]
    return re.findall(rf"^```{language}\n(.*?)^```", section, re.S | re.M)


@pytest.mark.parametrize(
    ("page", "heading", "expected"),
    [
        (
            "data.md",
            "Several id columns",
            [{"series": 3, "series_id": ["store", "item"], "first_values": [30, 28, 12]}],
        ),
        ("data.md", "A column per series", [{"series": 3, "observed": 6}]),
        ("data.md", "A row per day", [{"frequency": "6h", "end": "2024-03-12T18:00:00", "target": "value"}]),
        (
            "data.md",
            "Weeks and half months",
            [{"frequency": "W-MON", "start": "2023-12-25T00:00:00"}, {"frequency": "SMS-15"}],
        ),
        ("data.md", "Irregular readings", [{"frequency": "h", "first_values": [422, 422]}]),
        ("forecasting.md", "Categories", [{"target": "users", "categorical_covariates": ["sky", "event"]}]),
        ("forecasting.md", "Describing a series", [{"series": 2, "static_covariates": ["kind", "area"]}]),
        ("forecasting.md", "Your present forecast", [{"target": "load", "compare_with": ["vendor"]}]),
    ],
)
def test_the_tables_of_the_manual_read_as_it_says(tmp_path, page, heading, expected):
    settings = tomllib.loads("".join(examples(page, heading, "toml")))
    for text, facts in zip(examples(page, heading, "csv"), expected, strict=True):
        (path := tmp_path / "example.csv").write_text(text, encoding="utf-8")
        found = fp.inspect(path, project=tmp_path, **settings)
        assert {name: found[name] for name in facts} == facts


def test_the_python_examples_of_reading_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hourly_load().round({"load": 2}).to_csv("load.csv", index=False)
    (formats,), (clockless,) = (
        examples("data.md", own, "python") for own in ("Formats", "Rows without a clock")
    )
    exec(formats + clockless, {})
