"""From a preset, a dataset's TOML and a run's flags to validated settings."""

import contextlib
import dataclasses
import datetime
import math
import re
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, get_origin

from pydantic import TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError, to_jsonable_python

from forecast_pipeline import forecasters
from forecast_pipeline.errors import UserError, suggestion
from forecast_pipeline.evaluation.settings import OutputSettings
from forecast_pipeline.forecasters.base import Forecaster
from forecast_pipeline.models.recipe import Recipe
from forecast_pipeline.search.optimizers import OPTIMIZERS
from forecast_pipeline.search.space import Range
from forecast_pipeline.series.issuing import NOW, read_moment
from forecast_pipeline.series.layout import MOST_LOOKBACK
from forecast_pipeline.series.settings import SPELLING
from forecast_pipeline.settings.joined import Settings

PRESETS = Path(__file__).parents[1] / "presets"
FIELDS = {field.name: field for field in dataclasses.fields(Settings)}
SEARCHABLE = {field.name for field in dataclasses.fields(Recipe)}
USABLE = (*(field.name for field in dataclasses.fields(OutputSettings)), *SPELLING, "as_of")
COLUMNS = ("target", "time", "series_id")  # each names one or several
WHOLE_NUMBERS = {name for name in SEARCHABLE if FIELDS[name].type in (int, int | None)} | {"lookback"}


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is not valid TOML: {error}") from error


def parse_assignments(texts: Iterable[str]) -> dict[str, Any]:
    """One layer from `KEY=VALUE` texts, each value in TOML syntax."""
    layer: dict[str, Any] = {}
    for text in texts:
        for key, value in _parse_assignment(text).items():
            both_tables = isinstance(value, dict) and isinstance(layer.get(key), dict)
            layer[key] = layer[key] | value if both_tables else value
    return layer


def _parse_assignment(text: str) -> dict[str, Any]:
    """Bare words are text, in a list too, since shells strip their quotes."""
    key, equals, value = (piece.strip() for piece in text.partition("="))
    if not equals:
        raise UserError(f"--set takes KEY=VALUE, and got {text!r}.")
    spellings = [value] if "#" not in value or value.startswith(("'", '"', "[", "{")) else []
    if not value.startswith(("[", "{")):
        spellings.append(f"'''{value}'''")
    elif value.startswith("[") and value.endswith("]") and not {"'", '"'} & set(value):
        spellings.append(f"[{', '.join(map(_list_item, value[1:-1].split(',')))}]")
    for spelling in spellings:
        with contextlib.suppress(tomllib.TOMLDecodeError):
            return tomllib.loads(f"{key} = {spelling}")
    raise UserError(f"""--set {text} is not TOML. Write it as in --set 'KEY=["a", "b"]' or --set KEY=12.""")


def _list_item(word: str) -> str:
    return word if re.fullmatch(r"\s*-?\d+(\.\d+)?\s*", word) else f"'{word.strip()}'"


def plain_values(layer: Mapping[str, Any]) -> dict[str, Any]:
    """Python's values (tuples, paths, NumPy numbers) as TOML's. None means that a setting is not given."""

    def unwrapped(value: Any) -> Any:
        if not hasattr(value, "tolist"):
            raise UserError(f"A setting cannot be a {type(value).__name__}.")
        return value.tolist()

    given = {name: value for name, value in layer.items() if value is not None}
    _require_known("setting", given, FIELDS)
    try:
        return to_jsonable_python(given, fallback=unwrapped, exclude_none=True)
    except PydanticSerializationError as error:
        raise UserError(str(error)) from error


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
        wishes = merged.get("forecasters", {})
        merged |= {name: _as_typed(name, value) for name, value in layer.items()}
        if wishes and isinstance(merged["forecasters"], Mapping):
            merged["forecasters"] = {**wishes, **merged["forecasters"]}
    _require_known("searched setting", space, SEARCHABLE)
    return merged | ({"space": space} if space else {})


def configured(name: str, settings: Settings) -> Forecaster:
    """A forecaster with its own settings, and those that it shares with the dataset."""
    kind, own = forecasters.named(name), settings.forecasters.get(name)
    own = own if isinstance(own, Mapping) else {}
    _require_known(f"setting of {name}", own, forecasters.own_settings(name))
    try:
        return TypeAdapter(kind).validate_python(
            {**own, **{key: getattr(settings, key) for key in kind.shared}}
        )
    except ValidationError as error:
        problem = error.errors()[0]
        raise UserError(f"`forecasters.{name}.{problem['loc'][0]}`: {problem['msg']}.") from error


def require_usable(names: Iterable[str]) -> None:
    """Refuse the settings that a model which is already trained cannot follow."""
    for name in names:
        if name not in USABLE:
            raise UserError(f"`{name}` is fixed in training. A forecast takes only {', '.join(USABLE)}.")


def _as_typed(name: str, value: Any) -> Any:
    """What people write for a list of one, a clock time, a path, or a column named by a number."""
    kind = FIELDS[name].type
    if get_origin(kind) is tuple and isinstance(value, str | int | float):
        value = [value]
    if isinstance(value, list | tuple):
        return [_as_text(item) for item in value] if kind == tuple[str, ...] or name in COLUMNS else value
    if kind in (int, int | None) and isinstance(value, bool):
        raise UserError(f"`{name}` is {value}. Give a whole number.")
    return _as_text(value) if kind == str | None or name in (*COLUMNS, "pretrained") else value


def _as_text(value: Any) -> Any:
    written = isinstance(value, datetime.time | datetime.date | Path | int | float)
    return str(value) if written and not isinstance(value, bool) else value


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
                f"`space.{problems[0]['loc'][1]}` must be a table of `low`, `high` and optionally `log` and "
                "`step`, a list of choices, or false."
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
    if not all(0 < probability < 1 for probability in settings.quantiles):
        raise UserError(
            f"`quantiles` is {list(settings.quantiles)}. Give fractions between 0 and 1, such as 0.05."
        )
    _require_known("forecaster", settings.forecasters, forecasters.optional() if settings.forecasters else ())
    for name in settings.forecasters:
        configured(name, settings)
    low, high = settings.lower_bound, settings.upper_bound
    for name in ("lower_bound", "upper_bound", "time_limit"):
        if not math.isfinite(getattr(settings, name) or 0):
            raise UserError(f"`{name}` is {getattr(settings, name)}. Give a number, or leave it out.")
    settings.check_times()
    settings.check_refits()
    read_moment(settings.as_of or NOW, None, 0)
    if settings.weather_file and not settings.future_covariates:
        raise UserError("`weather_file` needs `future_covariates`: the columns that it forecasts.")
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
