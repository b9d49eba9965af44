from pathlib import Path

import numpy as np
import pytest

from forecast_pipeline.errors import UserError
from forecast_pipeline.search.space import Range
from forecast_pipeline.settings import parse_assignments, plain_values, preset_names, resolve, resolving


@pytest.mark.parametrize(
    ("text", "name", "value"),
    [
        ("horizon=12", "horizon", 12),
        ("refit=false", "refit", False),
        ("timezone=Europe/Berlin", "timezone", "Europe/Berlin"),
        ('timezone="Europe/Berlin"', "timezone", "Europe/Berlin"),
        ("target=2024", "target", "2024"),
        ("target=1 #2", "target", "1 #2"),
        ("target=a=b", "target", "a=b"),
        ("sheet=2024-01-31", "sheet", "2024-01-31"),
        ("issue_time=9:30", "issue_time", "9:30"),
        ("issue_time=10:00:00", "issue_time", "10:00:00"),
        ("split=[100, 20, 30]", "split", (100, 20, 30)),
        ("time=[]", "time", ()),
        ("past_covariates=wind", "past_covariates", ("wind",)),
        ('past_covariates=["a, b", 7]', "past_covariates", ("a, b", "7")),
        ("past_covariates=[air temp, wind]", "past_covariates", ("air temp", "wind")),
        ("missing_values=[-200, ERR]", "missing_values", (-200, "ERR")),
    ],
)
def test_assignments_read_as_toml_also_once_a_shell_has_stripped_the_quotes(text, name, value):
    assert getattr(resolve(parse_assignments([text])), name) == value


def test_assignments_to_the_space_add_up():
    space = resolve(parse_assignments(["space.hidden={low=8, high=16}", "space.loss=[mse, mae]"])).space
    assert space == {"hidden": Range(8, 16, step=1), "loss": ("mse", "mae")}


def test_flags_override_the_toml_which_overrides_its_preset(tmp_path, monkeypatch):
    (tmp_path / "paper.toml").write_text("trials = 50\nseed = 1\nhorizon = 3\nspace.hidden = [8, 16]")
    monkeypatch.setattr(resolving, "PRESETS", tmp_path)
    settings = resolve({"preset": "paper", "seed": 2, "horizon": 4}, {"horizon": 5})
    assert (settings.trials, settings.seed, settings.horizon) == (50, 2, 5)
    assert settings.space["hidden"] == (8, 16)
    assert resolve({"preset": "paper"}, {"hidden": 12}).space["hidden"] is False


def test_steps_replace_the_epochs_of_a_layer_below():
    assert resolve({"epochs": 100}, {"steps": 20}).epochs is None


def test_every_preset_is_valid():
    assert [resolve({"preset": name}).preset for name in preset_names()] == preset_names()


def test_python_values_become_toml_values():
    given = {"horizon": np.int64(3), "split": (0.5, 0.25, 0.25), "weather_file": Path("w.csv"), "seed": None}
    assert plain_values(given) == {"horizon": 3, "split": [0.5, 0.25, 0.25], "weather_file": "w.csv"}
    with pytest.raises(UserError, match="cannot be"):
        plain_values({"horizon": object()})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("horizon", "KEY=VALUE"),
        ("split=[0.5,", "not TOML"),
        ("horizn=3", "Did you mean 'horizon'"),
        ("horizon=true", "whole number"),
        ("horizon=1.5", "`horizon` is 1.5"),
        ("model=gru", "'lstm'"),
        ("preset=nope", "Unknown preset"),
        ("optimizers=[]", "at least one"),
        ("levels=[0.95]", "percentages"),
        ("lower_bound=nan", "Give a number"),
        ("lookback=0", "`lookback` is 0"),
        ("issue_time=25:00", "local time"),
        ("weather_file=w.csv", "needs `future_covariates`"),
        ("space=3", "must be a table"),
        ("space.hiden=[8]", "Did you mean 'hidden'"),
        ("space.hidden={low=9, high=8}", "`low` at most `high`"),
        ("space.dropout={low=0, high=2}", "`dropout` is 2"),
        ("space.hidden={lo=9}", "`space.hidden` must be"),
    ],
)
def test_a_bad_setting_is_named_with_its_fix(text, message):
    with pytest.raises(UserError, match=message):
        resolve(parse_assignments([text]))
