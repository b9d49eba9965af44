"""A GPU's faults, played on the CPU."""

import contextlib
import gc
import weakref
from functools import cache

import pytest
import torch

from forecast_pipeline.errors import UserError
from forecast_pipeline.models import learner
from forecast_pipeline.models.cuda_graph import GraphedStep
from forecast_pipeline.models.outcomes import Curve, Job, Outcome
from forecast_pipeline.models.recipe import Recipe
from forecast_pipeline.models.schedule import check_count
from forecast_pipeline.search.settings import ComputeSettings
from forecast_pipeline.search.workers import ThreadWorkers, devices, resolve_device, workers_for
from forecast_pipeline_tests.training_data import training_data, wave

JOB = Job(Recipe(lookback=24, steps=6, hidden=8, dropout=0.3), 0)
TOO_OLD = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture(scope="module")
def data():
    data = training_data(wave())
    learner.train(data, JOB)  # the imports of a first training keep its frames
    return data


@pytest.fixture
def counted_gpu(monkeypatch):
    """PyTorch counts a GPU, which is the CPU until the errors in this list are raised."""
    errors, exercise = [], devices._exercise

    def on_the_cpu(device, room):
        if errors:
            raise errors[0]
        exercise("cpu", min(room, 8))

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(devices, "_exercise", on_the_cpu)
    monkeypatch.setattr(devices, "_best_device", cache(devices._best_device.__wrapped__))
    return errors


@pytest.fixture
def alive(monkeypatch):
    """The learners that hold memory, with no garbage collector to help."""
    learners, start = weakref.WeakSet(), learner.Learner.__init__
    monkeypatch.setattr(learner.Learner, "__init__", lambda self, *a: learners.add(self) or start(self, *a))
    gc.disable()
    yield learners
    gc.enable()


def test_auto_takes_a_gpu_that_works(counted_gpu, caplog):
    assert (resolve_device("auto"), resolve_device("cuda"), caplog.messages) == ("cuda", "cuda", [])


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (RuntimeError(f"{TOO_OLD}\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1"), TOO_OLD),
        (torch.OutOfMemoryError("Tried to allocate 1024.00 MiB"), "its memory is full"),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED"), "its memory is full"),
    ],
)
def test_auto_leaves_a_gpu_that_fails_and_says_so_once(counted_gpu, caplog, error, reason):
    counted_gpu.append(error)
    assert [workers_for(ComputeSettings()).device for _ in range(2)] == ["cpu", "cpu"]
    assert caplog.messages == [f"Training on the CPU, since the GPU cannot be used: {reason}."]
    with pytest.raises(UserError, match=reason):
        resolve_device("cuda")


@pytest.mark.parametrize("descent", ["adam", "adamw", "sgd"])
def test_the_cpu_trains_without_opening_the_gpu(data, untouched_gpu, descent):
    job = Job(Recipe(lookback=24, steps=6, hidden=8, descent=descent), 0)
    [(_, outcome)] = workers_for(ComputeSettings(device="cpu", workers=1)).run(data, [job])
    assert outcome.status == "finished"


def test_a_finished_trial_frees_its_memory_at_once(data, alive):
    own = learner.Learner(data.folds[0], JOB, "cpu", False)
    own.advance(1, lambda: False)
    parts = [weakref.ref(part) for part in (own.network, own.descent, own.batches, own.parameters[0])]
    del own
    assert not alive and [part() for part in parts] == [None] * 4


def test_trials_that_ran_out_of_memory_leave_room_for_the_retreat(data, alive, monkeypatch):
    advance, workers = learner.Learner.advance, ThreadWorkers(4)

    def with_room_for_one(self, *arguments):
        next(self.stream)
        if workers.count > 1 or len(alive) > 1:
            raise torch.OutOfMemoryError
        return advance(self, *arguments)

    monkeypatch.setattr(learner.Learner, "advance", with_room_for_one)
    assert [outcome.status for _, outcome in workers.run(data, [JOB] * 5)] == ["finished"] * 5
    assert workers.count == 1 and not alive


def test_there_are_no_more_streams_than_workers(data, monkeypatch):
    used = []
    monkeypatch.setattr(devices, "_idle_streams", [])
    monkeypatch.setattr(torch.cuda, "Stream", object)
    monkeypatch.setattr(torch.cuda, "stream", lambda stream: used.append(stream) or contextlib.nullcontext())
    monkeypatch.setattr(learner, "train", lambda *_: Outcome("finished", Curve(scores=(1.0,))))
    for _generation in range(3):
        list(ThreadWorkers(2, "cuda").run(data, [JOB] * 6))
    assert len(used) == 18 and len(set(used)) <= 2


def test_a_captured_step_with_dropout_draws_only_from_the_registered_generator(data, alive, monkeypatch):
    """As in CUDA, capturing changes nothing, and only registered generators move on with each replay."""
    registered, captured = [], []

    class Graph:
        register_generator_state = registered.append

        def replay(self):
            before = torch.get_rng_state()
            own.graph._loss = own._step(captured[0])
            assert torch.equal(before, torch.get_rng_state())

    @contextlib.contextmanager
    def capture(*_, **__):
        with monkeypatch.context() as patch:
            patch.setattr(torch.Tensor, "backward", lambda _: None)
            patch.setattr(type(own.descent), "step", lambda _: captured.append(own.graph._chosen))
            states = [generator.get_state() for generator in registered]
            yield
        for generator, state in zip(registered, states, strict=True):
            generator.set_state(state)

    monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
    monkeypatch.setattr(torch.cuda, "current_stream", object)
    monkeypatch.setattr(torch.cuda, "graph", capture)
    eager, own = (learner.Learner(data.folds[0], JOB, "cpu", False) for _ in range(2))
    own.graph, checks = GraphedStep(own.generator), range(1, check_count(JOB.recipe) + 1)
    assert [own.advance(n, bool) for n in checks] == [eager.advance(n, bool) for n in checks]
    assert len(captured) == 1
    own = None
    assert set(alive) == {eager}
