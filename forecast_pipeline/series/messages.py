"""Pieces that the messages about a user's file share."""

from collections.abc import Iterable

import numpy as np

from forecast_pipeline.series.clean_series import Repair


def listing(names: Iterable[object], most: int = 30) -> str:
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def meters(cumulative: bool | Iterable[str]) -> str:
    """Which series are meters; nothing if none is."""
    if isinstance(cumulative, bool):
        return "a meter, forecast by its increments" * cumulative
    return f"the meters {names}, forecast by their increments" if (names := listing(cumulative)) else ""


def place(file: str, line: int) -> str:
    return f"{file}, row {line}"


def note(repairs: list[Repair], kind: str, count: int | np.integer, detail: str) -> None:
    """Record a repair, unless it touched nothing."""
    if count:
        repairs.append(Repair(kind, int(count), detail))
