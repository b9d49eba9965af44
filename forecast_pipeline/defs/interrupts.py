"""Noticing Ctrl-C. Dagster holds the signal back between steps, and drops one that comes after the last."""

import contextlib
import signal
import socket
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def interrupts_kept() -> Iterator[None]:
    """Raises `KeyboardInterrupt` at the end of the block if a signal to stop came during it."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    reader, writer = socket.socketpair()
    with reader, writer:
        reader.setblocking(False)
        writer.setblocking(False)
        # Python writes each signal's number here, whichever handler is installed.
        previous = signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
        try:
            yield
        finally:
            signal.set_wakeup_fd(previous)
        with contextlib.suppress(BlockingIOError):
            if {signal.SIGINT, signal.SIGTERM} & set(reader.recv(4096)):
                raise KeyboardInterrupt
