"""The one search loop: ask, train, tell. Resuming is running it again over the trial cache."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from forecast_pipeline.models.outcomes import Curve, Job, Outcome, Status, Weights
from forecast_pipeline.models.recipe import Recipe
from forecast_pipeline.models.schedule import check_count
from forecast_pipeline.search import optimizers, pruning
from forecast_pipeline.search.settings import SearchSettings
from forecast_pipeline.search.space import Params, Space
from forecast_pipeline.search.trainer import Trainer


@dataclass(frozen=True)
class Trial:
    number: int
    generation: int
    point: tuple[float, ...]
    params: Params
    full_length: bool
    status: Status
    curve: Curve
    cached: bool

    @property
    def score(self) -> float:
        return Outcome(self.status, self.curve).score

    @property
    def seconds(self) -> float:
        """A cache hit is charged what the training first took."""
        return Outcome(self.status, self.curve).seconds


@dataclass
class Search:
    """Iterate to run it. Trials come as they finish; `complete` says whether the deadline left it whole."""

    optimizer: str
    space: Space
    settings: SearchSettings
    trainer: Trainer
    deadline: Callable[[], float] = lambda: math.inf
    previous_winner: Mapping[str, object] | None = None
    start_from: Weights | None = None
    complete: bool = field(default=False, init=False)

    def __iter__(self) -> Iterator[Trial]:
        space, settings = self.space, self.settings
        optimizer = optimizers.create(
            self.optimizer,
            dimensions=max(1, len(space.dimensions)),
            trials=settings.trials,
            seed=settings.seed,
            settings=settings,
            warm_start=None if self.previous_winner is None else space.point(self.previous_winner),
        )
        # Scores of different training lengths are never compared.
        history: dict[bool, list[Outcome]] = {False: [], True: []}
        number = generation_number = 0
        while (generation := optimizer.ask()) is not None:
            earlier = history[generation.full_length]
            params = [space.params(point) for point in generation.points]
            jobs = [self._job(space.recipe(values), generation.full_length, earlier) for values in params]
            outcomes: dict[int, Outcome] = {}
            for answer in self.trainer.run(jobs):
                index, outcome = answer.index, answer.outcome
                if outcome.status != "cut":
                    outcomes[index] = outcome
                    yield Trial(
                        number=number + index,
                        generation=generation_number,
                        point=tuple(np.asarray(generation.points[index]).tolist()),
                        params=params[index],
                        full_length=generation.full_length,
                        status=outcome.status,
                        curve=outcome.curve,
                        cached=answer.cached,
                    )
            if len(outcomes) < len(jobs):
                return
            ordered = [outcomes[index] for index in range(len(jobs))]
            optimizer.tell(pruning.ranking_scores(ordered, earlier))
            earlier += ordered
            number, generation_number = number + len(jobs), generation_number + 1
        self.complete = True

    def _job(self, recipe: Recipe, full_length: bool, earlier: list[Outcome]) -> Job:
        recipe = recipe if full_length else trial_recipe(recipe, self.settings)
        return Job(
            recipe,
            # One seed for all trials gives them the same batches, so that their scores differ by their
            # settings and less by luck.
            self.settings.seed,
            prune_above=pruning.thresholds(earlier, check_count(recipe)) if self.settings.prune else (),
            deadline=self.deadline(),
            start_from=self.start_from,
        )


def trial_recipe(recipe: Recipe, settings: SearchSettings) -> Recipe:
    """The shorter training of a trial."""
    return dataclasses.replace(
        recipe,
        steps=min(recipe.steps, settings.trial_steps),
        epochs=recipe.epochs and min(recipe.epochs, settings.trial_epochs or recipe.epochs),
        recent_share=min(recipe.recent_share, settings.trial_share),
    )
