"""The page's scripts, and the data that they are given."""

import base64
import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import metadata, resources
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from forecast_pipeline.report.blocks import Block, Chart, SeriesText, Table
from forecast_pipeline.report.catalogue import Catalogue
from forecast_pipeline.report.clock import Clock
from forecast_pipeline.report.names import colour
from forecast_pipeline.storage import files

LIBRARY = ("bokeh.min.js", "bokeh-api.min.js")
OWN = ("series.js", "charts.js", "report.js")


@dataclass(frozen=True)
class Scripts:
    code: tuple[str, ...]
    data: str  # JSON, safe within a script element

    @property
    def allowed(self) -> str:
        """For the content security policy, under which no other script can run."""
        digests = (base64.b64encode(hashlib.sha256(code.encode()).digest()).decode() for code in self.code)
        return " ".join(f"'sha256-{digest}'" for digest in digests)


def scripts(catalogue: Catalogue, blocks: Sequence[Block]) -> Scripts:
    # Read as files, because importing Bokeh takes longer than drawing several figures.
    bokeh = Path(str(metadata.distribution("bokeh").locate_file("bokeh/server/static/js")))
    own = resources.files(__package__) / "templates"
    code = [(bokeh / name).read_text("utf-8") for name in LIBRARY]
    code.append("\n".join((own / name).read_text("utf-8") for name in OWN))
    data = json.dumps(_data(catalogue, blocks), ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return Scripts(tuple(code), data.replace("<", "\\u003c"))


def _data(catalogue: Catalogue, blocks: Sequence[Block]) -> dict[str, Any]:
    evidence, tables = catalogue.evidence, [block for block in blocks if isinstance(block, Table)]
    texts = [block for block in blocks if isinstance(block, SeriesText)]
    picked = [table for table in tables if table.by_series and not table.savable]
    names, detailed = sorted(catalogue.listed, key=_natural), set(catalogue.detailed)
    saved = files.spreadsheet_safe(pd.DataFrame({"name": names}))["name"]
    series = [
        {"name": name, "decimals": catalogue.decimals.get(name, 2)}
        | ({"saved": safe} if safe != name else {})
        | {"texts": {block.name: block.texts[name] for block in texts if name in block.texts}}
        | ({"tables": {table.name: _rows(table, name) for table in picked}} if name in detailed else {})
        for name, safe in zip(names, saved, strict=True)
    ]
    past = np.float32 if catalogue.single_precision else np.float64
    data = {
        "dataset": evidence.dataset,
        "panel": catalogue.panel,
        "series": series,
        "opening": catalogue.opening,
        "colours": {"champion": colour("champion")},
        "lines": [{"label": evidence.title(name), "colour": colour(name)} for name in catalogue.lines],
        "day": evidence.misses.day_length / (1 if evidence.backtest.windows.frequency is None else 1000),
        "span": evidence.misses.span,
        "tested": _packed(catalogue.tested, names, past),
    }
    if any(isinstance(block, Chart) and block.view == "coming" for block in blocks):
        (table,) = (table for table in tables if table.savable)
        data["coming"] = _packed(catalogue.coming[["unique_id", "ds", *catalogue.numbers]], names, np.float64)
        data["history"] = _packed(catalogue.history, names, past)
        data["table"] = {
            "columns": catalogue.numbers,
            "header": list(replace(table, frame=table.frame[:0]).saved),
            "most": table.most_rows,
        }
    return data


def _rows(table: Table, series: str) -> list[list[object]]:
    """A cell is its text, or that with what it picks."""
    return [
        [cell.text if cell.picks is None else [cell.text, cell.picks] for cell in cells]
        for _, cells in table.rows(series)
    ]


def _packed(frame: pd.DataFrame, names: Sequence[str], kind: type[np.floating]) -> dict[str, Any]:
    """The columns as arrays in base64, series after series in the order of `names`."""
    places = pd.Index(names).get_indexer(frame["unique_id"])
    frame = frame.iloc[np.argsort(places, kind="stable")]
    clock = Clock(pd.Index(frame["ds"]))
    arrays = {name: frame[name].to_numpy(kind) for name in frame.columns.drop(["unique_id", "ds"])}
    arrays |= {"x": clock.x} | ({} if clock.offsets is None else {"offset": clock.offsets})
    return {
        "starts": np.r_[0, np.bincount(places, minlength=len(names)).cumsum()].tolist(),
        "timeLength": clock.length,
        "columns": {
            name: [array.dtype.name, base64.b64encode(array.tobytes()).decode()]
            for name, array in arrays.items()
        },
    }


def _natural(name: str) -> list[str]:
    """So that H2 comes before H10."""
    return [part.zfill(20) if part.isdigit() else part.casefold() for part in re.split(r"(\d+)", name)]
