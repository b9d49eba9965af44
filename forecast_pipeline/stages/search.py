"""`search_result`: one optimizer's searches, with their finalists confirmed."""

import dataclasses
import math
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.models.outcomes import Weights
from forecast_pipeline.models.recipe import Recipe
from forecast_pipeline.schema import part
from forecast_pipeline.search.confirm import best_trials, confirm
from forecast_pipeline.search.loop import Search, Trial
from forecast_pipeline.search.settings import SearchSettings
from forecast_pipeline.search.space import Params, Space, build_space
from forecast_pipeline.search.time_budget import TimeBudget
from forecast_pipeline.stages.fine_tuning import fine_tuning
from forecast_pipeline.stages.results import Finalist, Repeat, SearchResult, finalist_key
from forecast_pipeline.stages.run import Progress, Run
from forecast_pipeline.stages.task import Task
from forecast_pipeline.storage import records
from forecast_pipeline.storage.artifacts import CODE_VERSIONS, Artifact, Summary
from forecast_pipeline.storage.project import Dataset

PUBLISH_EVERY = 3.0  # seconds


def search_result(dataset: Dataset, optimizer: str, run: Run = Run()) -> Artifact:
    """A search that fails is stored as failed, so that the other optimizers still get their report."""
    settings, task = dataset.settings, Task(dataset, dataset.artifacts.current("windows"))
    searching, shape = part(settings, SearchSettings), task.artifact.summary
    space = build_space(
        part(settings, Recipe), settings.space, settings.default_space, shape["lookback"], shape["season"]
    )
    start_from = None
    if settings.init_from:
        space, start_from = fine_tuning(task, space, Path(settings.init_from))
    # Searches with the same terms are a fair comparison, whatever their optimizer.
    terms = fingerprint(
        task.artifact.fingerprint,
        CODE_VERSIONS["anchor"],
        space,
        dataclasses.replace(searching, space={}),
        settings.ensemble,
        start_from,
    )
    stage = f"search_result/{optimizer}"

    def make(folder: Path) -> Summary:
        started, deadline = time.perf_counter(), run.deadline_for(settings)
        earlier = (
            a.summary["params"] for a in dataset.artifacts.history(stage) if a.summary["terms"] != terms
        )
        previous = next(filter(None, earlier), None) if settings.warm_start else None
        searcher = Searcher(task, optimizer, space, terms, run, previous, start_from)
        repeats = []
        for index in range(settings.repeats):
            until = time.time() + (deadline - time.time()) / (settings.repeats - index)
            repeats.append(searcher.repeat(dataclasses.replace(searching, seed=settings.seed + index), until))
        result = SearchResult(
            optimizer, dict(space.dimensions), tuple(repeats), settings.ensemble, settings.init_from
        )
        records.write(folder, "result", result)
        records.write_arrays(folder / "valid.safetensors", searcher.forecasts)
        return _summary(result, searcher.complete) | {
            "windows": task.artifact.fingerprint,
            "terms": terms,
            "device": task.workers.device,
            "workers": task.workers.count,
            "warm_start": previous,
            "wall_seconds": time.perf_counter() - started,
        }

    artifact = dataset.artifacts.build(stage, [terms, optimizer], make)
    if not dataset.project.trials.database.exists():
        dataset.project.trials.publish()
    return artifact


@dataclass
class Searcher:
    task: Task
    optimizer: str
    space: Space
    terms: str
    run: Run
    previous_winner: Params | None
    start_from: Weights | None
    forecasts: dict[str, np.ndarray] = field(default_factory=dict)
    complete: bool = True

    def repeat(self, settings: SearchSettings, deadline: float) -> Repeat:
        dataset, trainer = self.task.dataset, self.task.trainer
        search_id = fingerprint(self.terms, self.optimizer, settings.seed, self.previous_winner)
        budget = TimeBudget(deadline, settings, self.space, trainer.workers.count)
        search = Search(
            self.optimizer,
            self.space,
            settings,
            trainer,
            budget.search_deadline,
            self.previous_winner,
            self.start_from,
        )
        label = f"{dataset.name} {self.optimizer}" + (
            f" seed {settings.seed}" if settings.repeats > 1 else ""
        )
        self._follow(search, search_id, budget, label)
        trials = sorted(budget.trials, key=lambda trial: trial.number)

        self.run.report(Progress(f"{label}: confirming the best settings"))
        ample = search.complete and budget.affords_confirmation()
        best = best_trials(trials, settings.finalists if ample else 1)
        results = confirm(
            [self.space.recipe(trial.params) for trial in best],
            trainer,
            seed=settings.seed,
            seeds=settings.confirm_seeds if ample else 1,
            averaged=dataset.settings.ensemble,
            deadline=budget.confirmation_deadline(),
            start_from=self.start_from,
        )
        confirmed = [
            (Finalist(t.number, t.params, r[0]), r[1]) for t, r in zip(best, results, strict=True) if r
        ]
        confirmed.sort(key=lambda pair: pair[0].confirmed.score)
        repeat = Repeat(search_id, settings.seed, tuple(trials), tuple(finalist for finalist, _ in confirmed))
        self.forecasts |= {finalist_key(repeat, finalist): forecast for finalist, forecast in confirmed}
        on_time = deadline == math.inf or all(result and result[0].whole for result in results)
        self.complete &= ample and on_time
        return repeat

    def _follow(self, search: Search, search_id: str, budget: TimeBudget, label: str) -> None:
        """Journal and report each trial as it finishes."""
        dataset, total = self.task.dataset, search.settings.trials
        store, published, best = dataset.project.trials, 0.0, math.inf
        self.run.report(Progress(label, 0, total))
        for trial in search:
            store.record(dataset.name, self.optimizer, search_id, search.settings.seed, trial)
            budget.trials.append(trial)
            best = min(best, trial.score)
            self.run.report(Progress(label, len(budget.trials), total, best, budget.seconds_left()))
            if time.monotonic() - published > PUBLISH_EVERY:
                store.publish()
                published = time.monotonic()
        if search.complete:
            store.close_search(dataset.name, search_id)
        store.publish()


def _summary(result: SearchResult, complete: bool) -> Summary:
    trials: list[Trial] = [trial for repeat in result.repeats for trial in repeat.trials]
    best, error = result.best, None
    if best is None:
        if trials and all(trial.status == "failed" for trial in trials):
            error = (
                f"All {len(trials)} trials diverged: their forecasts were not finite. Lower `learning_rate`."
            )
        elif complete:
            error = "The best settings diverged when trained at full length. Lower `learning_rate`."
        else:
            error = "The time limit ended the search before any network was ready. Raise it, or run again."
    confirmation = sum(
        finalist.confirmed.seconds for repeat in result.repeats for finalist in repeat.finalists
    )
    return {
        "status": "partial" if not complete else "failed" if error else "finished",
        "complete": complete,
        "error": error,
        "trials": len(trials),
        "pruned": sum(trial.status == "pruned" for trial in trials),
        "failed": sum(trial.status == "failed" for trial in trials),
        "cache_hits": sum(trial.cached for trial in trials),
        "seconds": sum(trial.seconds for trial in trials) + confirmation,
        "search_id": best and best.search_id,
        "trial": best and best.finalists[0].trial,
        "params": best and best.finalists[0].params,
        "score": best and best.finalists[0].confirmed.score,
    }
