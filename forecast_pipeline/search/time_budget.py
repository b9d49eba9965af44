"""How a time limit is shared between a search and the full-length trainings that must follow it."""

import time
from dataclasses import dataclass, field

import numpy as np

from forecast_pipeline.search.loop import Trial, trial_recipe
from forecast_pipeline.search.settings import SearchSettings
from forecast_pipeline.search.space import Space

FULL_TRAININGS = 3  # of each finalist's seeds: the confirmation, the refit and the deployed model
MARGIN = 1.3
LARGEST_RESERVE = 0.5


@dataclass
class TimeBudget:
    deadline: float
    settings: SearchSettings
    space: Space
    workers: int
    trials: list[Trial] = field(default_factory=list)
    started: float = field(default_factory=time.time)

    def search_deadline(self) -> float:
        """Leaves time to finish one network. Until a trial shows what that takes, half of all there is."""
        most = LARGEST_RESERVE * (self.deadline - self.started)
        return self.deadline if most == np.inf else self.deadline - min(most, self._finishing(1))

    def affords_confirmation(self) -> bool:
        trainings = self.settings.finalists * self.settings.confirm_seeds
        return self.deadline == np.inf or time.time() + self._finishing(trainings) <= self.deadline

    def confirmation_deadline(self) -> float:
        return time.time() + (self.deadline - time.time()) / FULL_TRAININGS

    def seconds_left(self) -> float:
        trained = [trial.seconds for trial in self.trials]
        searching = (self.settings.trials - len(trained)) * float(np.mean(trained)) / self.workers
        return max(0.0, min(searching, self.deadline - time.time()))

    def _finishing(self, trainings: int) -> float:
        seconds = [t.seconds * self._stretch(t) for t in self.trials if t.status == "finished"]
        rounds = -(-trainings // self.workers)
        return MARGIN * FULL_TRAININGS * rounds * float(np.mean(seconds)) if seconds else np.inf

    def _stretch(self, trial: Trial) -> float:
        """How many times longer the trial's settings train at full length."""
        full = self.space.recipe(trial.params)
        short = full if trial.full_length else trial_recipe(full, self.settings)
        if full.epochs and short.epochs:
            return full.epochs * full.recent_share / (short.epochs * short.recent_share)
        return full.steps / short.steps
