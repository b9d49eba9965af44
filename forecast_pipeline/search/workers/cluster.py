"""Trainings on a Dask cluster. Each worker is sent the data once, and needs no shared disk."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any

from forecast_pipeline.errors import UserError, import_extra
from forecast_pipeline.models.examples import TrainingData
from forecast_pipeline.models.outcomes import Job, Outcome
from forecast_pipeline.search.workers.base import Workers, longest_first, work
from forecast_pipeline.search.workers.devices import resolve_device

LOOK_EVERY = 5.0  # seconds without a result after which the workers are counted
LONGEST_WAIT = 300.0  # seconds for a first worker, which a cluster that scales may have yet to start
KEPT = "Finished trials are kept."


class ClusterWorkers(Workers):
    def __init__(self, address: str, device: str, cuda_graphs: bool) -> None:
        self._address, self._dask = address, import_extra("distributed", "dask")
        self.device, self._cuda_graphs = device, cuda_graphs
        with self._failures_explained():
            self._connection = _connect(address)
            self.count = max(1, sum(self._connection.client.nthreads().values()))

    def run(self, data: TrainingData, jobs: Sequence[Job]) -> Iterator[tuple[int, Outcome]]:
        if not jobs:
            return
        with self._failures_explained():
            client, held = self._connection.client, self._connection.hold(data)
            submit = partial(client.submit, _work, held, pure=False)
            running = {submit(jobs[at], self.device, self._cuda_graphs): at for at in longest_first(jobs)}
            try:
                while running:
                    for future in self._finished(list(running), max(job.deadline for job in jobs)):
                        yield running.pop(future), future.result()
            finally:
                if running and client.status == "running":
                    client.cancel(list(running))

    def _finished(self, futures: list[Any], deadline: float) -> list[Any]:
        """Dask itself would wait for a worker without end."""
        client, staffed = self._connection.client, time.time()
        while True:
            with client.as_current(), suppress(TimeoutError):
                self._dask.wait(futures, LOOK_EVERY, return_when="FIRST_COMPLETED")
            if done := [future for future in futures if future.done()]:
                return done
            if client.nthreads():
                staffed = time.time()
            elif time.time() > min(deadline, staffed + LONGEST_WAIT):
                raise UserError(
                    f"The Dask cluster at {self._address!r} has no workers. {KEPT} Start one, and run again."
                )

    @contextmanager
    def _failures_explained(self) -> Iterator[None]:
        try:
            yield
        except self._dask.KilledWorker as error:
            raise UserError(
                f"One training ended several Dask workers, most likely for lack of memory. {KEPT} "
                "Lower `batch_size` or `lookback`, or give the workers more, and run again."
            ) from error
        except (CancelledError, OSError, self._dask.client.ClosedClientError) as error:
            _connect.cache_clear()
            raise UserError(
                f"No Dask scheduler answers at {self._address!r}. {KEPT} Check `scheduler`, and run again."
            ) from error


class _Connection:
    def __init__(self, address: str) -> None:
        self.client = import_extra("distributed", "dask").Client(address, timeout=10, set_as_default=False)
        self._held: dict[str, Any] = {}

    def hold(self, data: TrainingData) -> Any:
        """The data as a task's result. Unlike scattered data, that outlives the workers that have it."""
        if data.key not in self._held:
            self._held = {data.key: self.client.submit(_unwrap, _Opaque(data), pure=False)}
        return self._held[data.key]


class _Opaque:
    """Keeps Dask from searching the data for tasks."""

    def __init__(self, data: TrainingData) -> None:
        self.data = data


_connect = cache(_Connection)


def _unwrap(opaque: _Opaque) -> TrainingData:
    return opaque.data


def _work(data: TrainingData, job: Job, device: str, cuda_graphs: bool) -> Outcome:
    return work(data, job, resolve_device(device), cuda_graphs)
