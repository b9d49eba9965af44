"""Each device that is present. These need torch, NumPy, SciPy, pandas and pytest alone."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

from forecast_pipeline.errors import UserError
from forecast_pipeline.models.learner import Learner
from forecast_pipeline.models.networks import BODIES
from forecast_pipeline.models.outcomes import Curve, Job, Outcome
from forecast_pipeline.models.recipe import Recipe
from forecast_pipeline.search.workers import ThreadWorkers, devices, threads
from forecast_pipeline_tests.training_data import training_data, wave

ROOT = Path(__file__).parents[2]
cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
mps = pytest.mark.skipif(not torch.backends.mps.is_available(), reason="no MPS device")
JOBS = [Job(Recipe(lookback=24, steps=30, dropout=0.0, model=model), 0) for model in BODIES]


@pytest.fixture(scope="module")
def data():
    return training_data(wave())


def scores(workers, data, jobs=JOBS):
    return [outcome.score for _, outcome in sorted(workers.run(data, jobs), key=lambda pair: pair[0])]


@pytest.mark.parametrize("device", [pytest.param("cuda", marks=cuda), pytest.param("mps", marks=mps)])
def test_an_accelerator_trains_as_the_cpu_does(data, device):
    assert scores(ThreadWorkers(1, device), data) == pytest.approx(scores(ThreadWorkers(), data), rel=0.02)


@cuda
def test_a_captured_step_trains_as_the_eager_one_does(data):
    """With dropout and noise, which a replay must draw afresh from the trial's own generator."""
    jobs = [Job(Recipe(lookback=24, steps=30, dropout=0.3, noise=0.1, model=model), 0) for model in BODIES]
    captured = scores(ThreadWorkers(4, "cuda", cuda_graphs=True), data, jobs)
    assert captured == pytest.approx(scores(ThreadWorkers(1, "cuda"), data, jobs), rel=0.01)


@cuda
def test_each_replay_drops_other_units(data):
    job = Job(Recipe(lookback=24, steps=30, dropout=0.5), 0)
    with devices.own_stream("cuda"):
        learner, ones = Learner(data.folds[0], job, "cuda", graphed=True), torch.ones(256, device="cuda")
        masks = {tuple(learner.graph(learner._drop, ones).tolist()) for _ in range(8)}
    assert len(masks) == 8


@cuda
def test_training_on_the_cpu_leaves_a_real_gpu_unopened():
    script = """
import torch
from forecast_pipeline.search.workers import ThreadWorkers
from forecast_pipeline_tests.devices.test_devices import JOBS, training_data, wave
list(ThreadWorkers().run(training_data(wave()), JOBS[:1]))
print(torch._C._cuda_hasPrimaryContext(0))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "False\n"


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=cuda)])
def test_trials_side_by_side_do_not_affect_each_other(data, device):
    jobs = [Job(Recipe(lookback=24, steps=12, dropout=0.3, noise=0.1), seed) for seed in range(4)]
    alone = scores(ThreadWorkers(1, device), data, jobs)
    assert scores(ThreadWorkers(4, device), data, jobs) == pytest.approx(alone, rel=1e-4)


def test_fewer_trials_run_at_once_after_memory_runs_out(data, monkeypatch):
    workers = ThreadWorkers(4)

    def work(data, job, *_):
        if workers.count > job.seed:
            raise torch.OutOfMemoryError
        return Outcome("finished", Curve(scores=(1.0,)))

    monkeypatch.setattr(threads, "work", work)
    assert scores(workers, data, [Job(JOBS[0].recipe, seed=2)] * 6) == [1.0] * 6
    assert workers.count == 2
    with pytest.raises(UserError, match="does not fit"):
        scores(workers, data, [Job(JOBS[0].recipe, seed=0)])


def test_a_swarm_search_runs_without_the_other_libraries():
    script = """
import sys
absent = "dagster duckdb optuna pydantic pyarrow loky safetensors filelock holidays tomlkit typer"
sys.modules.update(dict.fromkeys(absent.split()))
from forecast_pipeline.models.recipe import Recipe
from forecast_pipeline.search import loop, settings, space, trainer, workers
from forecast_pipeline_tests.training_data import training_data, wave
training = trainer.Trainer(training_data(wave()), workers.ThreadWorkers(), {})
searched = space.build_space(Recipe(steps=6), {}, True, 24, 24)
print(len(list(loop.Search("gwo", searched, settings.SearchSettings(trials=4), training))))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "4\n"
