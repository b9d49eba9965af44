"""Files of format 1 as those of the current format. Nothing else knows the old one. No file changes."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

WEIGHTS = "weights.safetensors"
# The keys of a summary that named the results which it was made from.
SOURCES = ("scaled_splits", "windows", "baselines", "champion", "clean_series")
SOURCES_BY_OPTIMIZER = {"search_results": "search_result", "final_models": "final_model"}
# Its models were trained without these repairs, and keep their forecasts.
AS_READ = {
    "open_times": [],
    "cumulative": False,
    "repair_readings": False,
    "drop_before_launch": False,
    "longest_hole": 0,
}
AS_GIVEN = {"limit_covariates": False, "data_delay": None}


def converted(path: Path, values: dict[str, Any]) -> dict[str, Any]:
    """The content of a JSON file."""
    if path.name == "model.json":
        return values | {"blueprint": _blueprint(values["blueprint"])}
    if path.name == "blueprint.json":
        return _blueprint(values)
    if path.name == "summary.json":
        sources = {stage: values[stage] for stage in SOURCES if stage in values}
        for key, stage in SOURCES_BY_OPTIMIZER.items():
            sources |= {f"{stage}/{optimizer}": name for optimizer, name in values.get(key, {}).items()}
        return values | {"sources": sources, "code_version": None}
    return values


def wrote(path: Path) -> bool:
    """Whether this JSON file is of format 1."""
    with suppress(OSError, ValueError, KeyError):
        return json.loads(path.read_bytes())["format_version"] == 1
    return False


@contextmanager
def current(folder: Path) -> Iterator[Path]:
    """A saved model's folder, or a champion's, with its arrays as they are stored today."""
    if not wrote(folder / "calibration_units.json"):
        yield folder
        return
    from forecast_pipeline.evaluation.widths import Widths

    with tempfile.TemporaryDirectory() as spare:
        copy = Path(shutil.copytree(folder, Path(spare) / "copy", copy_function=shutil.copyfile))
        copy.chmod(0o700)
        for part in ("model", "fallback"):
            errors = load_file(path := copy / f"calibration_{part}.safetensors")
            save_file({name: errors[name] for name in ("values", "series")}, path)
        save_file(asdict(Widths.blank()), copy / "calibration_widths.safetensors")
        shutil.copyfile(copy / "calibration_model.json", copy / "calibration_widths.json")
        if (copy / "model.json").exists():
            _split_weights(copy)
        yield copy


def _blueprint(old: dict[str, Any]) -> dict[str, Any]:
    def member(own: dict[str, Any]) -> dict[str, Any]:
        kept = {key: own[key] for key in ("name", "weight", "search_id", "trial")}
        if plans := own["networks"]:
            settings = {"recipe": plans[0]["recipe"] | {"head": "correction"}, "init_from": old["init_from"]}
            settings |= {
                "seeds": [plan["seed"] for plan in plans],
                "stop_at": [plan["stop_at"] for plan in plans],
            }
            return kept | {"forecaster": "network", "settings": settings}
        as_then = {"covariates": False, "point": "median", "bfloat16": False}
        return kept | {
            "forecaster": own["name"],
            "settings": old["pretrained"] | as_then if own["name"] == "chronos" else {},
        }

    covariates = [
        {"name": name, "role": role}
        for role in ("past", "future")
        for name in old["reading"][f"{role}_covariates"]
    ]
    members = [member(own) for own in old["members"]]
    return {key: value for key, value in old.items() if key not in ("pretrained", "init_from")} | {
        "members": members,
        "reading": old["reading"] | AS_READ,
        "layout": old["layout"] | {"inputs": old["layout"]["inputs"] | AS_GIVEN, "covariates": covariates},
        "output": old["output"] | {"own_limits": False},
        "chosen_until": max(old["chosen_until"].values()),
    }


def _split_weights(folder: Path) -> None:
    """One file held the linear models, then every member's networks in turn."""
    from forecast_pipeline.models.lead_features import feature_count
    from forecast_pipeline.series.layout import InputSettings, Layout

    blueprint = json.loads((folder / "model.json").read_text(encoding="utf-8"))["blueprint"]
    weights, shape = load_file(folder / WEIGHTS), _blueprint(blueprint)["layout"]

    def under(prefix: str) -> dict[str, np.ndarray]:
        return {
            name.removeprefix(prefix): array for name, array in weights.items() if name.startswith(prefix)
        }

    layout = Layout(
        **shape
        | {
            "harmonics": tuple(shape["harmonics"]),
            "inputs": InputSettings(**shape["inputs"]),
            "covariates": (),
        }
    )
    sizes = {"share": 1, "error": layout.horizon} | dict.fromkeys(
        ("mean", "deviation"), feature_count(layout)
    )
    unused = {
        name: np.ones(size, np.float32) for name, size in sizes.items()
    }  # no member of then reads features
    save_file(under("baselines.") | unused, folder / "anchor.safetensors")
    count = 0
    for index, member in enumerate(blueprint["members"]):
        (own := folder / "members" / str(index)).mkdir(parents=True)
        for seed in range(len(member["networks"])):
            save_file(under(f"networks.{count}."), own / f"{seed}.safetensors")
            count += 1
    series = load_file(folder / "series.safetensors")
    series["negative"] = np.ones(len(series.pop("last_value")), dtype=bool)  # it may have been
    series |= {name: series["offset"].copy() for name in ("lowest", "highest")}  # not read
    save_file(series, folder / "series.safetensors")
