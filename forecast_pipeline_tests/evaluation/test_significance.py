import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter

from forecast_pipeline.evaluation.significance import (
    Spans,
    diebold_mariano,
    friedman,
    holm,
    paired_tests,
    repeats_needed,
)


def spans(count, horizon=1, stride=1, series=1, first_lead=1):
    cutoffs = np.tile(np.arange(count) * stride, series)
    return Spans(
        np.repeat(np.arange(series), count),
        cutoffs,
        cutoffs + first_lead,
        cutoffs + first_lead + horizon - 1,
        np.full(len(cutoffs), horizon),
    )


def overlapping_losses(rng, count, horizon, size=1.0, memory=0.0):
    """Squared errors of a forecast whose error adds up one shock per step."""
    shocks = size * lfilter([1], [1, -memory], rng.normal(size=count + horizon + 100))[100:]
    return (np.lib.stride_tricks.sliding_window_view(shocks, horizon)[:count].cumsum(axis=1) ** 2).sum(axis=1)


def rejections(count, horizon, size=1.0, memory=0.0, runs=400):
    rng = np.random.default_rng(0)
    differences = (
        overlapping_losses(rng, count, horizon, size, memory)
        - overlapping_losses(rng, count, horizon, 1, memory)
        for _ in range(runs)
    )
    return np.mean([diebold_mariano(d, spans(count, horizon)).p < 0.05 for d in differences])


def test_the_statistic_equals_the_formula_written_out():
    d = np.random.default_rng(1).normal(0.3, 1, 125)
    t = np.arange(1, 126)
    terms = [np.sqrt(2 / 125) * (d * np.cos(np.pi * j * (t - 0.5) / 125)).sum() for j in range(1, 7)]
    expected = np.sqrt(125) * d.mean() / np.sqrt(np.mean(np.square(terms)))

    result = diebold_mariano(d, spans(125, horizon=10))

    assert result.degrees == 6  # 125 // (2 * 10)
    assert result.statistic == pytest.approx(expected)
    assert result.p == pytest.approx(2 * stats.t.sf(abs(expected), 6))


@pytest.mark.parametrize(
    ("count", "horizon", "memory"), [(1300, 24, 0), (200, 24, 0), (12, 1, 0), (1300, 1, 0.8)]
)
def test_equally_good_models_differ_about_one_time_in_twenty(count, horizon, memory):
    assert 0.02 <= rejections(count, horizon, memory=memory) <= 0.08


def test_a_clearly_better_model_is_nearly_always_found():
    assert rejections(1300, 24, size=0.65, runs=100) >= 0.9


@pytest.mark.parametrize(
    ("shape", "degrees"),
    [
        ({"horizon": 24}, 5),  # 240 // (2 * 24)
        ({"horizon": 24, "stride": 2}, 10),  # 12 forecasts cover each time
        (
            {"horizon": 24, "stride": 24, "first_lead": 14},
            15,
        ),  # day-ahead: none overlap; 0.4 * 240 ** (2 / 3)
    ],
)
def test_overlap_follows_the_stride_and_the_scored_leads(shape, degrees):
    assert diebold_mariano(np.random.default_rng(0).normal(size=240), spans(240, **shape)).degrees == degrees


def test_copies_of_a_series_add_no_evidence():
    d = np.random.default_rng(2).normal(0.1, 1, 300)
    alone, copies = (
        diebold_mariano(d, spans(300, 6)),
        diebold_mariano(np.tile(d, 40), spans(300, 6, series=40)),
    )
    assert copies.p == pytest.approx(alone.p)


def test_a_panel_with_a_short_test_is_a_t_test_across_its_series():
    d = np.random.default_rng(3).normal(0.1, 1, (30, 10))
    result = diebold_mariano(d.ravel(), spans(10, 12, series=30))
    assert result.across == "series"
    assert result.p == pytest.approx(stats.ttest_1samp(d.mean(axis=1), 0).pvalue)


def test_a_test_of_a_few_horizons_gives_no_p_value():
    assert diebold_mariano(np.arange(11.0), spans(11, 12)) is None


def test_a_difference_without_noise_is_certain_and_none_at_all_is_not():
    assert diebold_mariano(np.ones(50), spans(50)).p == 0
    assert diebold_mariano(np.zeros(50), spans(50)).p == 1


def test_six_wins_of_six_have_the_chance_of_six_equal_coins():
    base = np.arange(1.0, 7)
    table = paired_tests(pd.DataFrame({"a": base, "b": 2 * base, "c": base})).set_index(["first", "second"])
    assert table.loc[("a", "b")].tolist() == pytest.approx([6, 0, 2 / 64, 3 * 2 / 64])
    assert table.loc[("a", "c")].tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("optimizers", [2, 3, 8])
def test_the_repeats_asked_for_are_the_fewest_that_can_show_a_difference(optimizers):
    def smallest_p(repeats):
        scores = np.outer(np.arange(1.0, repeats + 1), np.arange(1, optimizers + 1))
        return paired_tests(pd.DataFrame(scores))["p_holm"].min()

    needed = repeats_needed(optimizers)
    assert smallest_p(needed) < 0.05 <= smallest_p(needed - 1)


def test_friedman_is_exact_for_a_few_repeats():
    same_order = pd.DataFrame([[1, 2, 3], [4, 6, 9], [0, 1, 5]])
    assert friedman(same_order) == pytest.approx(6 / 6**3)
    assert friedman(pd.DataFrame(np.ones((3, 3)))) == 1


def test_friedman_nears_chi_squared_for_many_repeats():
    scores = np.random.default_rng(0).normal(size=(30, 8)) + np.linspace(0, 0.5, 8)
    assert friedman(pd.DataFrame(scores)) == pytest.approx(
        stats.friedmanchisquare(*scores.T).pvalue, abs=0.02
    )


def test_holm_steps_down_and_keeps_the_order():
    assert holm(np.array([0.04, 0.01, 0.03])) == pytest.approx([0.06, 0.03, 0.06])
