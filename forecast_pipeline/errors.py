"""The one exception, and the one kind of warning, that users are meant to see."""

import difflib
import importlib
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType


class UserError(ValueError):
    """A mistake in the user's files or settings. Its message names the cause and the fix."""

    in_dagster: str | None = None  # the message with a job in place of a shell command

    @classmethod
    def with_fix(cls, cause: str, *, command: str, job: str) -> "UserError":
        error = UserError(f"{cause} {command}")
        error.in_dagster = f"{cause} {job}"
        return error


class Damaged(UserError):
    """A stored file is not as it was written."""

    def __init__(self, path: Path, remedy: str = "Restore it from a backup.") -> None:
        super().__init__(path, remedy)
        self.path, self.remedy = path, remedy

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}"

    @property
    def cause(self) -> str:
        return f"{self.path} is {'damaged' if self.path.exists() else 'missing'}."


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
