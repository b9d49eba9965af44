"""What every kind of worker offers, and the one call that each makes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from forecast_pipeline.models.examples import TrainingData
from forecast_pipeline.models.one_thread import one_thread
from forecast_pipeline.models.outcomes import Job, Outcome
from forecast_pipeline.search.workers.devices import own_stream


class Workers(Protocol):
    count: int
    device: str

    def warm_up(self) -> None:
        """Get ready in the background, if that takes time."""
        return

    def run(self, data: TrainingData, jobs: Sequence[Job]) -> Iterator[tuple[int, Outcome]]:
        """Each job's position and outcome, as it finishes. Closing the iterator stops the rest."""


def work(
    data: TrainingData,
    job: Job,
    device: str,
    cuda_graphs: bool,
    cancelled: Callable[[], bool] = lambda: False,
) -> Outcome:
    from forecast_pipeline.models.learner import train

    with one_thread(), own_stream(device):
        return train(data, job, device, cuda_graphs, cancelled)


def longest_first(jobs: Sequence[Job]) -> list[int]:
    """Positions by a rough cost, so that no worker is left with a long job while the others wait."""

    def cost(position: int) -> float:
        recipe = jobs[position].recipe
        per_token = 8 * recipe.blocks * recipe.width**2 + 8 * recipe.hidden * (recipe.hidden + recipe.width)
        return (
            (jobs[position].stop_at or 1)
            * (recipe.epochs or recipe.steps)
            * (recipe.token_count * per_token + 3e5)
        )

    return sorted(range(len(jobs)), key=cost, reverse=True)
