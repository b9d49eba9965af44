import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.errors import UserError
from forecast_pipeline.storage import records


@dataclass(frozen=True)
class Record:
    names: tuple[str, ...]
    score: float
    values: np.ndarray
    frame: pd.DataFrame
    absent: np.ndarray | None = None


def test_a_record_comes_back_with_its_types(tmp_path):
    frame = pd.DataFrame({"ds": pd.date_range("2024", periods=2, tz="Asia/Tokyo")})
    records.write(tmp_path, "r", Record(("负荷", "Infinity"), math.inf, np.arange(6).reshape(2, 3).T, frame))
    back = records.read(tmp_path, "r", Record)
    assert (back.names, back.score, back.absent) == (("负荷", "Infinity"), math.inf, None)
    assert back.values.tolist() == [[0, 3], [1, 4], [2, 5]]
    pd.testing.assert_frame_equal(back.frame, frame)


def test_another_format_version_is_refused(tmp_path):
    (tmp_path / "r.json").write_text('{"format_version": 3}')
    with pytest.raises(UserError, match="Upgrade"):
        records.read_json(tmp_path / "r.json")
