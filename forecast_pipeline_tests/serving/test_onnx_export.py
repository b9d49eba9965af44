import json
import sys
from typing import get_args

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import forecast_pipeline as fp
from forecast_pipeline.models.recipe import ModelName
from forecast_pipeline_tests.samples import hourly_load
from forecast_pipeline_tests.serving.models import with_network


def assert_same_as_pytorch(model, frame, path):
    model.export_onnx(path)
    session, expected = onnxruntime.InferenceSession(path), model.predict(frame)
    assert not expected["fallback"].any()
    inputs = model.onnx_inputs(frame)
    assert json.loads(session.get_modelmeta().custom_metadata_map["series"]) == list(inputs)
    exported = np.concatenate([session.run(["forecast"], feed)[0][0] for feed in inputs.values()])
    np.testing.assert_allclose(exported, expected["forecast"], rtol=1e-5)


def test_every_network_gives_pytorchs_forecast_in_onnxruntime(tmp_path):
    recipes = [{"model": name} for name in get_args(ModelName)]
    recipes[0] |= {"recursive": True, "pooling": "attention"}
    recipes[2] |= {"positions": "sinusoidal", "pooling": "mean", "anchor": False}
    recipes[3] |= {"positions": "channel", "recurrent_layers": 2}
    assert_same_as_pytorch(
        with_network(hourly_load(), recipes, horizon=2), hourly_load(), tmp_path / "m.onnx"
    )


@pytest.mark.filterwarnings("ignore:The scores assume perfect weather")
def test_a_panel_with_covariates_holidays_and_bounds_is_exported_with_its_scaling(tmp_path):
    def site(name, size):
        random, frame = np.random.default_rng(size), hourly_load(306, size)
        frame = frame.assign(site=name, wind=random.gamma(2, size, 306), t=random.normal(10, 5, 306))
        return frame.assign(load=(size * (frame["load"] - frame["t"])).where(frame.index < 300))

    frame = pd.concat([site("a", 1), site("b", 40)])
    model = with_network(
        frame,
        past_covariates=["wind"],
        future_covariates=["t"],
        holidays="US",
        lower_bound=85,
        median_filter=3,
        series_id="site",
    )
    assert model.predict(frame)["forecast"].min() == 85
    assert_same_as_pytorch(model, frame, tmp_path / "m.onnx")


@pytest.mark.filterwarnings("ignore:The scores assume perfect weather", "ignore:The covariate")
def test_a_meter_and_a_covariate_far_outside_its_range_are_exported_too(tmp_path):
    frame = hourly_load(306).assign(t=np.random.default_rng(0).normal(10, 5, 306))
    frame["load"] = (frame["load"] - frame["t"]).cumsum().where(frame.index < 300)
    model = with_network(frame, future_covariates=["t"])
    frame.loc[302, "t"] = 90
    assert_same_as_pytorch(model, frame, tmp_path / "m.onnx")


def test_a_missing_extra_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(fp.UserError, match=r"pip install .*\[onnx\]"):
        with_network(hourly_load(200)).export_onnx(tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())
