"""How a group of settings is declared.

Groups are plain frozen dataclasses that live beside the code they steer, so that code runs without
pydantic. `forecast_pipeline.settings` joins them into the one schema and validates it.
"""

import dataclasses
from typing import Any, TypeVar

T = TypeVar("T")


def setting(default: Any, description: str, **limits: float) -> Any:
    """A dataclass field with its documentation and pydantic's `ge`, `gt`, `le` and `lt` limits."""
    return dataclasses.field(default_factory=lambda: default, metadata={"description": description, **limits})


def part(settings: object, group: type[T]) -> T:
    """The values of one group, taken from settings that include it."""
    fields = dataclasses.fields(group)  # type: ignore[arg-type]
    return group(**{field.name: getattr(settings, field.name) for field in fields})


def changed(settings: Any) -> dict[str, Any]:
    """The values that differ from their defaults."""
    defaults = type(settings)()
    return {name: value for name, value in vars(settings).items() if value != getattr(defaults, name)}
