"""`champion`: chosen on validation forecasts alone, then scored on the test rows beside every other model."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from forecast_pipeline.errors import UserError
from forecast_pipeline.evaluation.intervals import Errors, rolling_offsets
from forecast_pipeline.evaluation.metrics import Truth, coverage, measure
from forecast_pipeline.evaluation.settings import OutputSettings, PretrainedSettings
from forecast_pipeline.evaluation.tables import leaderboard, prediction_table, series_table
from forecast_pipeline.evaluation.weights import choose_weights
from forecast_pipeline.schema import changed, part
from forecast_pipeline.search.optimizers import OPTIMIZERS
from forecast_pipeline.series.fallback import fallback_reasons
from forecast_pipeline.serving.blueprint import Blueprint, Member
from forecast_pipeline.serving.calibration import Calibration, Units
from forecast_pipeline.stages.data import Provenance
from forecast_pipeline.stages.results import SearchResult, finalist_key, forecasts, plans_of
from forecast_pipeline.stages.task import Task
from forecast_pipeline.storage import records
from forecast_pipeline.storage.artifacts import Artifact, Summary
from forecast_pipeline.storage.project import Dataset

FALLBACKS = ("naive", "seasonal_naive")


@dataclass(frozen=True)
class Entrant:
    """An optimizer whose results count."""

    search: Artifact
    final: Artifact


@dataclass(frozen=True)
class Candidate:
    member: Member
    valid: np.ndarray  # made before the refit
    test: np.ndarray


def champion(dataset: Dataset) -> Artifact:
    base = dataset.artifacts.current("baselines")
    if base.summary["windows"] != dataset.artifacts.current("windows").fingerprint:
        raise UserError(
            f"`baselines` of {dataset.name!r} are from earlier `windows`. Materialize them first."
        )
    task = Task(dataset, dataset.artifacts.current("windows"))
    entrants, left_out = admit(dataset, base)
    output, blend = part(dataset.settings, OutputSettings), dataset.settings.ensemble

    def make(folder: Path) -> Summary:
        candidates = _candidates(base, entrants)
        valid_truth = task.truth(task.origins.valid)
        # Two optimizers can find the same settings, which must not count twice.
        distinct = {c.member.networks or name: name for name, c in reversed(candidates.items())}.values()
        errors = {
            name: valid_truth.scaled_errors(output.bounded(candidate.valid))
            for name, candidate in candidates.items()
            if name in distinct
        }
        weights = choose_weights(errors, blend)
        (fallback,) = choose_weights({name: errors[name] for name in FALLBACKS}, blend=False)
        members = tuple(
            dataclasses.replace(candidates[name].member, weight=weight) for name, weight in weights.items()
        )
        records.write(folder, "blueprint", _blueprint(task, base, entrants, members, fallback))

        def blended(origins: np.ndarray, split: str) -> np.ndarray:
            point = sum(weight * getattr(candidates[name], split) for name, weight in weights.items())
            poor = fallback_reasons(task.windows, origins)[:, None] > 0
            return output.bounded(np.where(poor, getattr(candidates[fallback], split), point))

        valid, test = blended(task.origins.valid, "valid"), blended(task.origins.test, "test")
        models = {"champion": test} | {name: output.bounded(candidates[name].test) for name in entrants}
        models |= {name: output.bounded(values) for name, values in forecasts(base, "test").items()}
        seconds = base.summary["seconds"] | {
            name: e.search.summary["seconds"] for name, e in entrants.items()
        }
        return {
            "windows": task.artifact.fingerprint,
            "baselines": base.fingerprint,
            "search_results": {name: entrant.search.fingerprint for name, entrant in entrants.items()},
            "final_models": {name: entrant.final.fingerprint for name, entrant in entrants.items()},
            "left_out": left_out,
            "weights": weights,
            "fallback": fallback,
        } | _score(task, folder, models, valid, output.bounded(candidates[fallback].valid), seconds, output)

    finals = {name: entrant.final.fingerprint for name, entrant in entrants.items()}
    return dataset.artifacts.build("champion", [base.fingerprint, finals, left_out, output, blend], make)


def admit(dataset: Dataset, base: Artifact) -> tuple[dict[str, Entrant], dict[str, str]]:
    """The optimizers on the current windows and the latest search's terms, and why others are out."""
    artifacts = dataset.artifacts
    searches = {name: found for name in OPTIMIZERS if (found := artifacts.find(f"search_result/{name}"))}
    current = [
        name for name, search in searches.items() if search.summary["windows"] == base.summary["windows"]
    ]
    latest = max(current, key=lambda name: artifacts.made_current_at(f"search_result/{name}"), default="")
    entrants = {}
    missing = [name for name in dataset.settings.optimizers if name not in searches]
    left_out = dict.fromkeys(missing, "Its search stopped with an error, or has not run.")
    for name, search in searches.items():
        final = artifacts.find(f"final_model/{name}")
        if name not in current:
            left_out[name] = "It searched other rows, or another split or horizon."
        elif search.summary["terms"] != searches[latest].summary["terms"]:
            left_out[name] = f"Its settings differ from those of the latest search, {latest}."
        elif search.summary["error"]:
            left_out[name] = search.summary["error"]
        elif final is None or (final.summary["search_result"], final.summary["refit"]) != (
            search.fingerprint,
            base.summary["refit"],
        ):
            left_out[name] = "Its `final_model` is not up to date."
        elif final.summary["error"]:
            left_out[name] = final.summary["error"]
        else:
            entrants[name] = Entrant(search, final)
    return entrants, left_out


def _candidates(base: Artifact, entrants: dict[str, Entrant]) -> dict[str, Candidate]:
    """Simple models first, since the first of equals wins. An optimizer's name stands for its winner."""
    valid, test = forecasts(base, "valid"), forecasts(base, "test")
    order = [*FALLBACKS, *sorted(set(valid) - set(FALLBACKS))]
    candidates = {name: Candidate(Member(name, 0.0), valid[name], test[name]) for name in order}
    for optimizer, entrant in entrants.items():
        result = entrant.search.read("result", SearchResult)
        valid, test, repeat = (
            forecasts(entrant.search, "valid"),
            forecasts(entrant.final, "test"),
            result.best,
        )
        assert repeat is not None
        for place, finalist in enumerate(repeat.finalists, 1):
            if (key := finalist_key(repeat, finalist)) in test:
                name = optimizer if place == 1 else f"{optimizer} #{place}"
                member = Member(
                    name, 0.0, plans_of(finalist.confirmed, result.averaged), repeat.search_id, finalist.trial
                )
                candidates[name] = Candidate(member, valid[key], test[key])
    return candidates


def _blueprint(
    task: Task, base: Artifact, entrants: dict[str, Entrant], members: tuple[Member, ...], fallback: str
) -> Blueprint:
    windows, settings = task.windows, task.dataset.settings
    searches = [entrant.search for entrant in entrants.values()]
    chosen = zip(
        windows.ids, windows.times[task.origins.refit_stops - 1].tolist(), task.origins.evaluated, strict=True
    )
    return Blueprint(
        reading=task.artifact.read("origin", Provenance).reading,
        frequency=windows.frequency,
        layout=windows.layout,
        members=members,
        penalties=task.penalties,
        fallback=fallback,
        output=part(settings, OutputSettings),
        pretrained=base.read("pretrained", PretrainedSettings),
        init_from=searches[0].read("result", SearchResult).init_from if searches else None,
        chosen_until={name: until for name, until, evaluated in chosen if evaluated},
        complete=bool(searches) and all(search.summary["complete"] for search in searches),
        settings=changed(settings),
    )


def _score(
    task: Task,
    folder: Path,
    models: dict[str, np.ndarray],
    valid: np.ndarray,
    fallback_valid: np.ndarray,
    seconds: dict[str, float],
    output: OutputSettings,
) -> Summary:
    """Calibrate the champion's intervals, and store every model's test forecasts and scores."""
    windows, origins = task.windows, task.origins

    def errors(predicted: np.ndarray, at: np.ndarray) -> Errors:
        return Errors(windows.actual[windows.leads(at)] - predicted, windows.series_of(at), at)

    start, later = errors(valid, origins.valid), errors(models["champion"], origins.test)
    units = Units(windows.ids, task.spread)
    Calibration(units, start.joined(later).latest(), errors(fallback_valid, origins.valid).latest()).save(
        folder
    )
    low, high = output.bounded(
        models["champion"] + rolling_offsets(start, later, task.spread, output.all_levels)
    )
    truth: Truth = task.truth(origins.test)
    intervals: dict[str, np.ndarray] = {}
    for index, level in enumerate(output.all_levels):
        intervals |= {f"champion-lo-{level:g}": low[index], f"champion-hi-{level:g}": high[index]}
    prediction_table(windows, origins.test, models | intervals).to_parquet(
        folder / "test_predictions.parquet", index=False
    )
    leaderboard(models, truth, seconds).to_parquet(folder / "metrics.parquet", index=False)
    series_table(models, truth, windows.ids).to_parquet(folder / "series_metrics.parquet", index=False)
    return {
        "metrics": measure(models["champion"], truth),
        "coverage": {
            f"{level:g}": coverage(low[i], high[i], truth.actual) for i, level in enumerate(output.all_levels)
        },
    }
