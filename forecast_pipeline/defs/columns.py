"""The columns of the assets that are tables, and which upstream columns each is made from."""

from typing import Any

import dagster as dg
import pyarrow.parquet as pq

from forecast_pipeline.defs.graph import Graph
from forecast_pipeline.storage.artifacts import Artifact
from forecast_pipeline.storage.project import Dataset

# By asset: its table, and the nearest table upstream.
TABLES = {
    "raw_series": ("series.parquet", None),
    "clean_series": ("series.parquet", "raw_series"),
    "scaled_splits": ("series.parquet", "clean_series"),
    "champion": ("test_predictions.parquet", "scaled_splits"),
    "forecast": ("forecast.parquet", "clean_series"),
}
MEANINGS = {
    "unique_id": "The series.",
    "ds": "The time.",
    "local": "The time on the wall clock.",
    "y": "The target, as measured.",
    "repaired": "What models read in place of the target. Of a meter, its increments.",
    "bad": "Whether the reading is kept from the models.",
    "stopped": "Whether the series has stood still for long.",
    "level": "The shift of level that `repaired` is without.",
    "reading": "The target, without a meter's false readings.",
    "restart": "Whether a meter counts on from a reset.",
    "file": "The file that the row is from.",
    "line": "Its line there.",
    "cutoff": "The last time that the forecast saw.",
    "forecast": "The point forecast.",
    "issued_at": "When the forecast was made.",
    "model_version": "The deployed version that made it.",
    "fallback": "Whether a baseline stood in for the model, or a member was missing.",
}
COPIED_FROM = {"cutoff": ["ds"], "issued_at": [], "model_version": []}


def describe(graph: Graph, stage: str, dataset: Dataset, artifact: Artifact) -> dict[str, Any]:
    if stage not in TABLES:
        return {}
    table, source = TABLES[stage]
    schema = pq.read_schema(artifact.path / table)
    columns = [
        dg.TableColumn(field.name, _type_name(str(field.type)), _meaning(field.name)) for field in schema
    ]
    entries: dict[str, Any] = {"dagster/column_schema": dg.TableSchema(columns)}
    if source:
        nearest = artifact if source in artifact.sources else artifact.source("windows")
        upstream = pq.read_schema(nearest.source(source).path / TABLES[source][0]).names
        entries["dagster/column_lineage"] = dg.TableColumnLineage(
            {
                name: [dg.TableColumnDep(graph.key(source), c) for c in _sources(name, upstream)]
                for name in schema.names
            }
        )
    return entries


def _sources(name: str, upstream: list[str]) -> list[str]:
    """A column is copied, or it is a forecast, which reads the target and every covariate."""
    if name in upstream:
        return [name]
    return COPIED_FROM.get(name, [column for column in upstream if column == "y" or ":" in column])


def _type_name(arrow_type: str) -> str:
    return "string" if "string" in arrow_type else arrow_type


def _meaning(name: str) -> str:
    if name.startswith(("past:", "future:")):
        return (
            "A covariate known up to the cutoff."
            if name.startswith("past:")
            else "A covariate known in advance."
        )
    for end, marks in (("low", ("lo_", "champion-lo-")), ("high", ("hi_", "champion-hi-"))):
        if name.startswith(marks):
            return f"The {end} end of an interval."
    if name.startswith(("q_", "champion-q-")):
        return "A quantile."
    return MEANINGS.get(name, "This model's forecast.")
