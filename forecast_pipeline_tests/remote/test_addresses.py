import random
import string

import pytest
import sqlalchemy as sa

from forecast_pipeline.errors import UserError
from forecast_pipeline.remote.addresses import expanded, is_url, refuse_secrets, scrubbed, shown
from forecast_pipeline.storage.project import Project

ADDRESS = "postgresql://user:${SECRET}@host:5432/name"


def passwords():
    """Each has a mark that no message has by chance, among characters that mean something in a URL."""
    chance = random.Random(0)
    for _ in range(300):
        around = ["".join(chance.choices(string.punctuation + "a1é ", k=chance.randrange(5))) for _ in "ab"]
        yield "Zq9Zq9".join(around)


def test_any_password_reaches_the_driver_as_it_is_and_leaves_its_messages(monkeypatch):
    for password in passwords():
        monkeypatch.setenv("SECRET", password)
        url = sa.make_url(expanded(ADDRESS))
        assert (url.password, url.host, url.port, url.database) == (password, "host", 5432, "name")
        message = scrubbed(f"refused {password!r} and {password} at {expanded(ADDRESS)}", ADDRESS)
        assert message.startswith("refused") and "Zq9" not in message, password


def test_a_password_inside_a_whole_url_from_the_environment_leaves_the_messages(monkeypatch):
    for password in passwords():
        monkeypatch.setenv("URL", f"postgresql://user:{password}@host/name")
        assert "Zq9" not in scrubbed(f"no host {password.rpartition('@')[2]}", "${URL}"), password


def test_any_password_that_is_written_out_is_refused_and_not_repeated():
    for password in passwords():
        with pytest.raises(UserError, match="environment") as raised:
            refuse_secrets(f"postgresql://user:{password}@host/name")
        assert "Zq9" not in str(raised.value)


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://host/name?password=abc",
        "postgresql://user:${PART}abc@host/name",
        "https://host/load.csv?X-Amz-Signature=abc",
        "https://host/load.csv?a=1&api_key=abc",
        "mssql+pyodbc:///?odbc_connect=SERVER%3Dhost%3BPWD%3Dabc",
    ],
)
def test_secrets_in_other_places_are_refused(address):
    with pytest.raises(UserError, match="environment"):
        refuse_secrets(address)


@pytest.mark.parametrize(
    ("address", "label"),
    [
        (ADDRESS, "postgresql://host:5432/name"),
        ("postgresql://user@[::1]:5432/name", "postgresql://[::1]:5432/name"),
        ("https://host:8080/a@b.csv?token=${TOKEN}", "https://host:8080/a@b.csv"),
        ("${DATABASE_URL}", "${DATABASE_URL}"),
    ],
)
def test_an_address_without_secrets_is_accepted_and_shown_without_its_user(address, label):
    refuse_secrets(address)
    assert shown(address) == label


def test_a_missing_variable_is_named(monkeypatch):
    monkeypatch.delenv("SECRET", raising=False)
    with pytest.raises(UserError, match="variable SECRET"):
        expanded(ADDRESS)


def test_a_windows_path_is_no_url():
    assert is_url("zip://load.csv::s3://bucket/all.zip") and not is_url("C://data/load.csv")


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('query = "SELECT 1"', "needs `database`"),
        ('database = "sqlite:///a.db"\nquery = " "', "is empty"),
        ('database = "sqlite:///a.db"\nfile = "a.csv"', "needs a `query`"),
        ('database = "sqlite:///a.db"\nquery = "SELECT 1"\nfile = "a.csv"', "both a file and a `query`"),
        ('database = "postgresql://u:Zq9@host/name"\nquery = "SELECT 1"', "holds a password"),
        ('file = "a.csv"\nweather_file = "https://u:Zq9@host/w.csv"', "holds a password"),
    ],
)
def test_settings_that_do_not_fit_together_are_refused(tmp_path, toml, message):
    (project := Project(tmp_path)).data.mkdir()
    project.toml("load").write_text(toml)
    with pytest.raises(UserError, match=message):
        project.dataset("load")
