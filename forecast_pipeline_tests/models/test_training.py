import dataclasses

import numpy as np
import pytest
import torch

from forecast_pipeline.models import learner
from forecast_pipeline.models.augment import augment
from forecast_pipeline.models.examples import fitness_of
from forecast_pipeline.models.learner import Learner, train
from forecast_pipeline.models.networks import BODIES
from forecast_pipeline.models.outcomes import Job
from forecast_pipeline.models.recipe import Recipe
from forecast_pipeline.models.schedule import Schedule
from forecast_pipeline_tests.training_data import training_data, wave

SMALL = Recipe(lookback=24, steps=12, width=16, hidden=16)


@pytest.fixture(scope="module")
def data():
    return training_data(wave())


def scores(data, seed=0, **changes):
    return train(data, Job(dataclasses.replace(SMALL, **changes), seed)).curve.scores


def test_the_network_learns_what_its_linear_anchor_cannot():
    data = training_data(wave(3000))
    valid = data.folds[0].valid
    anchor = fitness_of(valid.guides[..., 0] * valid.scale + valid.offset, valid.actual, valid.unit, "rmse")
    assert min(scores(data, steps=300, learning_rate=0.01, dropout=0.0)) < 0.8 * anchor


@pytest.mark.parametrize("model", [name for name in BODIES if name != "mlp"])
def test_each_published_network_learns_from_nothing(data, model):
    curve = scores(data, model=model, anchor=False, steps=90, learning_rate=0.01)
    assert curve[-1] < 0.5 * data.folds[0].valid.actual.std()  # half the error of the mean


@pytest.mark.parametrize(
    "change",
    [
        {"loss": "mse"},
        {"loss": "mae"},
        {"descent": "adam"},
        {"descent": "sgd"},
        {"weight_decay": 1.0},
        {"clip": "value", "clip_at": 1e-4},
        {"schedule": "constant"},
        {"order": "chronological"},
        {"stride": 3},
        {"recent_share": 0.3},
        {"noise": 0.2},
        {"amplitude": 0.2},
        {"time_warp": 0.2},
        {"recursive": True},
        {"recurrent_layers": 2},
        {"patch": 1},
        {"head": "correction"},
        {"head_width": 8},
        {"feature_noise": 0.0},
    ],
    ids=str,
)
def test_each_option_changes_the_training_and_keeps_it_finite(data, change):
    curve = scores(data, **change)
    assert np.isfinite(curve).all() and curve != scores(data)


def test_a_training_does_not_depend_on_those_before_it(data):
    alone = scores(data)
    scores(data, seed=1, hidden=24)
    torch.manual_seed(99)
    assert scores(data) == alone != scores(data, seed=1)


def test_one_vector_of_weights_trains_as_separate_tensors_do(data):
    flat = scores(data)
    assert len(Learner(data.folds[0], Job(SMALL, 0), "cpu:0", graphed=False).parameters) > 1
    assert train(data, Job(SMALL, 0), "cpu:0").curve.scores == pytest.approx(flat, rel=1e-4)


def test_the_score_counts_every_window_whatever_the_evaluation_batch(data, monkeypatch):
    valid, results = data.folds[0].valid, []
    for size in (1, 128):
        monkeypatch.setattr(learner, "EVALUATION_BATCH", size)
        outcome = train(data, Job(SMALL, 0, "weights"))
        predicted = Learner(
            data.folds[0], Job(SMALL, 0, start_from=outcome.weights[0]), "cpu", False
        ).predict(valid)
        assert outcome.score == pytest.approx(np.sqrt(np.mean((predicted - valid.actual) ** 2)))
        results.append(outcome.score)
    assert results[0] == pytest.approx(results[1], rel=1e-6)


def test_early_stopping_restores_the_best_weights(data):
    recipe = dataclasses.replace(SMALL, epochs=40, patience=2, learning_rate=0.05, schedule="constant")
    stopped = train(data, Job(recipe, 0, "weights"))
    assert len(stopped.curve.scores) == stopped.curve.best_check + 2 < 40
    replayed = train(data, Job(recipe, 0, "weights", stop_at=stopped.curve.best_check))
    np.testing.assert_equal(stopped.weights, replayed.weights)


def test_a_diverging_training_fails(data):
    outcome = train(data, Job(dataclasses.replace(SMALL, descent="sgd", learning_rate=1e30, clip="none"), 0))
    assert (outcome.status, outcome.score) == ("failed", np.inf)


def test_training_can_start_from_saved_weights(data):
    trained = train(data, Job(dataclasses.replace(SMALL, anchor=False, steps=60), 0, "weights"))
    idle = dataclasses.replace(SMALL, anchor=False, learning_rate=1e-12)
    assert train(data, Job(idle, 5, start_from=trained.weights[0])).score == pytest.approx(trained.score)


def test_learning_rates_follow_their_schedules():
    def rates(steps, **changes):
        schedule = Schedule(Recipe(learning_rate=1.0, batch_size=10, epochs=10, **changes), windows=100)
        return [schedule.learning_rate(step) for step in steps]

    assert rates([0, 99], schedule="constant") == [1, 1]
    assert rates([29, 30, 60], schedule="halving", halve_every=3) == [1, 0.5, 0.25]
    assert rates([0, 19, 60, 100], schedule="cosine", warmup_epochs=2) == pytest.approx([0.05, 1, 0.5, 0])


def test_augmentation_keeps_a_window_and_its_target_on_one_line():
    line = torch.arange(12.0).expand(8, -1)
    recipe, generator = Recipe(amplitude=0.5, anchor=False), torch.Generator().manual_seed(0)
    history, guides, target = augment(line[:, :9], line[:, 9:, None], line[:, 9:], recipe, generator)
    torch.testing.assert_close(
        torch.cat([history, target], dim=1).diff(n=2), torch.zeros(8, 10), atol=1e-5, rtol=0
    )
    assert torch.equal(guides[..., 0], target) and not torch.equal(target, line[:, 9:])
    warped = augment(line[:, :9], guides, target, Recipe(time_warp=0.5), generator)[0]
    assert (warped[:, -1] == 8).all() and not torch.equal(warped, line[:, :9])
