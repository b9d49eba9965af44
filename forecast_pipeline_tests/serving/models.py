"""Models that are sure to hold a network, whichever members a quick tune would choose."""

import dataclasses

import forecast_pipeline as fp
from forecast_pipeline.evaluation.blend import Member
from forecast_pipeline.forecasters import BASELINES, NETWORK
from forecast_pipeline.forecasters.network import TunedNetwork
from forecast_pipeline.models.recipe import Recipe
from forecast_pipeline.models.schedule import check_count
from forecast_pipeline.search.settings import ComputeSettings
from forecast_pipeline.search.workers import workers_for
from forecast_pipeline.serving.fitting import fit_model
from forecast_pipeline_tests.samples import QUICK


def with_network(frame, recipes=({},), weather=None, **settings):
    tuned = fp.fit(frame, weather=weather, **QUICK | {"trials": 1} | settings)
    recipes = [Recipe(lookback=24, steps=12, **recipe) for recipe in recipes]
    networks = [TunedNetwork(recipe, (0,), (check_count(recipe),)) for recipe in recipes]
    members = [Member(name, name, {}, 0.08) for name in BASELINES] + [
        Member("trees", "trees", {"rounds": 9}, 0.08)
    ]
    members += [
        Member(f"gwo #{place}", NETWORK, network.settings, 0.6 / len(networks), network.recipe.per_lead)
        for place, network in enumerate(networks)
    ]
    blueprint = dataclasses.replace(tuned.card.blueprint, members=tuple(members), exported=())
    windows = tuned.prepare(frame, weather)
    workers = workers_for(ComputeSettings(workers=1, device="cpu"))
    card = dataclasses.replace(tuned.card, blueprint=blueprint)
    return fp.Model(**vars(fit_model(card, tuned.calibration, windows, windows.end, workers)))
