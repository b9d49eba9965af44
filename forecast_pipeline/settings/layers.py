"""From a preset, a dataset's TOML and a run's flags to validated settings."""

import dataclasses
import datetime
import math
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, get_origin

from pydantic import TypeAdapter, ValidationError

from forecast_pipeline.errors import UserError, suggestion
from forecast_pipeline.models.recipe import Recipe
from forecast_pipeline.search.optimizers import OPTIMIZERS
from forecast_pipeline.search.space import Range
from forecast_pipeline.series.layout import MOST_LOOKBACK
from forecast_pipeline.settings.model import Settings

PRESETS = Path(__file__).parents[1] / "presets"
FIELDS = {field.name: field for field in dataclasses.fields(Settings)}
SEARCHABLE = {field.name for field in dataclasses.fields(Recipe)}
WHOLE_NUMBERS = {name for name in SEARCHABLE if FIELDS[name].type in (int, int | None)} | {"lookback"}


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is not valid TOML: {error}") from error


def parse_assignment(text: str) -> dict[str, Any]:
    """`KEY=VALUE` with the value in TOML syntax. A bare word is text, since shells strip its quotes."""
    key, equals, value = text.partition("=")
    if not equals:
        raise UserError(f"--set takes KEY=VALUE, and got {text!r}.")
    for spelling in (value, f"'''{value}'''" if not value.lstrip().startswith(("[", "{")) else value):
        try:
            return tomllib.loads(f"{key} = {spelling}")
        except tomllib.TOMLDecodeError:
            continue
    raise UserError(
        f'--set {text} is not TOML. Text inside a list needs quotes, as in --set \'KEY=["a", "b"]\'.'
    )


def resolve(*layers: Mapping[str, Any]) -> Settings:
    """Later layers override earlier ones, and all override the preset that they name."""
    preset = next((layer["preset"] for layer in reversed(layers) if layer.get("preset")), None)
    if preset is not None:
        _require_known("preset", [str(preset)], preset_names())
        layers = (read_toml(PRESETS / f"{preset}.toml"), *layers)
    settings = _validate(merge_layers(*layers))
    _check(settings)
    edits = {name: _checked_dimension(name, edit) for name, edit in settings.space.items()}
    return dataclasses.replace(settings, space=edits, optimizers=tuple(dict.fromkeys(settings.optimizers)))


def merge_layers(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """One layer that means the same as these in turn."""
    merged: dict[str, Any] = {}
    space: dict[str, Any] = {}
    for layer in layers:
        _require_known("setting", layer, FIELDS)
        if not isinstance(layer.get("space", {}), Mapping):
            raise UserError("`space` must be a table, as in `space.hidden = {low = 16, high = 128}`.")
        # A value given for a setting takes it out of the spaces of the layers below.
        space |= {name: False for name in SEARCHABLE & set(layer) if layer[name] != "auto"} | layer.get(
            "space", {}
        )
        if "steps" in layer and "epochs" not in layer:
            merged.pop("epochs", None)
            space["epochs"] = False
        merged |= {name: _as_typed(name, value) for name, value in layer.items()}
    _require_known("searched setting", space, SEARCHABLE)
    return merged | ({"space": space} if space else {})


def _as_typed(name: str, value: Any) -> Any:
    """What people write for a list of one, a clock time, a path, or a column named by a number."""
    kind = FIELDS[name].type
    if get_origin(kind) is tuple and isinstance(value, str | int | float):
        return (value,)
    if kind == str | None and isinstance(value, datetime.time | Path | int) and not isinstance(value, bool):
        return str(value)
    return value


def _require_known(what: str, names: Iterable[str], known: Iterable[str]) -> None:
    known = sorted(known)
    for name in names:
        if name not in known:
            choices = f" Choose from {', '.join(known)}." if len(known) <= 10 else ""
            raise UserError(f"Unknown {what} {name!r}.{suggestion(name, known)}{choices}")


@cache
def _adapter() -> TypeAdapter[Settings]:
    return TypeAdapter(Settings)


def _validate(values: Mapping[str, Any]) -> Settings:
    try:
        return _adapter().validate_python(values)
    except ValidationError as error:
        problems = error.errors()
        name = str(problems[0]["loc"][0])
        if name == "space":
            raise UserError(
                f"`space.{problems[0]['loc'][1]}` must be a table of `low`, `high` and optionally `log` and `step`, "
                "a list of choices, or false."
            ) from error
        reasons = dict.fromkeys(problem["msg"] for problem in problems if problem["loc"][0] == name)
        raise UserError(f"`{name}` is {values[name]!r}. {'; or '.join(reasons)}.") from error


def _check(settings: Settings) -> None:
    _require_known("optimizer", settings.optimizers, OPTIMIZERS)
    if not settings.optimizers:
        raise UserError("`optimizers` is empty. Name at least one.")
    if not all(1 <= level < 100 for level in settings.levels):
        raise UserError(
            f"`levels` is {list(settings.levels)}. Give percentages from 1 to below 100, such as 95."
        )
    low, high = settings.lower_bound, settings.upper_bound
    if low is not None and high is not None and low >= high:
        raise UserError(f"`lower_bound` ({low}) must be below `upper_bound` ({high}).")
    if settings.lookback != "auto" and not 1 <= settings.lookback <= MOST_LOOKBACK:
        raise UserError(
            f"`lookback` is {settings.lookback}. It must be 'auto', or from 1 to {MOST_LOOKBACK}."
        )


def _checked_dimension(name: str, edit: Any) -> Any:
    if edit is False:
        return edit
    if isinstance(edit, Range):
        if name in WHOLE_NUMBERS:
            edit = dataclasses.replace(edit, step=edit.step or 1)
        ordered = math.isfinite(edit.high - edit.low) and edit.low <= edit.high
        if not ordered or (edit.log and edit.low <= 0) or (edit.step and not (edit.step > 0 and edit.values)):
            raise UserError(
                f"`space.{name}` needs `low` at most `high`, a positive `step`, and `low` above 0 with `log`."
            )
        for end in (0, 1):
            _check(_validate({name: edit.decode(end)}))
        return edit
    if not edit or "auto" in edit:
        raise UserError(f"`space.{name}` needs at least one choice, and cannot hold 'auto'.")
    choices = [_validate({name: value}) for value in edit]
    for choice in choices:
        _check(choice)
    return tuple(getattr(choice, name) for choice in choices)
