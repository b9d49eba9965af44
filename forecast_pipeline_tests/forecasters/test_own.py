"""A user's forecaster, and members that misbehave."""

import json
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest

import forecast_pipeline as fp
from forecast_pipeline.forecasters import FORECASTERS
from forecast_pipeline.forecasters.base import Stateless
from forecast_pipeline.stages.order import materialize, tune_here
from forecast_pipeline.storage import checksums
from forecast_pipeline_tests.samples import QUICK, hourly_load, make_dataset
from forecast_pipeline_tests.stages.outputs import tuned

pytestmark = pytest.mark.usefixtures("registry")


def chaos(rows=480):
    """Each value follows from the last, by a rule that is not linear."""
    values = [0.3]
    while len(values) < rows:
        values.append(3.9 * values[-1] * (1 - values[-1]))
    return hourly_load(rows).assign(load=values)


@dataclass(frozen=True)
class Logistic(Stateless):
    rate: float = 3.9

    def predict(self, inputs):
        steps = [inputs.history[:, -1]]
        for _ in range(inputs.layout.horizon):
            steps.append(self.rate * steps[-1] * (1 - steps[-1]))
        return fp.Forecast(np.column_stack(steps[1:]))


def answering(answer):
    class Answering(Stateless):
        def predict(self, inputs):
            return fp.Forecast(answer(inputs.history[:, -inputs.layout.horizon :]))

    return Answering


def test_it_competes_deploys_and_retrains(tmp_path):
    fp.register("logistic", Logistic)
    truth, outputs = chaos(606)["load"], tuned(tmp_path, chaos())
    assert outputs.summary("champion")["weights"] == {"logistic": 1.0} and "logistic" in outputs.metrics.index
    np.testing.assert_allclose(outputs.forecast["forecast"], truth[480:486])

    make_dataset(tmp_path, chaos(600))
    for stage in ("raw_series", "clean_series", "deployed_model", "forecast"):
        materialize(outputs.dataset, stage)
    assert outputs.summary("deployed_model")["action"] == "promoted"
    np.testing.assert_allclose(outputs.forecast["forecast"], truth[600:])


def test_adding_or_changing_one_repeats_no_other_work(tmp_path):
    tune_here(make_dataset(tmp_path, chaos()))
    fp.register("logistic", Logistic)
    for settings in ({}, {"forecasters": {"logistic": {"rate": 3.0}}}):
        made = tune_here(make_dataset(tmp_path, chaos(), **settings))
        redone = {stage for stage, artifact in made.items() if not artifact.cached}
        assert redone == {"forecaster/logistic", "champion", "deployed_model"}


def test_a_new_version_of_its_code_is_not_answered_from_the_cache(tmp_path, monkeypatch):
    fp.register("logistic", Logistic)
    dataset = tuned(tmp_path, chaos()).dataset
    monkeypatch.setattr(Logistic, "version", 2)
    assert not materialize(dataset, "logistic").cached


@pytest.mark.parametrize(
    ("answer", "reason"),
    [(lambda last: last * np.nan, "not all finite"), (lambda last: 1 / 0, "ZeroDivisionError")],
    ids=["nan", "raises"],
)
def test_one_that_fails_gets_no_weight_and_the_run_says_so(answer, reason):
    fp.register("broken", answering(answer))
    with pytest.warns(UserWarning, match=f"without broken.*{reason}"):
        model = fp.fit(hourly_load(), **QUICK)
    assert (
        "broken" not in model.predictors and model.predict(hourly_load())["forecast"].between(60, 140).all()
    )


def test_a_wrong_shape_is_named():
    fp.register("short", answering(lambda last: last[:, :2]))
    with pytest.raises(fp.UserError, match=r"'short' has the shape \(\d+, 2\)"):
        fp.fit(hourly_load(), **QUICK)


def test_a_model_with_an_unknown_member_is_refused_and_imports_nothing(tmp_path):
    fp.register("logistic", Logistic)
    fp.fit(chaos(), **QUICK).save(tmp_path / "model")
    del FORECASTERS["logistic"]
    with pytest.raises(fp.UserError, match="'logistic' is not registered"):
        fp.load(tmp_path / "model")

    card = json.loads((tmp_path / "model/model.json").read_text())
    card["blueprint"]["members"][0]["forecaster"] = "this"
    (tmp_path / "model/model.json").write_text(json.dumps(card))
    checksums.seal(tmp_path / "model")
    with pytest.raises(fp.UserError, match="'this' is not registered"):
        fp.load(tmp_path / "model")
    assert "this" not in sys.modules


def test_an_installed_package_adds_an_asset_by_its_entry_point(tmp_path):
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    (tmp_path / "mine-1.dist-info/entry_points.txt").write_text(
        "[forecast_pipeline.forecasters]\nmine = mine:Mine\n"
    )
    (tmp_path / "mine.py").write_text("from forecast_pipeline.forecasters.baselines import Naive as Mine\n")
    code = "from forecast_pipeline.definitions import defs;"
    code += "print(defs.resolve_assets_def('champion').dependency_keys)"
    assert "'mine'" in subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)


@pytest.mark.parametrize("name", ["linear", "gwo", "champion", "y", "../up", "Two Words"])
def test_a_name_that_is_taken_or_unsafe_is_refused(name):
    with pytest.raises(fp.UserError, match="cannot name"):
        fp.register(name, Logistic)


@pytest.mark.parametrize(
    ("wish", "message"),
    [
        ({"tree": False}, "Did you mean 'trees'"),
        ({"trees": {"leafs": 3}}, "Did you mean 'leaves'"),
        ({"trees": {"leaves": 1}}, "trees.leaves"),
    ],
)
def test_a_mistake_in_a_forecasters_settings_is_named(wish, message):
    with pytest.raises(fp.UserError, match=message):
        fp.fit(hourly_load(), forecasters=wish)
