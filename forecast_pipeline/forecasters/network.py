"""A tuned network: the mean of its trainings under a few seeds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from forecast_pipeline.errors import UserError
from forecast_pipeline.forecasters.base import Forecaster
from forecast_pipeline.models.distribution import Forecast
from forecast_pipeline.models.outcomes import Job, Weights
from forecast_pipeline.models.recipe import Recipe
from forecast_pipeline.models.schedule import check_count
from forecast_pipeline.search.trainer import Trainer
from forecast_pipeline.search.workers.threads import ThreadWorkers
from forecast_pipeline.series.layout import Layout

if TYPE_CHECKING:
    from torch import Tensor

    from forecast_pipeline.models.anchor import Inputs, Scaled
    from forecast_pipeline.models.networks import Network
    from forecast_pipeline.models.training import Training

# In an update no rows are held back to say when to stop, so the training is short and gentle.
UPDATE_EPOCHS, UPDATE_RATE = 5, 0.1


class Diverged(UserError):
    def __init__(self) -> None:
        super().__init__("A network diverged on the current rows. Tune again to choose new settings.")


@dataclass(frozen=True)
class TunedNetwork(Forecaster):
    """Each training is replayed up to the check that validation chose."""

    exportable = True
    choices = 2.0
    recipe: Recipe
    seeds: tuple[int, ...]
    stop_at: tuple[int, ...]
    init_from: str | None = None  # the saved model whose heaviest network every training starts from

    def jobs(self, starts: Sequence[Weights | None] = ()) -> list[Job]:
        plan = zip(self.seeds, self.stop_at, starts or [None] * len(self.seeds), strict=True)
        return [Job(self.recipe, seed, "weights", stop, start_from=start) for seed, stop, start in plan]

    def gentle(self, windows: int, steps: int | None) -> "TunedNetwork":
        """For going on from trained weights."""
        recipe = self.recipe
        steps = steps or min(recipe.steps, UPDATE_EPOCHS * -(-windows // recipe.batch_size))
        rate = UPDATE_RATE * recipe.learning_rate
        recipe = replace(recipe, steps=steps, epochs=None, warmup_epochs=None, learning_rate=rate)
        return replace(self, recipe=recipe, stop_at=(check_count(recipe),) * len(self.seeds))

    def fit(self, training: "Training") -> "Networks":
        """In this process. A model's networks train side by side instead, in `serving.fitting`."""
        outcomes = Trainer.of(training.fold, ThreadWorkers(), {}).outcomes(self.jobs())
        return self.predictor([weights for o in outcomes for weights in o.weights], training.windows.layout)

    def load(self, folder: Path, layout: Layout) -> "Networks":
        from safetensors.numpy import load_file

        return self.predictor(
            [load_file(folder / f"{i}.safetensors") for i in range(len(self.seeds))], layout
        )

    def predictor(self, weights: Sequence[Weights], layout: Layout) -> "Networks":
        from forecast_pipeline.models.networks import seeded_network
        from forecast_pipeline.models.parameters import with_weights

        if len(weights) < len(self.seeds):
            raise Diverged
        blank = (seeded_network(self.recipe, layout, 0).eval().requires_grad_(False) for _ in weights)
        return Networks(tuple(map(with_weights, blank, weights)))


@dataclass(frozen=True)
class Networks:
    networks: tuple["Network", ...]

    @property
    def weights(self) -> list[Weights]:
        from forecast_pipeline.models.parameters import weights_of

        return [weights_of(network) for network in self.networks]

    def predict(self, inputs: "Inputs") -> Forecast:
        return inputs.forecast(self._mean(inputs.scaled))

    def traced(self, scaled: "Scaled") -> "Tensor":
        return self._mean(scaled)[..., 0]

    def save(self, folder: Path) -> None:
        from safetensors.numpy import save

        for index, weights in enumerate(self.weights):
            (folder / f"{index}.safetensors").write_bytes(save(weights))

    def _mean(self, scaled: "Scaled") -> "Tensor":
        leads = scaled.leads if self.networks[0].structure.per_lead else None
        first, *others = (network(scaled.batch, scaled.guides, leads) for network in self.networks)
        return sum(others, first) / len(self.networks)
