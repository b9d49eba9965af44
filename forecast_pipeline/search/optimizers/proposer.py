"""Points proposed by one of Optuna's samplers. Optuna is imported on first use: it is slow to load."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from forecast_pipeline.search.optimizers.base import Generation
from forecast_pipeline.search.optimizers.cube import Box
from forecast_pipeline.search.optimizers.history import History
from forecast_pipeline.search.optimizers.plan import batches

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler

BATCH = 2  # fixed, so that the points do not depend on the number of workers
OUTLIER_FENCE = 1.5


class Proposer(ABC):
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._sampler = self.make_sampler(int(rng.integers(2**32)))

    @abstractmethod
    def make_sampler(self, seed: int) -> "BaseSampler":
        """A sampler that learns from a single trial on, with no random start of its own."""

    def generations(
        self,
        history: History,
        trials: int,
        *,
        batch: int = BATCH,
        width: float = 1.0,
        full_length: bool = False,
    ) -> Iterator[Generation]:
        """`trials` points learned from all of `history`, in a box of `width` that follows its best."""
        for size in batches(trials, batch):
            if history.has_success:
                points = self.propose(history, size, Box.around(history.best_point, width))
            else:  # there is nothing to learn from yet
                points = self._rng.random((size, history.points.shape[1]))
            yield Generation(points, full_length)

    def propose(self, history: History, count: int, box: Box) -> np.ndarray:
        import optuna
        from optuna.distributions import BaseDistribution, FloatDistribution

        names = [f"x{axis}" for axis in range(len(box.low))]
        cube: dict[str, BaseDistribution] = {name: FloatDistribution(0, 1) for name in names}
        allowed: dict[str, BaseDistribution] = {
            name: FloatDistribution(low, high)
            for name, low, high in zip(names, box.low, box.high, strict=True)
        }
        with _quiet_optuna():
            # A new study each time, because a later score can change how earlier ones are tamed.
            study = optuna.create_study(sampler=self._sampler)
            for point, score in zip(history.points.tolist(), tame(history.scores).tolist(), strict=True):
                params = dict(zip(names, point, strict=True))
                study.add_trial(optuna.trial.create_trial(params=params, distributions=cube, value=score))
            proposals = []
            for _ in range(count):
                study.ask()  # left running, so that the next proposal keeps away from this one
                # Unlike `suggest_float`, this learns from points outside the box, and cannot fall back
                # to random sampling unnoticed.
                trial = study.get_trials(deepcopy=False)[-1]
                proposals.append(self._sampler.sample_relative(study, trial, allowed))
        return np.array([[proposal[name] for name in names] for proposal in proposals])


def tame(scores: np.ndarray) -> np.ndarray:
    """Scores on [0, 1], with failures just above. At least one must be finite.

    One nearly diverged trial would make all the others look equal to a Gaussian process, so scores are
    capped at a multiple of the distance from the best to the upper quartile.
    """
    succeeded = np.isfinite(scores)
    excess = scores - scores.min()
    fence = OUTLIER_FENCE * np.quantile(excess[succeeded], 0.75, method="lower")
    worst = excess[succeeded].max()
    cap = min(fence or worst, worst) or 1.0
    return np.where(succeeded, np.minimum(excess, cap) / cap, 1.1)


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    from optuna import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity(logging.ERROR)
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
