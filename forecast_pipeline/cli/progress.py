"""Live progress on a terminal, and plain lines anywhere else."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator

from rich import progress as bars
from rich.console import Console

from forecast_pipeline.stages.run import Progress

LINE_EVERY = 5.0  # seconds


@contextlib.contextmanager
def showing_progress() -> Iterator[Callable[[Progress], None]]:
    console = Console()
    if not console.is_interactive:
        yield _Lines()
        return
    columns = (
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=console, transient=True, refresh_per_second=4) as display:
        task = display.add_task("Starting", total=None)

        def show(progress: Progress) -> None:
            nonlocal task
            if progress.notice or (progress.total and progress.done == progress.total):
                console.print(str(progress), markup=False, highlight=False, emoji=False)
            if not progress.done and str(progress) != display.tasks[0].description:
                display.remove_task(task)
                task = display.add_task("", total=progress.total or None)
            display.update(task, description=str(progress), completed=progress.done)

        yield show


class _Lines:
    """Each step's start and end, and a line every few seconds in between."""

    last = -math.inf
    printed: Progress | None = None

    def __call__(self, progress: Progress) -> None:
        is_edge = progress.done in (0, progress.total) and progress != self.printed
        if is_edge or time.monotonic() - self.last > LINE_EVERY:
            print(progress, flush=True)
            self.last, self.printed = time.monotonic(), progress
