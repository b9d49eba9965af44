"""A model as one ONNX graph, scaling included."""

import contextlib
import io
import json
import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from forecast_pipeline.errors import UserError, import_extra
from forecast_pipeline.models import pretrained
from forecast_pipeline.models.batches import Batch
from forecast_pipeline.series import calendar
from forecast_pipeline.series.windows import Windows
from forecast_pipeline.serving.model import Model
from forecast_pipeline.storage import files

TOLERANCE = 1e-3  # in deviations of the series


class Unscaled(nn.Module):
    """One window in the columns' own units becomes its forecast in the target's."""

    offset: Tensor
    scale: Tensor

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.ensemble, self.layout, self.output = (
            model.ensemble,
            model.card.blueprint.layout,
            model.card.blueprint.output,
        )
        self.register_buffer("offset", torch.as_tensor(model.fitted.offset))
        self.register_buffer("scale", torch.as_tensor(model.fitted.scale))

    def forward(self, series: Tensor, history: Tensor, ahead: Tensor) -> Tensor:
        layout = self.layout
        offset, scale = self.offset[series][:, None], self.scale[series][:, None]  # (1, 1, columns)
        unfiltered = None
        if layout.inputs.filters:
            unfiltered = ((history[..., -1] - offset[..., 0]) / scale[..., 0]).float()
        history = ((history[..., : scale.shape[2]] - offset) / scale).float()
        future = slice(1 + layout.past, None)
        known = (ahead[..., 3:] - offset[..., future]) / scale[..., future]
        batch = Batch(
            history[..., 0],
            history[:, -layout.covariate_context :, 1:],
            known.float(),
            ahead[..., :3].float(),
            unfiltered,
        )
        forecast = self.ensemble(batch).double() * scale[..., 0] + offset[..., 0]
        bounds = self.output.lower_bound, self.output.upper_bound
        return forecast if bounds == (None, None) else forecast.clamp(*bounds)


def onnx_inputs(model: Model, windows: Windows) -> dict[str, dict[str, np.ndarray]]:
    """By series, the graph's inputs for the forecast after its last measurement."""
    layout, inputs = windows.layout, {}
    for name, origin in zip(windows.ids, windows.end, strict=True):
        if name not in model.fitted.ids:
            raise UserError(f"The exported graph has no scaler for the series {name!r}.")
        index = model.fitted.ids.index(name)
        rows = windows.inputs[origin - layout.context : origin + layout.horizon]
        rows = np.where(np.isnan(rows), model.fitted.offset[index], rows)
        known = rows[layout.context :, 1 + layout.past :]
        if windows.issued is not None:
            known = np.where(np.isnan(windows.issued[origin]), known, windows.issued[origin])
        ahead = np.column_stack([calendar.phases(windows.local[origin : origin + layout.horizon]), known])
        history = rows[: layout.context]
        if windows.unfiltered is not None:
            history = np.column_stack([history, windows.unfiltered[origin - layout.context : origin]])
        inputs[name] = {"series": np.array([index]), "history": history[None], "ahead": ahead[None]}
    return inputs


def export_onnx(model: Model, path: Path) -> float:
    """Write the graph, having checked it against PyTorch. Returns their largest difference, in deviations."""
    runtime = import_extra("onnxruntime", "onnx")
    optimizer = import_extra("onnxscript", "onnx").optimizer
    if any(member.name == pretrained.NAME for member in model.card.blueprint.members):
        raise UserError(
            "A champion that includes the pretrained model cannot be exported. Run without `pretrained`."
        )
    module, layout, fitted = Unscaled(model).eval(), model.card.blueprint.layout, model.fitted
    random = np.random.default_rng(0)

    def example(index: int) -> dict[str, np.ndarray]:
        rows = random.normal(
            fitted.offset[index],
            fitted.scale[index],
            (layout.context + layout.horizon, fitted.scale.shape[1]),
        )
        ahead = np.column_stack(
            [random.random((layout.horizon, 3)), rows[layout.context :, 1 + layout.past :]]
        )
        if layout.inputs.filters:
            rows = np.column_stack([rows, rows[:, 0]])
        return {"series": np.array([index]), "history": rows[None, : layout.context], "ahead": ahead[None]}

    def tensors(inputs: dict[str, np.ndarray]) -> tuple[Tensor, ...]:
        return tuple(torch.as_tensor(array) for array in inputs.values())

    traced, checked = example(0), example(len(fitted.ids) - 1)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        # The exporter's rewrites break a graph that clamps one tensor twice, so only constants are folded.
        program = torch.onnx.export(
            module, tensors(traced), input_names=list(traced), output_names=["forecast"], optimize=False
        )
    assert program is not None
    optimizer.fold_constants(program.model)
    optimizer.remove_unused_nodes(program.model)
    program.model.metadata_props["series"] = json.dumps(fitted.ids)
    with files.atomic(path) as temporary, torch.no_grad():
        temporary.write_bytes(program.model_proto.SerializeToString())
        exported = runtime.InferenceSession(temporary).run(None, checked)[0]
        difference = float(np.abs(exported - module(*tensors(checked)).numpy()).max() / fitted.scale[-1, 0])
        if not difference <= TOLERANCE:
            raise RuntimeError(f"The exported graph differs from PyTorch by {difference:.2g} deviations.")
    return difference
