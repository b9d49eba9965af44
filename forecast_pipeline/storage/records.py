"""Dataclasses on disk in open formats: tables as Parquet, arrays as safetensors, the rest as JSON."""

import dataclasses
import json
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import numpy as np
import pandas as pd
import pydantic_core
import safetensors.numpy
from pydantic import TypeAdapter

from forecast_pipeline.errors import Damaged, UserError
from forecast_pipeline.storage import format_1

T = TypeVar("T")
FORMAT_VERSION = 2
_adapter = cache(TypeAdapter)
_hints: Callable[[type], dict[str, Any]] = cache(get_type_hints)


def to_json(values: Mapping[str, Any]) -> str:
    stamped = {"format_version": FORMAT_VERSION, **values}
    return pydantic_core.to_json(stamped, indent=1, inf_nan_mode="strings").decode()


def from_json(text: str | bytes, origin: Path) -> dict[str, Any]:
    try:
        values = json.loads(text)
        version = values.pop("format_version")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Damaged(origin) from error
    if version == 1:
        return format_1.converted(origin, values)
    if version != FORMAT_VERSION:
        raise UserError(
            f"{origin} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade forecast-pipeline."
        )
    return values


def read_json(path: Path) -> dict[str, Any]:
    try:
        return from_json(path.read_bytes(), path)
    except (FileNotFoundError, NotADirectoryError) as error:
        raise Damaged(path) from error


def parse(kind: type[T], value: Any) -> T:
    return _adapter(kind).validate_python(value)  # type: ignore[arg-type]


def write_arrays(
    path: Path, arrays: Mapping[str, np.ndarray], metadata: dict[str, str] | None = None
) -> None:
    # Through bytes, so that a full disk is an OSError and the file gets the usual permissions.
    path.write_bytes(
        safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in arrays.items()}, metadata)
    )


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    return safetensors.numpy.load_file(path)


def write(folder: Path, name: str, record: Any) -> None:
    values = {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    if arrays := {key: values.pop(key) for key in list(values) if isinstance(values[key], np.ndarray)}:
        write_arrays(folder / f"{name}.safetensors", arrays)
    if "frame" in values:
        values.pop("frame").to_parquet(folder / f"{name}.parquet", index=False)
    (folder / f"{name}.json").write_text(to_json(values), encoding="utf-8")


def read(folder: Path, name: str, kind: type[T]) -> T:
    hints = _hints(kind)
    stored = read_json(folder / f"{name}.json")
    values: dict[str, Any] = {key: None if v is None else parse(hints[key], v) for key, v in stored.items()}
    if (arrays := folder / f"{name}.safetensors").exists():
        values |= read_arrays(arrays)
    if "frame" in hints:
        values["frame"] = pd.read_parquet(folder / f"{name}.parquet")
    return kind(**values)
