"""Steps of the swarms with fixed draws, against calculations by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from forecast_pipeline.search.optimizers import OptimizerSettings, create
from forecast_pipeline.search.optimizers.cube import confine


class Draws:
    """Stands in for a random generator, and answers each call with the next given value."""

    def __init__(self, *values):
        self._values = iter(values)

    def random(self, size):
        return np.broadcast_to(next(self._values), size)

    def uniform(self, low, high, size):
        return low + (high - low) * self.random(size)

    def integers(self, high, size):
        return self.random(size)


def swarm(name, points, draws, **options):
    """A swarm of four generations that starts at `points`."""
    count, dimensions = np.shape(points)
    settings = OptimizerSettings(population=count, **options)
    optimizer = create(name, dimensions=dimensions, trials=4 * count, seed=0, settings=settings)
    optimizer.first_generation[:] = points
    optimizer.rng = Draws(*draws)
    optimizer.ask()
    return optimizer


def step(optimizer, scores):
    optimizer.tell(np.array(scores))
    return optimizer.ask().points


def test_two_steps_of_pso():
    pso = swarm("pso", [[0.2, 0.8], [0.6, 0.4]], [0.9, [0.5, 0.2], 0.4, 0.1])
    # At rest on its own best, the first feels only the swarm: v = 1.5 (0.5, 0.2) (0.4, -0.4) = (0.3, -0.12).
    assert_allclose(step(pso, [2, 1]), [[0.5, 0.68], [0.6, 0.4]])
    # It got worse: v = 0.7 (0.3, -0.12) + 0.6 (-0.3, 0.12) + 0.15 (0.1, -0.28) = (0.045, -0.054).
    assert_allclose(step(pso, [3, 1]), [[0.545, 0.626], [0.6, 0.4]])


def test_a_redrawn_particle_forgets_its_speed_and_its_best():
    draws = [0.5, 0.5, 0.5, 0.5, 0.9, 0.5, 0.5]
    pso = swarm("pso", [[0.2], [0.6]], draws, redraw_share=0.5, redraw_every=2)
    step(pso, [2, 1])
    assert_allclose(step(pso, [3, 1]), [[0.9], [0.6]])
    assert_allclose(step(pso, [4, 1]), [[0.9 + 0.75 * (0.6 - 0.9)], [0.6]])


@pytest.mark.parametrize(("decay", "a"), [("linear", 1.5), ("quadratic", 1.875)])
def test_one_step_of_gwo(decay, a):
    r1 = np.reshape([0.75, 0.25, 0.6], (3, 1, 1))  # by leader: A = 0.5 a, -0.5 a, 0.2 a
    r2 = [0.5, 0.25]  # by coordinate: C = 1, 0.5
    gwo = swarm("gwo", [[0.2, 0.8], [0.4, 0.6], [0.9, 0.4]], [r1, r2], decay=decay)
    # The first wolf's distances to the leaders, best first, are (0.7, 0.6), (0.2, 0.5) and (0, 0.4).
    expected = [0.5 - a * (0.35 - 0.1 + 0) / 3, 0.6 - a * (0.3 - 0.25 + 0.08) / 3]
    assert_allclose(step(gwo, [3, 2, 1])[0], expected)


def test_a_new_best_wolf_demotes_the_leaders():
    gwo = swarm("gwo", [[0.3], [0.2], [0.1]], [0.5] * 4)
    assert_allclose(step(gwo, [3, 2, 1]), [[0.2]] * 3)  # A = 0, so all go to the leaders' mean
    assert gwo.leaders.tolist() == [[0.1], [0.2], [0.3]]

    gwo = swarm("gwo", [[0.3], [0.8], [0.1]], [0.5] * 4)
    step(gwo, [3, 2, 1])
    step(gwo, [0.5] * 3)
    assert_allclose(gwo.leaders, [[0.4], [0.1], [0.8]])  # three wolves on one point are one leader


def test_a_failed_wolf_does_not_lead():
    gwo = swarm("gwo", [[0.9], [0.2], [0.4]], [0.5, 0.5])
    assert_allclose(step(gwo, [np.inf, 2, 1]), [[0.3]] * 3)


WHALES = [[0.2, 0.8], [0.6, 0.4], [0.5, 0.7]]
COIN, SPIRAL, RANDOM_WHALE = [[0.1], [0.9], [0.9]], 0.75, [1, 2, 0]  # l = 0.5


def test_one_step_of_woa():
    # a = 1.5, so A = (0.3, 1.2), and C = (1, 0.5). The second whale is the best.
    woa = swarm("woa", WHALES, [[0.6, 0.9], [0.5, 0.25], COIN, SPIRAL, RANDOM_WHALE])
    expected = [
        [0.0, 0.0],  # 0.4 e^0.5 cos(π) = -0.66 from the best, clipped
        [0.6 - 0.3 * 0.0, 0.7 - 1.2 * 0.05],  # the best leads one coordinate, the third whale the other
        [0.6 - 0.3 * 0.1, 0.8 - 1.2 * 0.3],
    ]
    assert_allclose(step(woa, [3, 1, 2]), expected)


def test_the_spiral_of_woa():
    woa = swarm("woa", WHALES, [0.5, 0.5, 0.1, 0.25, RANDOM_WHALE])
    # l = -0.5, so e^l cos(2πl) = -0.60653.
    expected = [[0.6 - 0.242612, 0.4 - 0.242612], [0.6, 0.4], [0.6 - 0.060653, 0.4 - 0.181959]]
    assert_allclose(step(woa, [3, 1, 2]), expected, atol=1e-6)


@pytest.mark.parametrize(("woa_draw", "on_diagonal"), [("whale", True), ("coordinate", False)])
def test_whales_with_one_draw_each_never_leave_the_diagonal(woa_draw, on_diagonal):
    woa = swarm("woa", np.linspace([0.3, 0.3], [0.7, 0.7], 8), [], woa_draw=woa_draw)
    woa.rng = np.random.default_rng(0)
    x = step(woa, np.arange(8))
    assert (x[:, 0] == x[:, 1]).all() == on_diagonal


@pytest.mark.parametrize(
    ("boundary", "expected"),
    [
        ("clip", [0, 0.4, 1, 1, 1]),
        ("reflect", [0.2, 0.4, 1, 0.7, 0.1]),
        ("redraw", [0.55, 0.4, 1, 0.55, 0.55]),
    ],
)
def test_a_coordinate_outside_the_cube_is_brought_back(boundary, expected):
    assert_allclose(confine(np.array([-0.2, 0.4, 1.0, 1.3, 2.1]), boundary, Draws(0.55)), expected)
