"""Trainings in this process: one at a time, or side by side on one GPU, each on its own stream."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from forecast_pipeline.errors import UserError
from forecast_pipeline.models.examples import TrainingData
from forecast_pipeline.models.outcomes import Job, Outcome
from forecast_pipeline.search.workers.base import Workers, longest_first, work
from forecast_pipeline.search.workers.devices import is_out_of_memory


@dataclass
class ThreadWorkers(Workers):
    count: int = 1
    device: str = "cpu"
    cuda_graphs: bool = False

    def run(self, data: TrainingData, jobs: Sequence[Job]) -> Iterator[tuple[int, Outcome]]:
        waiting, stop = longest_first(jobs), threading.Event()
        running: dict[Future[Outcome | None], tuple[int, int]] = {}  # the position, and the count it ran at
        with ThreadPoolExecutor(self.count) as pool:
            try:
                while waiting or running:
                    while waiting and len(running) < self.count:
                        position = waiting.pop(0)
                        future = pool.submit(self._attempt, data, jobs[position], stop.is_set)
                        running[future] = position, max(self.count, len(running) + 1)
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        position, count = running.pop(future)
                        if (outcome := future.result()) is not None:
                            yield position, outcome
                        elif count > 1:
                            self.count = min(self.count, count // 2)
                            waiting.append(position)
                        else:
                            raise UserError(
                                "One training alone does not fit in the GPU's memory. Lower `batch_size` or "
                                "`lookback`, or set `device` to 'cpu'."
                            )
            finally:
                stop.set()

    def _attempt(self, data: TrainingData, job: Job, cancelled: Callable[[], bool]) -> Outcome | None:
        """None if memory ran out. The error stops here, since its traceback holds the training's tensors."""
        try:
            return work(data, job, self.device, self.cuda_graphs, cancelled)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
        return None
