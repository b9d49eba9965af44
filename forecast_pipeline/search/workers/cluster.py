"""Trainings on a Dask cluster. Each worker is sent the data once, and needs no shared disk."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from forecast_pipeline.errors import UserError, import_extra
from forecast_pipeline.models.examples import TrainingData
from forecast_pipeline.models.outcomes import Job, Outcome
from forecast_pipeline.search.workers.base import Workers, longest_first, work
from forecast_pipeline.search.workers.devices import resolve_device


class ClusterWorkers(Workers):
    def __init__(self, address: str, device: str, cuda_graphs: bool) -> None:
        self._connection = _connect(address)
        self.device, self._cuda_graphs = device, cuda_graphs
        self.count = max(1, sum(self._connection.client.nthreads().values()))

    def run(self, data: TrainingData, jobs: Sequence[Job]) -> Iterator[tuple[int, Outcome]]:
        if not jobs:
            return
        client, held = self._connection.client, self._connection.hold(data)
        futures = {
            client.submit(_work, held, jobs[position], self.device, self._cuda_graphs, pure=False): position
            for position in longest_first(jobs)
        }
        try:
            for future in import_extra("distributed", "dask").as_completed(futures, loop=client.loop):
                yield futures[future], future.result()
        finally:
            client.cancel(list(futures))


class _Connection:
    def __init__(self, address: str) -> None:
        try:
            self.client = import_extra("distributed", "dask").Client(
                address, timeout=10, set_as_default=False
            )
        except OSError as error:
            raise UserError(f"No Dask scheduler answers at {address!r}. Check `scheduler`.") from error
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
