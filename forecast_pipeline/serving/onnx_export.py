"""A model as one ONNX graph, scaling included."""

import contextlib
import io
import json
import logging
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from forecast_pipeline.errors import UserError, import_extra
from forecast_pipeline.evaluation.own_limits import always_zero
from forecast_pipeline.forecasters.base import Traceable
from forecast_pipeline.models.anchor import Scaled
from forecast_pipeline.models.batches import Batch
from forecast_pipeline.series import calendar
from forecast_pipeline.series.windows import Windows
from forecast_pipeline.serving.fitted import Fitted
from forecast_pipeline.storage import files

TOLERANCE = 1e-3  # in deviations of the series


class Graph(nn.Module):
    """One window in the columns' own units becomes its forecast in the target's."""

    def __init__(self, model: Fitted) -> None:
        super().__init__()
        self.anchor, self.output, learnt = model.anchor, model.card.blueprint.output, model.anchor.learnt
        self.members = [
            (m.weight, model.predictors[m.name]) for m in model.card.blueprint.members if m.weight
        ]
        self.offset, self.scale, self.negative, self.lowest, self.highest = map(
            torch.tensor, (learnt.offset, learnt.scale, learnt.negative, learnt.lowest, learnt.highest)
        )

    def forward(
        self, series: Tensor, history: Tensor, ahead: Tensor, reading: Tensor | None = None
    ) -> Tensor:
        scaled = self.scaled(series, history, ahead)
        point = sum(
            weight * cast(Traceable, member).traced(scaled).double() for weight, member in self.members
        )
        forecast, output = point * self.scale[series, :1] + self.offset[series, :1], self.output
        signed = self.negative[series, None] | (history[..., 0].amin(dim=1, keepdim=True) < 0)
        floored = forecast * (signed | (forecast > 0))
        if output.own_limits:
            forecast = floored if output.lower_bound is None else forecast
            forecast = forecast * ~always_zero(history[..., 0], self.anchor.layout)
        if reading is not None:
            forecast = torch.where(reading.isnan()[:, None], forecast, reading[:, None] + floored.cumsum(1))
        bounds = output.lower_bound, output.upper_bound
        return forecast if bounds == (None, None) else forecast.clamp(*bounds)

    def scaled(self, series: Tensor, history: Tensor, ahead: Tensor) -> Scaled:
        layout = self.anchor.layout
        covariates = history[:, -layout.covariate_context :, 1 : self.scale.shape[1]]
        unfiltered = history[..., -1] if layout.inputs.filters else None
        raw = Batch(history[..., 0], covariates, ahead[..., 3:], ahead[..., :3], unfiltered)
        raw = self.anchor.limited(raw, self.lowest[series], self.highest[series])[0]
        return Scaled(self.anchor, raw.scaled(self.offset[series], self.scale[series]))


def onnx_inputs(model: Fitted, windows: Windows) -> dict[str, dict[str, np.ndarray]]:
    """By series, the graph's inputs for the forecast after its last measurement."""
    layout, inputs = windows.layout, {}
    for name, origin in zip(windows.ids, windows.end, strict=True):
        if name not in model.anchor.learnt.ids:
            raise UserError(f"The exported graph has no scaler for the series {name!r}.")
        index = model.anchor.learnt.ids.index(name)
        rows = windows.inputs[origin - layout.context : origin + layout.horizon]
        rows = np.where(np.isnan(rows), model.anchor.learnt.offset[index], rows)
        known = rows[layout.context :, 1 + layout.past :]
        if windows.issued is not None:
            known = np.where(np.isnan(windows.issued[origin]), known, windows.issued[origin])
        ahead = np.column_stack([calendar.phases(windows.local[origin : origin + layout.horizon]), known])
        history = rows[: layout.context]
        if windows.unfiltered is not None:
            history = np.column_stack([history, windows.unfiltered[origin - layout.context : origin]])
        if windows.level is not None:  # the graph has no input for it
            history[:, [0, -1] if windows.unfiltered is not None else 0] += windows.level[origin - 1]
        inputs[name] = {"series": np.array([index]), "history": history[None], "ahead": ahead[None]}
        if model.card.blueprint.reading.cumulative:
            inputs[name]["reading"] = windows.meter_start(origin[None])
    return inputs


def export_onnx(model: Fitted, path: Path) -> float:
    """Write the graph, having checked it against PyTorch. Returns their largest difference, in deviations."""
    runtime = import_extra("onnxruntime", "onnx")
    optimizer = import_extra("onnxscript", "onnx").optimizer
    module, layout, learnt = Graph(model).eval(), model.card.blueprint.layout, model.anchor.learnt
    random = np.random.default_rng(0)

    def example(index: int) -> dict[str, np.ndarray]:
        rows = random.normal(
            learnt.offset[index],
            learnt.scale[index],
            (layout.context + layout.horizon, learnt.scale.shape[1]),
        )
        ahead = np.column_stack(
            [random.random((layout.horizon, 3)), rows[layout.context :, 1 + layout.past :]]
        )
        if layout.inputs.filters:
            rows = np.column_stack([rows, rows[:, 0]])
        inputs = {"series": np.array([index]), "history": rows[None, : layout.context], "ahead": ahead[None]}
        return inputs | ({"reading": np.ones(1)} if model.card.blueprint.reading.cumulative else {})

    def tensors(inputs: dict[str, np.ndarray]) -> tuple[Tensor, ...]:
        return tuple(torch.as_tensor(array) for array in inputs.values())

    traced, checked = example(0), example(len(learnt.ids) - 1)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        # The exporter's rewrites break a graph that clamps one tensor twice, so only constants are folded.
        program = torch.onnx.export(
            module, tensors(traced), input_names=list(traced), output_names=["forecast"], optimize=False
        )
    assert program is not None
    optimizer.fold_constants(program.model)
    optimizer.remove_unused_nodes(program.model)
    program.model.metadata_props["series"] = json.dumps(learnt.ids)
    program.model.metadata_props["covariates"] = json.dumps([asdict(own) for own in layout.covariates])
    with files.atomic(path) as temporary, torch.no_grad():
        temporary.write_bytes(program.model_proto.SerializeToString())
        exported = runtime.InferenceSession(temporary).run(None, checked)[0]
        difference = float(np.abs(exported - module(*tensors(checked)).numpy()).max() / learnt.scale[-1, 0])
        if not difference <= TOLERANCE:
            raise RuntimeError(f"The exported graph differs from PyTorch by {difference:.2g} deviations.")
    return difference
