"""ETS and theta forecast as statsmodels' do."""

import numpy as np
import pytest
from statsmodels.tsa.exponential_smoothing.ets import ETSModel
from statsmodels.tsa.forecasting.theta import ThetaModel

from forecast_pipeline.forecasters.smoothing import ets, theta

pytestmark = pytest.mark.filterwarnings("ignore:::statsmodels")
SHAPES = [(1, 10), (1, 90), (2, 12), (4, 14), (7, 17), (7, 200), (12, 24), (12, 65), (52, 110)]


def history(season, count, level, swing=8):
    random = np.random.default_rng(count)
    pattern = np.resize(random.uniform(-swing, swing, season), count)
    return level + pattern + random.normal(0.1, 0.7, count).cumsum() + random.normal(0, 1, count)


@pytest.mark.parametrize("kind", ["add", "mul"])
@pytest.mark.parametrize(("season", "count"), SHAPES)
def test_ets(season, count, kind):
    values, parameters = history(season, count, 50), (0.3, 0.05, 0.2, 0.9)
    seasonal = {"seasonal": kind, "seasonal_periods": season} if season > 1 else {}
    model = ETSModel(values, kind, "add", damped_trend=True, initialization_method="heuristic", **seasonal)
    expected = model.smooth(np.delete(parameters, [] if season > 1 else [2])).forecast(15)
    np.testing.assert_allclose(ets(values, season, kind == "mul", parameters, 15), expected, rtol=1e-9)


@pytest.mark.parametrize(("level", "swing"), [(50, 8), (-3, 8), (50, 0)])
@pytest.mark.parametrize(("season", "count"), SHAPES)
def test_theta(season, count, level, swing):
    values = history(season, count, level, swing)
    expected = ThetaModel(values, period=season, deseasonalize=season > 1).fit().forecast(15)
    np.testing.assert_allclose(theta(values, season, 15), expected, atol=1e-3)
