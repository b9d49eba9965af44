import pytest


@pytest.fixture(autouse=True)
def own_dagster_home(monkeypatch):
    monkeypatch.delenv("DAGSTER_HOME", raising=False)
