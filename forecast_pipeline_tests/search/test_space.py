from collections import Counter

import numpy as np
import pytest

from forecast_pipeline.errors import UserError
from forecast_pipeline.models.recipe import Recipe
from forecast_pipeline.search.space import Range, build_space

GRID = (np.arange(1200) + 0.5) / 1200


def space(edits=None, default=True, **recipe):
    return build_space(Recipe(**recipe), edits or {}, default, lookback=168, season=24)


def test_the_ends_of_a_stepped_range_get_a_fair_share():
    assert Counter(map(Range(32, 64, step=16).decode, GRID)) == {32: 400, 48: 400, 64: 400}


def test_the_middle_of_a_log_range_is_its_geometric_mean():
    assert [Range(1e-4, 1e-2, log=True).decode(unit) for unit in (0, 0.5, 1)] == [1e-4, 1e-3, 1e-2]


def test_every_point_decodes_to_valid_settings_that_encode_back():
    default = space()
    for point in np.random.default_rng(0).random((300, len(default.dimensions))):
        params = default.params(point)
        assert params["width"] % params["heads"] == 0 and params["width"] // params["heads"] >= 16
        assert params["lookback"] <= 168 and default.params(default.point(params)) == params


def test_width_and_heads_take_the_nearest_valid_pair_within_their_bounds():
    edited = space({"heads": Range(2, 8, step=2), "width": Range(16, 128, step=1)}, default=False)
    assert edited.params(edited.point({"heads": 6, "width": 61})) == {"heads": 6, "width": 60}
    with pytest.raises(UserError, match="must divide"):
        space({"heads": (5, 7)}, default=False, width=32).params(np.array([0.5]))


def test_settings_that_a_network_does_not_have_are_not_searched():
    assert {"width", "heads"}.isdisjoint(space(model="lstm").dimensions)
    assert "hidden" not in space(model="transformer").dimensions
    assert "tokens" not in space(patch=1).dimensions
