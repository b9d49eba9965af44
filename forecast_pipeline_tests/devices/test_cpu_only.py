"""For those who have no GPU, or who keep it for other work."""

import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest


def test_a_whole_tune_with_the_pretrained_model_leaves_the_gpu_unopened(request, tmp_path):
    pytest.importorskip("chronos")
    from forecast_pipeline_tests.samples import hourly_load, tuned_dataset

    weights = shutil.copytree(request.getfixturevalue("tiny_chronos"), tmp_path / "not loaded yet")
    request.getfixturevalue("untouched_gpu")
    dataset = tuned_dataset(tmp_path, hourly_load(300), pretrained=str(weights), trials=1, device="cpu")
    metrics = pd.read_parquet(dataset.artifacts.current("champion").path / "metrics.parquet")
    assert {"chronos", "gwo"} <= set(metrics["model"])


@pytest.mark.skipif(not shutil.which("make"), reason="no make")
@pytest.mark.parametrize("backend", ["cpu", ""])
def test_make_installs_the_chosen_pytorch_before_anything_pulls_in_another(backend):
    command = ["make", "--dry-run", "--always-make", ".venv/installed", f"TORCH={backend}"]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    before, _ = printed.split('-e ".[dev]"')
    assert ("--torch-backend cpu -c constraints.txt torch" in before) == bool(backend)
