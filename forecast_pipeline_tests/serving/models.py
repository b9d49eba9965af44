"""Models that are sure to hold a network, whichever members a quick tune would choose."""

import dataclasses

import forecast_pipeline as fp
from forecast_pipeline.models.recipe import Recipe
from forecast_pipeline.models.schedule import check_count
from forecast_pipeline.search.settings import ComputeSettings
from forecast_pipeline.search.workers import workers_for
from forecast_pipeline.serving.blueprint import Member, NetworkPlan
from forecast_pipeline.serving.fitting import fit_model
from forecast_pipeline_tests.samples import QUICK


def with_network(frame, recipes=({},), weather=None, **settings):
    tuned = fp.fit(frame, weather=weather, **QUICK | {"trials": 1} | settings)
    recipes = [Recipe(lookback=24, steps=12, **recipe) for recipe in recipes]
    plans = tuple(NetworkPlan(recipe, 0, check_count(recipe)) for recipe in recipes)
    baselines = [Member(name, 0.4 / len(tuned.ensemble.baselines)) for name in tuned.ensemble.baselines]
    blueprint = dataclasses.replace(tuned.card.blueprint, members=(*baselines, Member("gwo", 0.6, plans)))
    windows = tuned.prepare(frame, weather)
    workers = workers_for(ComputeSettings(workers=1, device="cpu"))
    card = dataclasses.replace(tuned.card, blueprint=blueprint)
    return fit_model(card, tuned.calibration, windows, windows.end, workers)
