"""LightGBM on each lead's features: one model for all leads, of what the linear models leave over."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from forecast_pipeline.forecasters.base import Forecaster
from forecast_pipeline.models.distribution import Forecast
from forecast_pipeline.schema import setting
from forecast_pipeline.series.layout import Layout
from forecast_pipeline.series.origins import thin

if TYPE_CHECKING:
    from lightgbm import Booster
    from torch import Tensor

    from forecast_pipeline.models.anchor import Inputs, Scaled
    from forecast_pipeline.models.training import Training

PATIENCE, GRID = 40, 1024
FIXED = {
    "objective": "huber",
    "alpha": 1.5,
    "metric": "l2",
    "max_bin": 63,
    "num_threads": 1,  # so that the trees do not depend on the machine's cores
    "force_col_wise": True,
    "verbose": -1,
}


def _coarse(features: Any) -> Any:
    """Values that differ only by rounding become equal, or a tree would split between them."""
    return (features * GRID).round() / GRID


@dataclass(frozen=True)
class Trees(Forecaster):
    """Gradient-boosted trees on the features of each lead."""

    version = 2
    exportable = True
    choices = 1.0
    shared = ("seed",)
    rounds: int = setting(500, "The most trees. Validation chooses how many.", ge=1)
    leaves: int = setting(31, "Leaves per tree.", ge=2, le=4096)
    learning_rate: float = setting(0.08, "The step of each tree.", gt=0)
    rows: int = setting(60_000, "The most pairs of a window and a lead to learn from.", ge=1)
    greedy: bool | None = setting(
        None,
        "Seek the best splits, not random ones. By default validation decides, where there are covariates.",
    )
    seed: int = 0

    def fit(self, training: "Training") -> "Boosted":
        return Boosted(self._train(training))

    def tuned(self, training: "Training", valid: np.ndarray) -> tuple["Trees", "Boosted"]:
        import lightgbm

        checked = training.validation(valid, np.ones(len(training.windows.ids)))
        features, base, unit = checked.leads
        target = ((checked.actual - checked.offset) / checked.scale - base) / unit
        counted = ~np.isnan(target)
        weights, layout, found = (unit[counted] / unit.max()) ** 2, training.windows.layout, []
        # Random splits resist noise, but find a sharp curve of one covariate only slowly.
        for greedy in (
            (False, True)[: 1 + bool(layout.past + layout.future)] if self.greedy is None else [self.greedy]
        ):
            booster = replace(self, greedy=greedy)._train(
                training,
                valid_sets=[lightgbm.Dataset(_coarse(features[counted]), target[counted], weight=weights)],
                callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
            )
            found.append(
                (replace(self, greedy=greedy, rounds=max(1, booster.best_iteration)), Boosted(booster))
            )
        return min(found, key=lambda pair: pair[1].booster.best_score["valid_0"]["l2"])

    def load(self, folder: Path, layout: Layout) -> "Boosted":
        import lightgbm

        try:
            return Boosted(lightgbm.Booster(model_str=(folder / "trees.txt").read_text(encoding="utf-8")))
        except lightgbm.basic.LightGBMError as error:
            raise ValueError(str(error)) from error

    def _train(self, training: "Training", **stopping: Any) -> "Booster":
        import lightgbm

        examples = training.lead_examples
        kept = thin(np.flatnonzero(~np.isnan(examples.target)), self.rows)
        rows = lightgbm.Dataset(
            _coarse(examples.given.reshape(examples.target.size, -1)[kept]), examples.target.flat[kept]
        )
        own = {"num_leaves": self.leaves, "learning_rate": self.learning_rate, "seed": self.seed % 2**31}
        own |= {"extra_trees": not self.greedy, "feature_fraction": 0.6 if self.greedy else 0.3}
        # Neighbouring leads err alike, so a leaf needs several windows' worth of them.
        own["min_data_in_leaf"] = max(5, min(15 * examples.target.shape[1], len(kept) // 50))
        return lightgbm.train(FIXED | own, rows, self.rounds, **stopping)


@dataclass(frozen=True)
class Boosted:
    booster: "Booster"

    def predict(self, inputs: "Inputs") -> Forecast:
        features, base, unit = inputs.scaled.leads
        change = self.booster.predict(_coarse(features).flatten(0, 1).numpy(), num_threads=1)
        return inputs.forecast((base + unit * base.new_tensor(change).view_as(base))[..., None])

    def save(self, folder: Path) -> None:
        (folder / "trees.txt").write_text(self.booster.model_to_string(), encoding="utf-8")

    def traced(self, scaled: "Scaled") -> "Tensor":
        """All trees descend together, a level at a time. A leaf leads to itself."""
        import torch

        nodes = self.booster.trees_to_dataframe().set_index("node_index")
        own = nodes.index.to_series()
        left, right = (
            torch.tensor(nodes.index.get_indexer(nodes[child].fillna(own)))
            for child in ("left_child", "right_child")
        )
        names = {name: column for column, name in enumerate(self.booster.feature_name())}
        column = torch.tensor([names.get(name, 0) for name in nodes["split_feature"]])
        threshold, value = (
            torch.tensor(nodes[name].to_numpy(float, na_value=0)) for name in ("threshold", "value")
        )
        features, base, unit = scaled.leads
        features = _coarse(features).double()
        at = torch.tensor(np.flatnonzero(nodes["node_depth"] == 1)).expand(*base.shape, -1)
        for _ in range(nodes["node_depth"].max() - 1):
            at = torch.where(features.gather(2, column[at]) <= threshold[at], left[at], right[at])
        return base + unit * value[at].sum(dim=2).float()
