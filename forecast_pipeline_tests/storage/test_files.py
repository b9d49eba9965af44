import pandas as pd
import pytest

from forecast_pipeline.storage import files


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    files.write_text(tmp_path / "a", "old")
    with pytest.raises(OSError, match="full"), files.atomic(tmp_path / "a") as temporary:
        temporary.write_text("ha")
        raise OSError("full")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}


def test_formulas_become_text_and_negative_numbers_stay_numbers(tmp_path):
    files.write_csv(pd.DataFrame({"@id": ["=1+1", "a-b"], "y": [-1.5, 2]}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().splitlines() == ["'@id,y", "'=1+1,-1.5", "a-b,2.0"]


def test_removing_a_link_spares_what_it_points_at(tmp_path):
    files.write_text(tmp_path / "folder/a", "kept")
    (tmp_path / "link").symlink_to(tmp_path / "folder")
    files.remove(tmp_path / "link")
    assert [path.name for path in tmp_path.rglob("*")] == ["folder", "a"]
