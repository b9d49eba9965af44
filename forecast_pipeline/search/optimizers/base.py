"""What every optimizer offers. Optimizers see only the unit cube and scores; lower is better."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


@dataclass(frozen=True)
class Generation:
    """Points to try side by side."""

    points: np.ndarray  # (points, dimensions), inside the unit cube
    full_length: bool = False  # train as long as the final model, not as long as a trial


class Optimizer(Protocol):
    def ask(self) -> Generation | None:
        """The next generation, or None once the budget is spent or a stopping rule holds."""

    def tell(self, scores: np.ndarray) -> None:
        """The scores of the generation last asked for, in its order. A failed trial scores `inf`."""
