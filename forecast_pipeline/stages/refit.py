"""`final_model` and `test_metrics`: the finalists are refitted, then scored once on the test rows."""

import time
from pathlib import Path

from forecast_pipeline.evaluation.settings import OutputSettings
from forecast_pipeline.schema import part
from forecast_pipeline.serving.fitting import trained_span
from forecast_pipeline.stages.results import SearchResult, network_of, read_forecasts, write_forecasts
from forecast_pipeline.stages.step import Step
from forecast_pipeline.stages.task import Task
from forecast_pipeline.storage.artifacts import Artifact, Summary


def final_model(step: Step) -> Artifact:
    (search,), refit = step.upstream.values(), step.dataset.settings.refit
    task = Task(step.dataset, search.source("windows"))

    def make(folder: Path) -> Summary:
        result, started = search.read("result", SearchResult), time.perf_counter()
        networks = {
            repeat.key(finalist): network_of(finalist, result.averaged, result.init_from)
            for repeat in result.repeats
            for finalist in (
                repeat.finalists if repeat is result.best and result.averaged else repeat.finalists[:1]
            )
        }
        write_forecasts(folder, "test", test := task.tested(networks, task.origins.test))
        winner = result.best and result.best.key(result.best.finalists[0])
        return {
            "refit": refit,
            "winner": winner if winner in test else None,
            "error": None
            if winner in test
            else search.summary["error"] or "The winner diverged in the refit.",
            "networks": sum(len(networks[key].seeds) for key in test),
            "seconds": time.perf_counter() - started,
        } | trained_span(task.windows, task.refit.stops)

    return step.build([search.fingerprint, refit], make)


def test_metrics(step: Step) -> Artifact:
    (final,) = step.upstream.values()
    search = final.source(f"search_result/{step.variant}")
    task = Task(step.dataset, search.source("windows"))

    def make(folder: Path) -> Summary:
        scores = {key: task.scores(own) for key, own in read_forecasts(final, "test").items()}
        repeats = [
            {"seed": repeat.seed, "search_id": repeat.search_id, **scores[key]}
            for repeat in search.read("result", SearchResult).repeats
            if repeat.finalists and (key := repeat.key(repeat.finalists[0])) in scores
        ]
        return {
            "metrics": scores.get(final.summary["winner"]),
            "repeats": repeats,
            "error": final.summary["error"],
        }

    return step.build([final.fingerprint, part(step.dataset.settings, OutputSettings)], make)
