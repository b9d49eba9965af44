"""The contract of all optimizers, the hybrids' stages and the options."""

import json
import logging
import os
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest

from forecast_pipeline.errors import UserError
from forecast_pipeline.search.optimizers import OPTIMIZERS, Generation, OptimizerSettings, create
from forecast_pipeline.search.optimizers.proposer import tame

pytestmark = pytest.mark.filterwarnings("error")
every_optimizer = pytest.mark.parametrize("name", OPTIMIZERS)
SWARMS = ["pso", "gwo", "woa"]
OPTIMUM = np.array([0.8, 0.15, 0.65, 0.3, 0.9, 0.25])  # off the centre and off the diagonal


def bowl(generation):
    points = generation.points
    return ((points - OPTIMUM[: points.shape[1]]) ** 2).sum(axis=1)


def constant(value):
    return lambda generation: np.full(len(generation.points), value)


@dataclass(frozen=True)
class Run:
    generations: list[Generation]
    points: np.ndarray
    scores: np.ndarray

    @property
    def sizes(self):
        return [len(generation.points) for generation in self.generations]

    @property
    def full_length_trials(self):
        return sum(len(generation.points) for generation in self.generations if generation.full_length)


def run(name, trials, score=bowl, *, dimensions=2, seed=0, warm_start=None, **options):
    settings = OptimizerSettings(**options)
    optimizer = create(
        name, dimensions=dimensions, trials=trials, seed=seed, settings=settings, warm_start=warm_start
    )
    generations, scores = [], []
    while (generation := optimizer.ask()) is not None:
        generations.append(generation)
        scores.append(score(generation))
        optimizer.tell(scores[-1])
    assert optimizer.ask() is None
    points = np.concatenate([generation.points for generation in generations])
    assert ((points >= 0) & (points <= 1)).all()
    return Run(generations, points, np.concatenate(scores))


def output_of(code, **environment):
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@every_optimizer
@pytest.mark.parametrize(("trials", "dimensions"), [(1, 1), (2, 3), (4, 1), (5, 2), (9, 6)])
def test_spends_exactly_its_trials(name, trials, dimensions):
    result = run(name, trials, dimensions=dimensions)
    assert result.points.shape == (trials, dimensions)
    assert min(result.sizes) >= 1


@every_optimizer
@pytest.mark.parametrize("population", [None, 2, 30])
def test_spends_any_budget_on_new_points_when_every_trial_fails(name, population):
    for trials in range(1, 45):
        points = run(name, trials, constant(np.inf), population=population).points
        assert len(points) == len(np.unique(points, axis=0)) == trials


@every_optimizer
def test_goes_on_through_ties_and_failures(name):
    def score(generation):
        return np.resize([np.inf, 1.0, np.nan, 1.0], len(generation.points))

    assert len(run(name, 7, score).points) == 7


@every_optimizer
def test_starts_from_the_shared_first_generation_of_its_seed(name):
    def first(name, seed):
        return create(name, dimensions=3, trials=40, seed=seed, settings=OptimizerSettings()).ask().points

    np.testing.assert_array_equal(first(name, 1), first("random", 1))
    assert not np.isin(first(name, 1), first(name, 2)).any()


def test_another_process_proposes_the_same_points_and_prints_nothing():
    code = (
        f"from {__name__} import OPTIMIZERS, json, run\n"
        "print(json.dumps([run(name, 8).points.tolist() for name in OPTIMIZERS]))"
    )
    elsewhere = json.loads(output_of(code, OMP_NUM_THREADS="2", PYTHONHASHSEED="7"))
    assert elsewhere == [run(name, 8).points.tolist() for name in OPTIMIZERS]


@every_optimizer
def test_warm_start_begins_at_the_winner_and_stays_near_it(name):
    points = run(name, 7, dimensions=3, warm_start=np.array([0.37, 0.97, 0.0])).points
    assert points[0].tolist() == [0.37, 0.97, 0.0]
    assert (points >= np.array([0.27, 0.8, 0.0]) - 1e-12).all()
    assert (points <= np.array([0.47, 1.0, 0.2]) + 1e-12).all()
    assert (np.ptp(points, axis=0) > 0.02).all()


@every_optimizer
def test_stops_on_reaching_the_target_score(name):
    levels = iter([2.0, 1.0])
    result = run(name, 40, lambda generation: constant(next(levels))(generation), target_score=1.0)
    assert len(result.generations) == 2


@pytest.mark.parametrize("name", SWARMS)
def test_a_swarm_beats_random_search(name):
    def error(name):
        return np.median([run(name, 80, dimensions=6, seed=seed).scores.min() for seed in range(30)])

    assert error(name) < 0.75 * error("random")


@pytest.mark.parametrize(("name", "trials"), [("bo", 14), ("woa-bo", 20), ("gwo-bo", 39), ("tpe", 60)])
def test_a_model_based_optimizer_finds_the_optimum(name, trials):
    # Uniform points come within 0.03 of the optimum once in 350 draws.
    assert max(run(name, trials, seed=seed).scores.min() for seed in range(2)) < 0.03**2


@pytest.mark.parametrize("name", ["bo", "tpe", "random"])
def test_a_longer_search_begins_like_a_shorter_one(name):
    short, long = run(name, 6, population=2), run(name, 8, population=2)
    np.testing.assert_array_equal(short.points, long.points[:6])


def test_swarms_and_random_search_need_only_numpy():
    code = (
        "import sys\n"
        "from forecast_pipeline.search.optimizers import OptimizerSettings, create\n"
        "for name in ['pso', 'gwo', 'woa', 'random']:\n"
        "    optimizer = create(name, dimensions=2, trials=20, seed=0, settings=OptimizerSettings())\n"
        "    while generation := optimizer.ask():\n"
        "        optimizer.tell(generation.points.sum(axis=1))\n"
        "print(sorted({'optuna', 'torch', 'scipy', 'pandas', 'pydantic'} & set(sys.modules)))"
    )
    assert output_of(code) == "[]\n"


@pytest.mark.parametrize(
    ("population", "trials", "sizes"),
    [
        (None, 30, [8, 8, 8, 6]),
        (None, 10, [3, 3, 3, 1]),
        (30, 20, [5] * 4),
        (15, 120, [15] * 8),
        (2, 5, [2, 2, 1]),
    ],
)
def test_the_population_shrinks_only_for_a_small_budget(population, trials, sizes):
    assert run("gwo", trials, population=population).sizes == sizes


@pytest.mark.parametrize(("start", "stratified"), [("latin", True), ("uniform", False)])
def test_only_a_latin_start_fills_every_slice_of_every_axis(start, stratified):
    first = run("random", 32, dimensions=6, start=start).generations[0].points
    assert (np.arange(8) == np.sort((first * 8).astype(int), axis=0).T).all() == stratified


@pytest.mark.parametrize("name", SWARMS)
@pytest.mark.parametrize("boundary", ["clip", "reflect", "redraw"])
def test_only_clipping_leaves_points_on_a_face(name, boundary):
    points = run(name, 80, lambda generation: -generation.points.sum(axis=1), boundary=boundary).points
    assert (points == 1).any() == (boundary == "clip")


@pytest.mark.parametrize("name", SWARMS)
def test_the_worst_share_is_redrawn_when_due(name):
    plain = run(name, 40, boundary="reflect").generations
    redrawn = run(name, 40, boundary="reflect", redraw_share=0.25, redraw_every=2).generations
    np.testing.assert_array_equal(redrawn[1].points, plain[1].points)
    changed = (redrawn[2].points != plain[2].points).any(axis=1)
    assert set(np.flatnonzero(changed)) == set(bowl(plain[1]).argsort()[-2:])


@pytest.mark.parametrize(
    ("gain", "stop", "generations"), [(0.0009, True, 6), (0.0011, True, 10), (0.0, False, 10)]
)
def test_stagnation_is_under_half_a_percent_in_five_generations(gain, stop, generations):
    levels = iter(100 * (1 - gain * np.arange(10)))
    result = run("woa", 80, lambda generation: constant(next(levels))(generation), stop_on_stagnation=stop)
    assert len(result.generations) == generations


@pytest.fixture
def gaussian_process_calls(monkeypatch):
    """For each maximisation of expected improvement: the trials fitted, torch's threads, and the point."""
    import torch
    from optuna.samplers import GPSampler

    calls = []
    original = GPSampler._sample_relative_impl

    def recording(self, study, completed, running, space):
        params = original(self, study, completed, running, space)
        calls.append((len(completed), torch.get_num_threads(), list(params.values())))
        return params

    monkeypatch.setattr(GPSampler, "_sample_relative_impl", recording)
    return calls


def test_woa_bo_fits_all_trials_and_proposes_near_the_best(gaussian_process_calls):
    result = run("woa-bo", 12, population=3, bo_box=0.1)
    assert result.sizes == [3, 2, 3, 2, 2]
    fitted, _, proposals = zip(*gaussian_process_calls, strict=True)
    assert fitted == (3, 3, 8, 8)
    np.testing.assert_array_equal(result.points[[3, 4, 8, 9]], proposals)
    for seen, proposal in zip(fitted, proposals, strict=True):
        centre = result.points[result.scores[:seen].argmin()].clip(0.05, 0.95)
        assert np.abs(proposal - centre).max() <= 0.05 + 1e-12


def test_a_better_bayesian_point_becomes_the_whales_target():
    def whales_after(bayesian_score):
        def score(generation):
            return constant(bayesian_score)(generation) if len(generation.points) == 2 else bowl(generation)

        return run("woa-bo", 10, score).generations[2].points

    np.testing.assert_array_equal(whales_after(10.0), whales_after(20.0))
    assert (whales_after(-1.0) != whales_after(10.0)).any()


@pytest.mark.parametrize(
    ("trials", "sizes"), [(54, [8, 8, 8, 8, 8, 2, 2, 1, 8, 1]), (20, [5, 5, 5, 2, 2, 1])]
)
def test_woa_bo_keeps_its_bayesian_step_at_any_budget(trials, sizes):
    assert run("woa-bo", trials, constant(np.inf), bo_every=5, bo_points=5).sizes == sizes


def test_gwo_bo_rescores_its_leaders_and_fits_only_full_trainings(gaussian_process_calls):
    result = run("gwo-bo", 20, population=30)
    assert result.sizes == [5, 5, 3, 3, 2, 2]
    assert [generation.full_length for generation in result.generations] == [False] * 3 + [True] * 3
    np.testing.assert_array_equal(result.points[13:16], result.points[result.scores[:13].argsort()[:3]])
    fitted, _, proposals = zip(*gaussian_process_calls, strict=True)
    assert fitted == (3, 3, 5, 5)
    np.testing.assert_array_equal(result.points[16:], proposals)


def test_gwo_bo_searches_around_the_best_at_full_length_whatever_the_short_scores():
    def stage(short_offset):
        def score(generation):  # full trainings turn the leaders' order round
            return -bowl(generation) if generation.full_length else bowl(generation) + short_offset

        return run("gwo-bo", 12, score, bo_box=0.02).points[7:]

    points = stage(-100)
    np.testing.assert_array_equal(points, stage(100))
    assert np.abs(points[3:] - points[2]).max() <= 0.02 < np.abs(points[0] - points[2]).max()


@pytest.mark.parametrize(
    ("trials", "share", "stage"), [(630, 30 / 630, 30), (20, 30 / 630, 5), (20, 0.9, 15)]
)
def test_gwo_bo_scales_its_stages_to_the_budget(trials, share, stage):
    result = run("gwo-bo", trials, constant(np.inf), population=30, bo_share=share)
    assert result.full_length_trials == stage


def test_stagnant_wolves_hand_over_to_the_bayesian_stage():
    result = run("gwo-bo", 100, constant(1.0), stop_on_stagnation=True, bo_share=0.05)
    assert result.sizes == [8] * 6 + [3, 2]
    assert result.full_length_trials == 5


def test_bo_keeps_a_batch_apart_and_leaves_torch_and_optuna_as_they_were(gaussian_process_calls):
    import optuna
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        first, second = run("bo", 5).points[3:]
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)
    assert [used for _, used, _ in gaussian_process_calls] == [1, 1]
    assert optuna.logging.get_verbosity() == logging.INFO
    assert np.abs(first - second).max() > 0.05


def test_one_huge_score_does_not_flatten_the_others():
    # The upper quartile is 4 above the best, so the cap is 6 above it.
    tamed = tame(np.array([10, 11, 13, 14, 1e9, np.inf]))
    np.testing.assert_allclose(tamed, [0, 1 / 6, 3 / 6, 4 / 6, 1, 1.1])


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(UserError, match="Did you mean 'woa-bo'"):
        run("woa_bo", 10)


@pytest.mark.parametrize("winner", [[0.5], [0.5, 1.5], [0.5, np.nan]])
def test_a_warm_start_must_be_a_point_of_the_cube(winner):
    with pytest.raises(ValueError, match="2 coordinates between 0 and 1"):
        run("gwo", 10, warm_start=np.array(winner))


def test_a_generation_waits_until_it_has_all_its_scores():
    optimizer = create("gwo", dimensions=2, trials=40, seed=0, settings=OptimizerSettings())
    with pytest.raises(RuntimeError, match="ask"):
        optimizer.tell(np.zeros(8))
    generation = optimizer.ask()
    with pytest.raises(ValueError, match="Expected 8 scores"):
        optimizer.tell(np.zeros(7))
    assert optimizer.ask() is generation
