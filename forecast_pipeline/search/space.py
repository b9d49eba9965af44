"""The search space: the one place where a point of the unit cube becomes settings."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from forecast_pipeline.errors import UserError
from forecast_pipeline.models.recipe import Recipe

Value = bool | int | float | str
Params = dict[str, Value]


@dataclass(frozen=True)
class Range:
    """Whole numbers, if `step` is given; otherwise reals."""

    __pydantic_config__: ClassVar = {"extra": "forbid"}
    low: float
    high: float
    log: bool = False
    step: int | None = None

    @property
    def values(self) -> range:
        return range(math.ceil(self.low), math.floor(self.high) + 1, self.step or 1)

    def decode(self, unit: float) -> Value:
        if self.step and not self.log:
            return _pick(self.values, unit)
        value = (
            self.low * (self.high / self.low) ** unit
            if self.log
            else self.low + unit * (self.high - self.low)
        )
        if self.step:
            return min(self.values, key=lambda whole: abs(whole - value))
        # Nearly equal points then share one entry of the trial cache.
        return min(max(float(f"{value:.3g}"), self.low), self.high)

    def encode(self, value: Any) -> float:
        if self.low == self.high:
            return 0.5
        if self.log:
            return math.log(max(value, self.low) / self.low) / math.log(self.high / self.low)
        if self.step:
            return ((value - self.values.start) / self.step + 0.5) / len(self.values)
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Choice:
    values: tuple[Value, ...]

    def decode(self, unit: float) -> Value:
        return _pick(self.values, unit)

    def encode(self, value: Any) -> float:
        return (self.values.index(value) + 0.5) / len(self.values) if value in self.values else 0.5


def _pick(values: tuple[Value, ...] | range, unit: float) -> Value:
    """Every value gets an equal share of the unit interval, the first and last included."""
    return values[min(int(unit * len(values)), len(values) - 1)]


Dimension = Range | Choice
ENCODER_SETTINGS = ("width", "heads", "blocks", "positions")
RECURRENT_SETTINGS = ("hidden", "recurrent_layers")
HEAD_SETTINGS = ("feature_noise", "head_width")
SMALLEST_DEFAULT_HEAD = 16


@dataclass(frozen=True)
class Space:
    base: Recipe  # the value of everything that is not searched
    dimensions: Mapping[str, Dimension]
    smallest_head: int = 1

    def params(self, point: np.ndarray) -> Params:
        params = {
            name: d.decode(float(unit))
            for (name, d), unit in zip(self.dimensions.items(), point, strict=False)
        }
        if "transformer" in str(params.get("model", self.base.model)):
            wanted = (int(params.get("width", self.base.width)), int(params.get("heads", self.base.heads)))
            pair = dict(zip(("width", "heads"), self._nearest_valid(*wanted), strict=True))
            params |= {name: value for name, value in pair.items() if name in params}
        return params

    def recipe(self, params: Mapping[str, Any]) -> Recipe:
        return dataclasses.replace(self.base, **params)

    def point(self, params: Mapping[str, Any]) -> np.ndarray:
        """A point that decodes to `params`, or as near as the bounds allow."""
        units = [d.encode(params[name]) if name in params else 0.5 for name, d in self.dimensions.items()]
        return np.clip(units or [0.5], 0, 1)

    def _nearest_valid(self, width: int, heads: int) -> tuple[int, int]:
        widths, head_counts = (
            [int(v) for v in self.dimensions[name].values] if name in self.dimensions else [value]
            for name, value in (("width", width), ("heads", heads))
        )
        pairs = [(w, h) for w in widths for h in head_counts if w % h == 0]
        if not pairs:
            raise UserError(
                f"`width` must divide by `heads`, and no width of {widths} does by {head_counts}."
            )
        roomy = [(w, h) for w, h in pairs if w // h >= self.smallest_head]
        return min(roomy or pairs, key=lambda p: abs(math.log(p[0] / width)) + abs(math.log(p[1] / heads)))


def default_dimensions(lookback: int, season: int) -> dict[str, Dimension]:
    """Small networks on few tokens. Look-backs that reach a season are whole seasons."""
    shorter = (max(4, lookback * parts // 28) for parts in (1, 4, 8, 16))
    lookbacks = {min(steps - steps % season if steps > season else steps, lookback) for steps in shorter}
    return {
        "learning_rate": Range(1e-3, 1.5e-2, log=True),
        "lookback": Choice(tuple(sorted(lookbacks | {lookback}))),
        "width": Range(16, 64, step=16),
        "heads": Choice((1, 2, 4)),
        "hidden": Range(16, 64, step=8),
        "dropout": Range(0.1, 0.8),
        "feature_noise": Range(0.1, 1.2),
        "head_width": Range(32, 128, step=32),
    }


def build_space(
    recipe: Recipe,
    edits: Mapping[str, Range | tuple[Value, ...] | bool],
    default: bool,
    lookback: int,
    season: int,
) -> Space:
    """The default space, or none, with the user's dimensions added and those set to false taken out."""
    dimensions = default_dimensions(lookback, season) if default else {}
    for name, edit in edits.items():
        if isinstance(edit, bool):
            dimensions.pop(name, None)
        else:
            dimensions[name] = Choice(edit) if isinstance(edit, tuple) else edit
    unused = ["tokens"] if recipe.patch or "patch" in dimensions else []
    if not (recipe.per_lead or {"anchor", "head", "recursive"} & set(dimensions)):
        unused += HEAD_SETTINGS
    if "model" not in dimensions:
        unused += ENCODER_SETTINGS if "transformer" not in recipe.model else ()
        unused += RECURRENT_SETTINGS if "lstm" not in recipe.model else ()
    base = dataclasses.replace(recipe, lookback=lookback) if recipe.lookback == "auto" else recipe
    # Sorted, so that the order of keys in a settings file cannot change a search.
    kept = {name: dimensions[name] for name in sorted(dimensions) if name not in unused}
    return Space(
        base,
        kept,
        SMALLEST_DEFAULT_HEAD if default and not isinstance(edits.get("heads", False), Range | tuple) else 1,
    )
