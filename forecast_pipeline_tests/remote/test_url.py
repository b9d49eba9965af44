import gzip

import fsspec
import pytest

import forecast_pipeline as fp
from forecast_pipeline.errors import UserError
from forecast_pipeline.remote.url import RemoteFile
from forecast_pipeline.series import limits
from forecast_pipeline_tests.samples import hourly_load

ROWS = hourly_load(100).round({"load": 2})
CSV = ROWS.to_csv(index=False).encode()


def test_a_file_at_a_url_is_read_as_a_local_one_is(web, tmp_path):
    web.content = CSV
    with fsspec.open(packed := "memory://meters/load.csv.gz", "wb") as file:
        file.write(gzip.compress(CSV))
    assert fp.inspect(web.url, project=tmp_path) == fp.inspect(packed, project=tmp_path) == fp.inspect(ROWS)
    assert not list(tmp_path.iterdir())


def test_a_wrong_token_is_not_in_the_message(web, tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_TOKEN", "Zq9-wrong")
    with pytest.raises(UserError, match="403") as raised:
        fp.inspect(web.url, project=tmp_path)
    assert "Zq9" not in str(raised.value)


def test_a_file_that_does_not_say_its_size_is_stopped_at_the_limit(web, tmp_path, monkeypatch):
    web.content = CSV
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    with pytest.raises(UserError, match="limit is 1,000"):
        RemoteFile(web.url).download(tmp_path / "copy")


@pytest.mark.parametrize(
    ("url", "message"), [("memory://no/load.csv", "no such file"), ("sqlite:///load.db", "set `database`")]
)
def test_a_url_that_leads_to_no_file_says_so(tmp_path, url, message):
    with pytest.raises(UserError, match=message):
        fp.inspect(url, project=tmp_path)


@pytest.mark.parametrize("ending", ["..", "..%2F..%2Fload.csv", "a%5C..%5Cb", "%00"])
def test_the_copy_stays_in_its_folder(tmp_path, ending):
    assert (tmp_path / RemoteFile(f"memory://files/{ending}").file_name).resolve().parent == tmp_path
