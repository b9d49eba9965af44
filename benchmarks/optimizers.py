"""All optimizers at equal budgets, on shifted test functions and on surrogates of real trials.

    OMP_NUM_THREADS=1 python benchmarks/optimizers.py [--problems NAME ...] [--seeds N]

Tables go to standard output and progress to standard error. docs/optimizers.md gives the method.
"""

import argparse
import hashlib
import sqlite3
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from scipy.optimize import differential_evolution
from scipy.stats import rankdata, spearmanr

from forecast_pipeline.search.optimizers import OPTIMIZERS, OptimizerSettings, create

ROOT = Path(__file__).resolve().parents[1]
BUDGETS = (30, 80)
DIMENSIONS = 6
SETTINGS = OptimizerSettings()
# Their 30 trials are the first 30 of their 80, which a test checks, so one run serves both budgets.
BUDGET_INDEPENDENT = ("bo", "random", "tpe")

Function = Callable[[np.ndarray], np.ndarray]  # (points, dimensions) -> (points,)


@dataclass(frozen=True)
class Surface:
    function: Function
    dimensions: int
    minimum: float
    median: float
    fingerprint: str  # changes with the surface, so that stored runs on another one are not reused

    @classmethod
    def measure(cls, function: Function, dimensions: int, minimum: float) -> Self:
        values = function(np.random.default_rng(0).random((10_000, dimensions)))
        fingerprint = hashlib.sha256(values[:32].astype(np.float32).tobytes()).hexdigest()[:16]
        return cls(function, dimensions, minimum, float(np.median(values)), fingerprint)


# Test functions of the offset from the optimum, scaled so that the cube is as wide as their usual domain.


def sphere(offset: np.ndarray) -> np.ndarray:
    return (offset**2).sum(axis=1)


def rosenbrock(offset: np.ndarray) -> np.ndarray:
    z = 1 + 4.096 * offset
    return (100 * (z[:, 1:] - z[:, :-1] ** 2) ** 2 + (1 - z[:, :-1]) ** 2).sum(axis=1)


def rastrigin(offset: np.ndarray) -> np.ndarray:
    z = 10.24 * offset
    return (z**2 + 10 * (1 - np.cos(2 * np.pi * z))).sum(axis=1)


TEST_FUNCTIONS = {"sphere": sphere, "rosenbrock": rosenbrock, "rastrigin": rastrigin}


def shifted(function: Function, seed: int) -> Surface:
    # Not the optimizer's own random stream, or the optimum would follow its first point.
    optimum = np.random.default_rng([seed, 1]).uniform(0.1, 0.9, DIMENSIONS)
    return Surface.measure(lambda points: function(points - optimum), DIMENSIONS, minimum=0.0)


class Forest:
    """Extremely randomized trees. Unlike a Gaussian process, they share no assumption with `bo`."""

    TREES = 200
    SMALLEST_LEAF = 3  # averages away a trial's luck

    def __init__(self, points: np.ndarray, values: np.ndarray) -> None:
        self._rng = np.random.default_rng(0)
        self._nodes: list[tuple[int, float, int, int, float]] = []
        self._roots = np.array([self._grow(points, values) for _ in range(self.TREES)])
        self._axis, self._cut, self._left, self._right, self._mean = map(
            np.array, zip(*self._nodes, strict=True)
        )

    def __call__(self, points: np.ndarray) -> np.ndarray:
        rows = np.arange(len(points))[:, np.newaxis]
        at = np.tile(self._roots, (len(points), 1))  # (points, trees)
        while True:
            below = np.where(points[rows, self._axis[at]] < self._cut[at], self._left[at], self._right[at])
            if (below == at).all():
                return self._mean[at].mean(axis=1)
            at = below

    def _grow(self, points: np.ndarray, values: np.ndarray) -> int:
        """Add a subtree and return its root. A leaf is its own child."""
        cuts = self._rng.uniform(points.min(axis=0), points.max(axis=0))  # one candidate for each axis
        goes_left = points < cuts
        lefts = goes_left.sum(axis=0)
        rights = len(values) - lefts
        allowed = np.minimum(lefts, rights) >= self.SMALLEST_LEAF
        if allowed.any():
            explained = ((values - values.mean()) @ goes_left) ** 2 / np.maximum(lefts * rights, 1)
            axis = int(np.where(allowed, explained, -1).argmax())
            side = goes_left[:, axis]
            left, right = self._grow(points[side], values[side]), self._grow(points[~side], values[~side])
            self._nodes.append((axis, cuts[axis], left, right, values.mean()))
        else:
            self._nodes.append((0, 0.0, len(self._nodes), len(self._nodes), values.mean()))
        return len(self._nodes) - 1


def fit_surrogate(points: np.ndarray, scores: np.ndarray) -> Function:
    forest = Forest(points, np.log(scores))  # a few bad trials would own every split of the raw scores
    return lambda at: np.exp(forest(at))


def cross_validated_rank_correlation(points: np.ndarray, scores: np.ndarray, folds: int = 5) -> float:
    fold_of = np.random.default_rng(0).permutation(len(scores)) % folds
    predicted = np.empty(len(scores))
    for fold in range(folds):
        held_out = fold_of == fold
        predicted[held_out] = fit_surrogate(points[~held_out], scores[~held_out])(points[held_out])
    return float(spearmanr(predicted, scores).statistic)


def read_trials(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Points and scores. A failed trial counts as the worst finished one."""
    table = np.genfromtxt(path, delimiter=",", names=True)
    axes = [name for name in table.dtype.names or () if name[0] == "x" and name[1:].isdigit()]
    finished = np.isfinite(table["score"])
    scores = np.where(finished, table["score"], table["score"][finished].max())
    return np.column_stack([table[axis] for axis in axes]), scores


def surrogate_surface(points: np.ndarray, scores: np.ndarray) -> Surface:
    function, dimensions = fit_surrogate(points, scores), points.shape[1]
    lowest = differential_evolution(
        lambda columns: function(columns.T),
        [(0, 1)] * dimensions,
        maxiter=150,
        tol=0,
        polish=False,  # the trees have no gradient
        vectorized=True,
        updating="deferred",
        rng=0,
    )
    return Surface.measure(function, dimensions, float(lowest.fun))


def search(optimizer_name: str, surface: Surface, trials: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each trial's score, and the CPU seconds that the optimizer spent on its point."""
    optimizer = create(
        optimizer_name, dimensions=surface.dimensions, trials=trials, seed=seed, settings=SETTINGS
    )
    scores: list[float] = []
    seconds: list[float] = []
    started = time.process_time()
    while (generation := optimizer.ask()) is not None:
        count = len(generation.points)
        seconds += [(time.process_time() - started) / count] * count
        values = surface.function(generation.points)
        scores += values.tolist()
        started = time.process_time()
        optimizer.tell(values)
    return np.array(scores), np.array(seconds)


def open_cache(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True)
    cache = sqlite3.connect(path)
    cache.execute(
        "CREATE TABLE IF NOT EXISTS runs (problem, surface, settings, optimizer, seed, budget, best, seconds,"
        " PRIMARY KEY (problem, surface, settings, optimizer, seed, budget))"
    )
    return cache


def cached_search(
    cache: sqlite3.Connection, problem: str, surface: Surface, optimizer: str, budget: int, seed: int
) -> tuple[float, float]:
    """The best score found and the optimizer's seconds."""
    key = (problem, surface.fingerprint, repr(SETTINGS), optimizer, seed)
    query = (
        "SELECT best, seconds FROM runs"
        " WHERE (problem, surface, settings, optimizer, seed, budget) = (?, ?, ?, ?, ?, ?)"
    )
    if cache.execute(query, (*key, budget)).fetchone() is None:
        budgets = BUDGETS if optimizer in BUDGET_INDEPENDENT else (budget,)
        scores, seconds = search(optimizer, surface, max(budgets), seed)
        with cache:
            cache.executemany(
                "INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                [(*key, trials, scores[:trials].min(), seconds[:trials].sum()) for trials in budgets],
            )
    return cache.execute(query, (*key, budget)).fetchone()


@dataclass(frozen=True)
class Result:
    problem: str
    regret: np.ndarray  # (seeds, budgets, optimizers)
    seconds: np.ndarray  # the same shape


def run_problem(
    cache: sqlite3.Connection, problem: str, surface_of: Callable[[int], Surface], seeds: int
) -> Result:
    surfaces = [surface_of(seed) for seed in range(seeds)]
    runs = []
    for seed, surface in enumerate(surfaces):
        run = partial(cached_search, cache, problem, surface, seed=seed)
        runs.append([[run(optimizer, budget) for optimizer in OPTIMIZERS] for budget in BUDGETS])
        print(f"{problem}: {seed + 1} of {seeds} seeds", file=sys.stderr, flush=True)
    best, seconds = np.moveaxis(np.array(runs), -1, 0)
    # A surrogate's minimum is itself searched for, so a run may find a lower one.
    minimum = min(best.min(), *(surface.minimum for surface in surfaces))
    medians = np.array([surface.median for surface in surfaces]).reshape(-1, 1, 1)
    return Result(problem, (best - minimum) / (medians - minimum), seconds)


def print_table(title: str, columns: dict[str, Iterable[str]]) -> None:
    rows = zip((f"`{name}`" for name in OPTIMIZERS), *columns.values(), strict=True)
    print(f"\n### {title}\n")
    for row in (["Optimizer", *columns], ["---"] * (len(columns) + 1), *rows):
        print(f"| {' | '.join(row)} |")


def spread(regret: np.ndarray) -> str:
    low, median, high = np.quantile(regret, [0.25, 0.5, 0.75])
    return f"{median:.2g} ({low:.2g} to {high:.2g})"


def print_results(group: str, results: Sequence[Result]) -> None:
    for index, budget in enumerate(BUDGETS):
        regret = np.array([result.regret[:, index] for result in results])  # (problems, seeds, optimizers)
        seconds = np.array([result.seconds[:, index] for result in results])
        columns: dict[str, Iterable[str]] = {
            result.problem: map(spread, result.regret[:, index].T) for result in results
        }
        columns["Mean rank"] = [f"{rank:.2f}" for rank in rankdata(regret, axis=2).mean(axis=(0, 1))]
        # The geometric mean over problems of the median regret. The floor keeps an exact hit finite.
        typical = np.exp(np.log(np.median(regret, axis=1).clip(1e-9)).mean(axis=0))
        for control in ("tpe", "random"):
            ratios = typical / typical[list(OPTIMIZERS).index(control)]
            columns[f"÷ `{control}`"] = [f"{ratio:.2g}" for ratio in ratios]
        columns["ms a point"] = [f"{1000 * each / budget:.2f}" for each in np.median(seconds, axis=(0, 1))]
        print_table(f"{group}, {budget} trials, {regret.shape[1]} seeds", columns)


def run_surrogate(cache: sqlite3.Connection, path: Path, seeds: int) -> Result:
    points, scores = read_trials(path)
    surface = surrogate_surface(points, scores)
    print(
        f"- `{path.stem}`: {len(scores)} trials in {surface.dimensions} dimensions, cross-validated rank "
        f"correlation {cross_validated_rank_correlation(points, scores):.2f}, "
        f"surface minimum {surface.minimum:.4g} and median {surface.median:.4g}"
    )
    return run_problem(cache, path.stem, lambda seed: surface, seeds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--problems", nargs="+", help="test functions and datasets (default: all)")
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--trial-folder", type=Path, default=ROOT / "benchmarks" / "trials")
    parser.add_argument("--cache", type=Path, default=ROOT / "output" / "benchmarks" / "optimizers.sqlite")
    arguments = parser.parse_args()

    files = {path.stem: path for path in sorted(arguments.trial_folder.glob("*.csv"))}
    known = [*TEST_FUNCTIONS, *files]
    problems = arguments.problems or known
    if unknown := [name for name in problems if name not in known]:
        parser.error(f"unknown problem {unknown[0]!r}; choose from {', '.join(known)}")
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")

    with closing(open_cache(arguments.cache)) as cache:
        if functions := [name for name in problems if name in TEST_FUNCTIONS]:
            results = [
                run_problem(cache, name, partial(shifted, TEST_FUNCTIONS[name]), arguments.seeds)
                for name in functions
            ]
            print_results("Test functions", results)
            print()
        if paths := [files[name] for name in problems if name in files]:
            print_results("Surrogates", [run_surrogate(cache, path, arguments.seeds) for path in paths])


if __name__ == "__main__":
    main()
