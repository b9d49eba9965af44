import os

import pytest

from forecast_pipeline_tests.defs.simulation import DAY, TROUBLES, Simulation
from forecast_pipeline_tests.samples import hourly_load


@pytest.mark.skipif(not hasattr(os, "fork"), reason="kills a forked run")
def test_each_troubled_day_has_its_forecast_issued_once_from_the_right_rows(tmp_path):
    tally = Simulation(tmp_path, hourly_load(26 * DAY), days=6, seed=0).run()
    assert all(tally[trouble] for trouble in TROUBLES)
    assert tally["red runs"] >= 2
    assert tally["issued"] >= 6
