"""The points scored so far at one training length."""

import numpy as np


class History:
    def __init__(self, dimensions: int) -> None:
        self.points = np.empty((0, dimensions))
        self.scores = np.empty(0)

    def __len__(self) -> int:
        return len(self.scores)

    def add(self, points: np.ndarray, scores: np.ndarray) -> None:
        self.points = np.concatenate([self.points, points])
        self.scores = np.concatenate([self.scores, scores])

    @property
    def best_score(self) -> float:
        return float(self.scores.min(initial=np.inf))

    @property
    def has_success(self) -> bool:
        return self.best_score < np.inf

    @property
    def best_point(self) -> np.ndarray:
        return self.points[self.scores.argmin()]

    def top(self, count: int) -> np.ndarray:
        """Up to `count` different points that did not fail, best first. The earlier one wins a tie."""
        order = self.scores.argsort(kind="stable")
        ranked = self.points[order[np.isfinite(self.scores[order])]]
        _, first_seen = np.unique(ranked, axis=0, return_index=True)
        return ranked[np.sort(first_seen)[:count]]
