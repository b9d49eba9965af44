"""Where the progress of a long call goes: a bar in a notebook or on a terminal, and otherwise nowhere."""

import contextlib
import html
import math
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from rich import progress as bars
from rich.console import Console

from forecast_pipeline.errors import UserError
from forecast_pipeline.progress import Progress, print_notices

Report: TypeAlias = Callable[[Progress], None]
Shown: TypeAlias = bool | Report | None
LINE_EVERY, CELL_EVERY = 5.0, 0.25  # seconds


@contextlib.contextmanager
def showing_progress(wanted: Shown = True) -> Iterator[Report]:
    """Notices, such as that of a download, are printed even where there can be no bar."""
    if callable(wanted):
        yield wanted
    elif not isinstance(wanted, bool | None):
        raise UserError(f"`progress` is {wanted!r}. Give True, False, or a function to call with each step.")
    elif not wanted:
        yield lambda progress: None
    elif _in_notebook():
        with _cell_bar() as report, warnings.catch_warnings():
            # Optuna imports tqdm, which asks for widgets that no bar of ours needs.
            warnings.filterwarnings("ignore", "IProgress not found")
            yield report
    elif (console := Console(stderr=True)).is_interactive:
        with _terminal_bar(console) as report:
            yield report
    else:
        yield print_notices


def command_progress() -> contextlib.AbstractContextManager[Report]:
    """A command's log is worth having, so off a terminal it gets plain lines."""
    return (
        _terminal_bar(console) if (console := Console()).is_interactive else contextlib.nullcontext(_Lines())
    )


def _in_notebook() -> bool:
    """IPython is only there if it runs this. In a terminal it has no kernel."""
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


@contextlib.contextmanager
def _cell_bar() -> Iterator[Report]:
    """Plain HTML, since widgets need an extension in the browser."""
    display, shown, last = sys.modules["IPython"].display.display, Progress("Starting"), -math.inf

    def bar(progress: Progress) -> dict[str, Any]:
        share = f' value="{progress.done}" max="{progress.total}"' if progress.total else ""
        return {
            "text/html": f"<progress{share}></progress> {html.escape(str(progress))}",
            "text/plain": str(progress),
        }

    handle = display(bar(shown), raw=True, display_id=True)

    def show(progress: Progress) -> None:
        nonlocal shown, last
        print_notices(progress)
        if progress.label != shown.label or time.monotonic() - last > CELL_EVERY:
            handle.update(bar(progress), raw=True)
            shown, last = progress, time.monotonic()

    try:
        yield show
    finally:
        handle.update({"text/html": "", "text/plain": ""}, raw=True)


@contextlib.contextmanager
def _terminal_bar(console: Console) -> Iterator[Report]:
    columns = (
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TimeElapsedColumn(),
    )
    # What a script prints to a file must not turn up on the terminal instead.
    shared = sys.stdout.isatty()
    with bars.Progress(
        *columns, console=console, transient=True, refresh_per_second=4, redirect_stdout=shared
    ) as display:
        task = display.add_task("Starting", total=None)

        def show(progress: Progress) -> None:
            nonlocal task
            if progress.notice or (progress.total and progress.done == progress.total):
                console.print(str(progress), markup=False, highlight=False, emoji=False)
            shown = display.tasks[0]
            if shown.total != (progress.total or None) or not (
                progress.done or str(progress) == shown.description
            ):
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
