import gc
import os

import pytest

# Tests run many small trainings, on which threads only cost time.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Only the one test of the real pretrained model may ask the hub, in a process of its own.
os.environ["HF_HUB_OFFLINE"] = "1"
# By default, collecting walks all of torch and Dagster again and again.
gc.set_threshold(50_000)


@pytest.fixture
def registry():
    """Forgets the forecasters that a test registers."""
    from forecast_pipeline.forecasters import FORECASTERS

    before = dict(FORECASTERS)
    yield
    FORECASTERS.clear()
    FORECASTERS.update(before)


@pytest.fixture(scope="session")
def tiny_chronos(tmp_path_factory):
    """The folder of a Chronos-2 with few and untrained weights."""
    import torch
    from chronos.chronos2 import Chronos2CoreConfig, Chronos2Model

    from forecast_pipeline import QUANTILES

    forecasting = {
        "context_length": 2048,
        "quantiles": list(QUANTILES),
        "max_output_patches": 4,
        "use_reg_token": True,
    }
    forecasting |= dict.fromkeys(("input_patch_size", "input_patch_stride", "output_patch_size"), 16)
    config = Chronos2CoreConfig(d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2)
    config.chronos_config, config.chronos_pipeline_class = forecasting, "Chronos2Pipeline"
    torch.manual_seed(0)
    Chronos2Model(config).save_pretrained(folder := tmp_path_factory.mktemp("chronos"))
    return str(folder)
