"""The forecasts of ETS and theta from one history. They equal statsmodels', whose objects cost far more."""

import math
from collections import deque

import numpy as np

FEWEST_VALUES = 10  # the first state is a line through them
FIRST_SEASONS = 5
SEASONAL = 2.7055  # chi-squared with one degree passes it one time in ten
ALPHAS = np.array([1e-8, 0.005, 0.02, 0.06, 0.15, 0.3, 0.5, 0.75, 1])


def ets(
    values: np.ndarray, season: int, multiplicative: bool, parameters: tuple[float, ...], horizon: int
) -> np.ndarray:
    """With a damped trend, and a first state as in Hyndman et al. (2008), section 2.6.1."""
    alpha, beta, gamma, phi = map(float, parameters)
    beta, gamma = beta / alpha, gamma / (1 - alpha) * (season > 1)
    count = max(
        min(FIRST_SEASONS, len(values) // season), math.ceil((FEWEST_VALUES + season // 2 * 2) / season)
    )
    line, pattern = _decomposed(values[: count * season], season, multiplicative)
    slope, level = np.polyfit(np.arange(1, FEWEST_VALUES + 1), line[:FEWEST_VALUES], 1).tolist()
    coming = deque(pattern.tolist())
    for value in values.tolist():
        usual, before = coming.popleft(), level
        level = alpha * (value / usual if multiplicative else value - usual) + (1 - alpha) * (
            level + phi * slope
        )
        slope = beta * (level - before) + (1 - beta) * phi * slope
        coming.append(gamma * (value / level if multiplicative else value - level) + (1 - gamma) * usual)
    trend = level + slope * np.cumsum(phi ** np.arange(1, horizon + 1))
    return (np.multiply if multiplicative else np.add)(trend, np.resize(coming, horizon))


def theta(values: np.ndarray, season: int, horizon: int) -> np.ndarray:
    """As smoothing with half the trend, after Hyndman and Billah (2003)."""
    count, centred = len(values), values - values.mean()
    correlations = np.correlate(np.r_[centred, np.zeros(season)], centred)  # at the lags 0 to `season`
    if count * correlations[-1] ** 2 <= SEASONAL * np.square(correlations[:-1]).sum():
        season = 1
    multiplicative = values.min() > 0
    pattern = np.resize(_decomposed(values, season, multiplicative)[1], count + horizon)
    adjusted = values / pattern[:count] if multiplicative else values - pattern[:count]
    alpha, level = _smoothed(adjusted)
    steps = np.arange(horizon) + (1 - (1 - alpha) ** count) / alpha
    trend = level + steps * np.polyfit(np.arange(count), adjusted, 1)[0] / 2
    return trend * pattern[count:] if multiplicative else trend + pattern[count:]


def _smoothed(values: np.ndarray) -> tuple[float, float]:
    """The weight of simple exponential smoothing that has the least squared error, and its last level."""
    from scipy.optimize import minimize_scalar
    from scipy.signal import lfilter

    def errors(alpha: float) -> np.ndarray:
        return lfilter([1.0], [1.0, alpha - 1], changes)

    def loss(alpha: float) -> float:
        return np.square(errors(alpha)).sum()

    changes = np.diff(values)
    best = int(np.argmin([loss(alpha) for alpha in ALPHAS]))  # the loss can have two minima
    around = ALPHAS[max(0, best - 1) : best + 2]
    alpha = minimize_scalar(loss, bounds=(around[0], around[-1]), options={"xatol": 1e-6}).x
    return alpha, values[-1] - (1 - alpha) * errors(alpha)[-1]


def _decomposed(values: np.ndarray, season: int, multiplicative: bool) -> tuple[np.ndarray, np.ndarray]:
    """The centred moving average, and the seasonal pattern around it from the first value on."""
    weights = np.ones(season) if season % 2 else np.convolve(np.ones(season), [0.5, 0.5])
    trend = np.convolve(values, weights / season, "valid")
    rows = season // 2 + np.arange(len(trend))
    apart = np.divide if multiplicative else np.subtract
    pattern = np.bincount(rows % season, apart(values[rows], trend)) / np.bincount(rows % season)
    return trend, apart(pattern, pattern.mean())
