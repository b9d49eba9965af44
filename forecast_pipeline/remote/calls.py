"""Every call to a database or a URL goes through here, so that none hangs and none leaks a secret."""

import threading
from collections.abc import Callable
from typing import TypeVar

from forecast_pipeline.errors import UserError
from forecast_pipeline.remote.addresses import scrubbed, shown

T = TypeVar("T")
LONGEST_REASON = 400


def call(address: str, failure: str, seconds: float, work: Callable[[], T]) -> T:
    """`work`'s result, or a `UserError` that starts with `failure`, in which {} is the address.

    It runs on a thread, since not every driver can be told when to give up. Its errors end there: their
    causes and frames hold the URL with its password.
    """
    results: list[T] = []
    messages: list[str] = []
    failure = failure.replace("{}", shown(address), 1)

    def attempt() -> None:
        try:
            results.append(work())
        except UserError as error:
            messages.append(str(error))
        except Exception as error:  # each driver and file system has its own
            messages.append(f"{failure}: {scrubbed(_reason(error), address)[:LONGEST_REASON].rstrip('.')}.")

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(seconds)
    if results:
        return results[0]
    late = f"{failure}: it did not finish in {seconds:g} s. If it needs longer, raise `remote_timeout`."
    raise UserError(messages[0] if messages else late)


def _reason(error: BaseException) -> str:
    """In the driver's own words, without the statement and its values."""
    error = getattr(error, "orig", None) or error
    if isinstance(error, FileNotFoundError):  # which fsspec also raises for a server that is down
        return _reason(error.__cause__) if error.__cause__ else "there is no such file"
    return str(error).strip().partition("\n")[0] or type(error).__name__
