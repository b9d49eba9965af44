import dataclasses

import pytest

from forecast_pipeline.models.recipe import Recipe
from forecast_pipeline.search.space import Range
from forecast_pipeline.settings import preset_names, read_toml, resolve
from forecast_pipeline.settings.resolving import PRESETS
from forecast_pipeline.stages.order import tune_here
from forecast_pipeline.stages.results import SearchResult
from forecast_pipeline.storage.project import Project
from forecast_pipeline_tests.samples import hourly_load

# What a recipe cannot feel: it has no such part, or the setting only steers an option that is off.
IDLE = {"tokens", "steps", "width", "heads", "blocks", "positions", "clip_at", "halve_every", "warmup_epochs"}
IDLE |= {"head", "head_width", "feature_noise"}


def test_there_are_five():
    assert len(preset_names()) == 5


@pytest.mark.parametrize("preset", preset_names())
def test_a_preset_pins_its_whole_recipe(preset):
    unpinned = {field.name for field in dataclasses.fields(Recipe)} - set(
        read_toml(PRESETS / f"{preset}.toml")
    )
    assert unpinned <= IDLE | {"patience"}
    settings = resolve({"preset": preset})
    assert (settings.patch, settings.anchor, settings.prune, settings.ensemble) == (1, False, False, False)
    assert isinstance(settings.space["learning_rate"], Range)


@pytest.mark.parametrize("preset", preset_names())
def test_a_preset_runs_scaled_down_with_all_its_stages(tmp_path, preset):
    project = Project(tmp_path)
    project.data.mkdir()
    hourly_load(700).to_csv(project.data / "load.csv", index=False)
    small = {"trials": 9, "epochs": 2, "trial_epochs": 1, "stride": 30, "confirm_seeds": 1, "finalists": 1}
    dataset = project.dataset("load", {"preset": preset, "workers": 1, "device": "cpu", **small})
    tune_here(dataset)
    (optimizer,) = dataset.settings.optimizers
    trials = dataset.artifacts.current(f"search_result/{optimizer}").read("result", SearchResult).best.trials
    assert len(trials) == 9 and any(trial.full_length for trial in trials) == (optimizer == "gwo-bo")
    assert len(dataset.artifacts.current("champion").summary["weights"]) == 1
