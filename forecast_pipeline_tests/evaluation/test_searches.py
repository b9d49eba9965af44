import numpy as np
import pytest

from forecast_pipeline.evaluation.searches import at_equal_cost, trial_table
from forecast_pipeline.evaluation.sensitivity import importance, on_bounds, ranked_settings
from forecast_pipeline.models.outcomes import Curve
from forecast_pipeline.search.loop import Trial
from forecast_pipeline.search.space import Choice, Range


def trial(number, score, seconds=1.0, status="finished", full_length=False, **params):
    curve = Curve((score,), (0.1,), (1.0,), (seconds,))
    return Trial(number, 0, (0.5,), params, full_length, status, curve, cached=False)


def test_only_finished_trials_of_one_length_count_as_the_best_so_far():
    trials = [trial(0, np.nan, status="failed"), trial(1, 5), trial(2, 1, status="pruned"), trial(3, 4)]
    table = trial_table([("gwo-bo", 0, [*trials, trial(4, 9, full_length=True)])])
    assert table["best"].tolist() == [np.inf, 5, 5, 4, 9]
    assert table["spent"].tolist() == [1, 2, 3, 4, 5]


def test_optimizers_are_compared_at_the_cost_of_each_seeds_cheapest_search():
    budgets, best = at_equal_cost(
        trial_table(
            [
                ("woa", 0, [trial(0, 9, 2), trial(1, 7, 2), trial(2, 1, 2)]),
                ("gwo-bo", 0, [trial(0, 9, 2), trial(1, 8, 3), trial(2, 0.5, 0, full_length=True)]),
                ("woa", 1, [trial(0, 6, 1)]),
                ("gwo-bo", 1, [trial(0, 2, 4)]),
            ]
        )
    )
    assert budgets.to_dict() == {0: 5, 1: 1}
    assert best.loc[0].to_dict() == {"woa": 7, "gwo-bo": 8}
    assert best.loc[1, "woa"] == 6 and np.isnan(best.loc[1, "gwo-bo"])


DIMENSIONS = {"dropout": Range(0, 1), "noise": Range(0, 1), "pooling": Choice(("last", "mean", "attention"))}


def ranked(score, count=40):
    rng = np.random.default_rng(0)
    tried = [{name: d.decode(rng.random()) for name, d in DIMENSIONS.items()} for _ in range(count)]
    trials = [trial(number, score(**params), **params) for number, params in enumerate(tried)]
    return ranked_settings(trial_table([("gwo", 0, trials)]), DIMENSIONS)


@pytest.mark.parametrize(
    ("score", "setting"),
    [
        (lambda dropout, **_: (dropout - 0.5) ** 2, "dropout"),
        (lambda pooling, **_: pooling == "mean", "pooling"),
    ],
)
def test_the_setting_that_decides_the_score_is_the_only_one_that_mattered(score, setting):
    table = importance(ranked(score), DIMENSIONS)
    assert table["setting"][table["p_holm"] < 0.05].tolist() == [setting]
    assert table["explained"][0] > 0.8


def test_few_or_equal_trials_say_nothing_about_the_settings():
    assert importance(ranked(lambda dropout, **_: dropout, count=8), DIMENSIONS).empty
    assert importance(ranked(lambda **_: 1.0), DIMENSIONS).empty


def test_a_pruned_trial_ranks_below_every_finished_one():
    trials = [trial(0, 1, status="pruned", dropout=0.1), trial(1, 5, dropout=0.2), trial(2, 3, dropout=0.3)]
    order = ranked_settings(trial_table([("gwo", 0, trials)]), {"dropout": Range(0, 1)})
    assert order["dropout"].tolist() == [0.3, 0.2, 0.1]


def test_a_bound_is_noted_only_where_the_range_could_be_wider():
    dimensions = {
        "learning_rate": Range(1e-4, 1e-2, log=True),
        "width": Range(16, 64, step=16),
        "hidden": Range(16, 64, step=8),
        "dropout": Range(0, 0.4),
        "heads": Choice((1, 2, 4)),
        "blocks": Choice((1, 2)),
    }
    params = {"learning_rate": 1.05e-4, "width": 64, "hidden": 24, "dropout": 0.0, "heads": 1, "blocks": 2}
    assert on_bounds(params, dimensions) == {"learning_rate": "lowest", "width": "highest"}
