"""Geometry of the unit cube: drawing points in it, bringing them back to it, and boxes inside it."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np


def latin_hypercube(count: int, dimensions: int, rng: np.random.Generator) -> np.ndarray:
    """Points of which exactly one falls in each of the `count` equal slices of every axis."""
    slices = rng.random((count, dimensions)).argsort(axis=0)
    return (slices + rng.random((count, dimensions))) / count


def confine(
    points: np.ndarray, boundary: Literal["clip", "reflect", "redraw"], rng: np.random.Generator
) -> np.ndarray:
    """The points, with each coordinate outside [0, 1] brought back."""
    if boundary == "clip":
        return points.clip(0, 1)
    # The modulus folds a step that overshoots by more than the whole range.
    inside = 1 - np.abs(points % 2 - 1) if boundary == "reflect" else rng.random(points.shape)
    return np.where((points < 0) | (points > 1), inside, points)


@dataclass(frozen=True)
class Box:
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def around(cls, centre: np.ndarray, width: float) -> Self:
        """Near a face of the cube the box slides inward, so it keeps its width."""
        low = (centre - width / 2).clip(0, 1 - width)
        return cls(low, np.minimum(low + width, 1))

    def to_unit(self, points: np.ndarray) -> np.ndarray:
        return ((points - self.low) / (self.high - self.low)).clip(0, 1)

    def from_unit(self, points: np.ndarray) -> np.ndarray:
        return (self.low + points * (self.high - self.low)).clip(self.low, self.high)
