"""Trains jobs on workers, unless the cache already holds the answer."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.models.examples import Fold, TrainingData
from forecast_pipeline.models.outcomes import Job, Outcome
from forecast_pipeline.progress import counted
from forecast_pipeline.search.workers import Workers


class Cache(Protocol):
    def get(self, key: str) -> Outcome | None: ...
    def __setitem__(self, key: str, outcome: Outcome) -> None: ...


@dataclass(frozen=True)
class Answer:
    index: int  # of the job
    outcome: Outcome
    cached: bool


@dataclass(frozen=True)
class Trainer:
    data: TrainingData
    workers: Workers
    cache: Cache

    @classmethod
    def of(cls, fold: Fold, workers: Workers, cache: Cache, code: object = None) -> "Trainer":
        """For trainings without validation. `code` names the version of what fills a lasting cache."""
        return cls(TrainingData(fingerprint(code, fold), (fold,)), workers, cache)

    def run(self, jobs: Sequence[Job]) -> Iterator[Answer]:
        """An answer to every job, as soon as it is known. Equal jobs are trained once."""
        waiting: dict[str, list[int]] = {}
        for index, job in enumerate(jobs):
            key = fingerprint(self.data.key, job.recipe, job.seed, job.keep, job.stop_at, job.start_from)
            if outcome := _replay(self.cache.get(key), job):
                yield Answer(index, outcome, cached=True)
            else:
                waiting.setdefault(key, []).append(index)
        keys = list(waiting)
        for position, outcome in self.workers.run(self.data, [jobs[waiting[key][0]] for key in keys]):
            if outcome.status != "cut":
                self.cache[keys[position]] = outcome
            for count, index in enumerate(waiting[keys[position]]):
                yield Answer(index, outcome, cached=count > 0)

    def outcomes(self, jobs: Sequence[Job]) -> list[Outcome]:
        answers = counted(self.run(jobs), "training", len(jobs), "network")
        return [answer.outcome for answer in sorted(answers, key=lambda answer: answer.index)]


def _replay(stored: Outcome | None, job: Job) -> Outcome | None:
    """What training would give under this job's pruning; None if the stored curve ends too soon to tell."""
    if stored is None or job.keep != "curve":
        return stored
    for checks in range(1, len(stored.curve.scores) + 1):
        if status := job.verdict(stored.curve.scores[:checks]):
            return dataclasses.replace(stored, status=status, curve=stored.curve.until(checks))
    return None
