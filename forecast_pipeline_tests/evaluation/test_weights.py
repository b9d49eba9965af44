import numpy as np
import pytest

from forecast_pipeline.evaluation import weights


def choose_weights(errors, **options):
    origins, horizon = next(iter(errors.values())).shape
    return weights.choose_weights(errors, 1 + origins / horizon, **options)


def noise(seed, origins=4000):
    return np.random.default_rng(seed).normal(size=(origins, 2))


@pytest.mark.parametrize("seed", range(20))
def test_weights_are_positive_sum_to_one_and_ignore_the_unit(seed):
    random = np.random.default_rng(seed)
    shape = (random.integers(1, 200), random.integers(1, 9))
    common = np.where(random.random(shape) < 0.1, 0, random.normal(size=shape))
    errors = {str(i): common + random.uniform(0, 2) * random.normal(size=shape) for i in range(6)}
    weights = choose_weights(errors)
    assert min(weights.values()) > 0 and sum(weights.values()) == pytest.approx(1)
    assert choose_weights({name: 1e6 * values for name, values in errors.items()}) == pytest.approx(weights)


def test_equal_independent_models_share_the_weight_and_a_poor_one_gets_none():
    weights = choose_weights({"a": noise(0), "b": noise(1), "poor": 10 * noise(2)})
    assert weights == pytest.approx({"a": 0.5, "b": 0.5}, abs=0.02)


def test_weights_shrink_toward_equal():
    # Least squares would give all to `better`: the other has the same errors, only larger.
    assert choose_weights({"better": noise(0), "worse": 1.02 * noise(0)}) == pytest.approx(
        {"better": 0.75, "worse": 0.25}, abs=1e-3
    )


def test_a_blend_that_does_not_hold_from_one_half_to_the_other_is_dropped():
    errors = noise(0)
    flips = np.repeat([-1.2, 2.0], len(errors) // 2)[:, None]
    assert choose_weights({"steady": errors, "erratic": flips * errors}) == {"steady": 1.0}


def test_an_exact_model_and_the_first_of_equals_stand_alone():
    assert choose_weights({"rough": noise(0), "exact": 0 * noise(0)}) == {"exact": 1.0}
    assert choose_weights({"first": noise(0), "second": noise(0)}, blend=False) == {"first": 1.0}
