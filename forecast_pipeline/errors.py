"""The one exception, and the one kind of warning, that users are meant to see."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class UserError(ValueError):
    """A mistake in the user's files or settings. Its message names the cause and the fix."""


class InputWarning(UserWarning):
    """A forecast was made from inputs that had to be repaired."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that proposes the nearest known name, or nothing if none is near."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that one of the optional extras provides."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(
            f"This needs the {extra!r} extra. In a checkout of forecast-pipeline, run: "
            f'pip install ".[{extra}]"'
        ) from error
