"""What a run says while it works. Code far below a stage reports through `tell` and `warn`."""

import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")
SLOW_SECONDS = 5.0


@dataclass(frozen=True)
class Progress:
    label: str
    done: int = 0
    total: int = 0
    best: float = math.inf
    seconds_left: float | None = None
    notice: bool = False  # it is to stay on the screen
    counting: str = "trial"

    def __str__(self) -> str:
        parts = [f"{self.counting} {self.done} of {self.total}"] if self.total else []
        parts += [f"best {self.best:.5g}"] if math.isfinite(self.best) else []
        parts += [f"about {self.seconds_left:.0f} s left"] if self.seconds_left else []
        return f"{self.label}: {', '.join(parts)}" if parts else self.label


def print_notices(progress: Progress) -> None:
    if progress.notice:
        print(progress, file=sys.stderr)


_listener: ContextVar[Callable[[Progress], None]] = ContextVar("listener", default=print_notices)


@contextmanager
def listening(report: Callable[[Progress], None]) -> Iterator[None]:
    token = _listener.set(report)
    try:
        yield
    finally:
        _listener.reset(token)


def tell(progress: Progress) -> None:
    _listener.get()(progress)


def warn(text: str) -> None:
    tell(Progress(text, notice=True))


def counted(items: Iterable[T], label: str, total: int, counting: str) -> Iterator[T]:
    """Tells of each item, once the loop has proved to be slow."""
    started = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - started > SLOW_SECONDS and done < total:
            tell(Progress(label, done, total, counting=counting))
