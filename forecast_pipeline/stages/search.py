"""`search_result`: one optimizer's searches, with their finalists confirmed."""

import dataclasses
import math
import time
from dataclasses import dataclass, field
from pathlib import Path

from forecast_pipeline.evaluation.selection import Forecasts
from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.forecasters import TOO_FEW_WINDOWS
from forecast_pipeline.models.outcomes import Weights
from forecast_pipeline.models.recipe import Recipe
from forecast_pipeline.progress import Progress
from forecast_pipeline.schema import part
from forecast_pipeline.search.confirm import best_trials
from forecast_pipeline.search.loop import Search, Trial
from forecast_pipeline.search.settings import SearchSettings
from forecast_pipeline.search.space import Params, Space, build_space
from forecast_pipeline.search.time_budget import TimeBudget
from forecast_pipeline.stages.finalists import confirmed
from forecast_pipeline.stages.fine_tuning import fine_tuning
from forecast_pipeline.stages.results import Repeat, SearchResult, write_forecasts
from forecast_pipeline.stages.run import Run
from forecast_pipeline.stages.step import Step
from forecast_pipeline.stages.task import Task
from forecast_pipeline.storage import records
from forecast_pipeline.storage.artifacts import CODE_VERSIONS, Artifact, Summary

PUBLISH_EVERY = 3.0  # seconds


def search_result(step: Step) -> Artifact:
    """A search that fails is stored as failed, so that the other optimizers still get their report."""
    dataset, optimizer, run = step.dataset, step.variant, step.run
    settings, task = dataset.settings, Task(dataset, step.upstream["windows"])
    searching, shape = part(settings, SearchSettings), task.artifact.summary
    space = build_space(
        part(settings, Recipe), settings.space, settings.default_space, shape["lookback"], shape["season"]
    )
    start_from = None
    if settings.init_from:
        space, start_from = fine_tuning(task, space, Path(settings.init_from))
    # Searches with the same terms are a fair comparison, whatever their optimizer.
    terms = fingerprint(
        task.fingerprints,
        CODE_VERSIONS["search_result"],
        space,
        dataclasses.replace(searching, space={}),
        settings.ensemble,
        start_from,
    )

    def make(folder: Path) -> Summary:
        started, deadline = time.perf_counter(), run.deadline_for(settings)
        earlier = (
            a.summary["params"] for a in dataset.artifacts.history(step.stage) if a.summary["terms"] != terms
        )
        previous = next(filter(None, earlier), None) if settings.warm_start else None
        searcher = Searcher(task, optimizer, space, terms, run, previous, start_from)
        repeats = []
        for index in range(0 if task.origins.scarce else settings.repeats):
            until = time.time() + (deadline - time.time()) / (settings.repeats - index)
            repeats.append(searcher.repeat(dataclasses.replace(searching, seed=settings.seed + index), until))
        result = SearchResult(
            optimizer, dict(space.dimensions), tuple(repeats), settings.ensemble, settings.init_from
        )
        records.write(folder, "result", result)
        write_forecasts(folder, "valid", searcher.forecasts)
        return _summary(result, searcher.complete) | {
            "terms": terms,
            "device": task.workers.device,
            "workers": task.workers.count,
            "warm_start": previous,
            "wall_seconds": time.perf_counter() - started,
        }

    artifact = step.build([terms, optimizer], make, [task.artifact, task.anchor])
    if not dataset.project.trials.is_published():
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
    forecasts: dict[str, Forecasts] = field(default_factory=dict)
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
        best = {
            f"{search_id}/{own.number}": own
            for own in best_trials(trials, settings.finalists if ample else 1)
        }
        recipes = {key: self.space.recipe(trial.params) for key, trial in best.items()}
        seeds, until = settings.confirm_seeds if ample else 1, budget.confirmation_deadline()
        found, forecasts = confirmed(self.task, recipes, settings.seed, seeds, until, self.start_from)
        self.forecasts |= forecasts
        finalists = (dataclasses.replace(finalist, trial=best[key].number) for key, finalist in found.items())
        repeat = Repeat(
            search_id, settings.seed, tuple(trials), tuple(sorted(finalists, key=lambda own: own.score))
        )
        on_time = deadline == math.inf or all(key in found and found[key].whole for key in best)
        self.complete &= ample and on_time
        return repeat

    def _follow(self, search: Search, search_id: str, budget: TimeBudget, label: str) -> None:
        """Journal and report each trial as it finishes."""
        dataset, total = self.task.dataset, search.settings.trials
        store, published, best = dataset.project.trials, 0.0, math.inf
        if earlier := store.recorded(dataset.name, search_id):
            self.run.report(Progress(f"{label}: resuming after {earlier} finished trials", notice=True))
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
        if not result.repeats:
            error = TOO_FEW_WINDOWS
        elif trials and all(trial.status == "failed" for trial in trials):
            error = (
                f"All {len(trials)} trials diverged: their forecasts were not finite. Lower `learning_rate`."
            )
        elif complete:
            error = "The best settings diverged when trained at full length. Lower `learning_rate`."
        else:
            error = "The time limit ended the search before any network was ready. Raise it, or run again."
    confirmation = sum(finalist.seconds for repeat in result.repeats for finalist in repeat.finalists)
    return {
        "status": "skipped"
        if not result.repeats
        else "partial"
        if not complete
        else "failed"
        if error
        else "finished",
        "complete": complete,
        "error": error,
        "trials": len(trials),
        "pruned": sum(trial.status == "pruned" for trial in trials),
        "failed": sum(trial.status == "failed" for trial in trials),
        "cache_hits": sum(trial.cached for trial in trials),
        "seconds": sum(trial.seconds for trial in trials) + confirmation,
        "search_id": best and best.search_id,
        "trial": best and best.finalists[0].trial,
        "params": best and best.params,
        "score": best and best.finalists[0].score,
    }
