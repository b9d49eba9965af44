import itertools
import os
import threading
from dataclasses import dataclass

import pandas as pd
import pytest
import sqlalchemy as sa

from forecast_pipeline.remote.addresses import expanded
from forecast_pipeline_tests.remote import servers

NUMBERS = itertools.count()


@dataclass
class Database:
    """`url` is as a user would write it. The methods stand for the user's other programs."""

    url: str

    def __post_init__(self):
        self.engine = sa.create_engine(expanded(self.url), poolclass=sa.NullPool)

    def run(self, *statements):
        with self.engine.begin() as connection:
            for statement in statements:
                connection.execute(sa.text(statement))

    def add(self, frame, table="readings"):
        frame.to_sql(table, self.engine, index=False, if_exists="append")

    def read(self, sql):
        return pd.read_sql(sa.text(sql), self.engine)


@pytest.fixture(scope="session")
def postgres_port():
    if not (programs := servers.postgres_programs()):
        (pytest.fail if os.environ.get("REQUIRE_POSTGRES") else pytest.skip)("needs PostgreSQL's programs")
    with servers.postgres(programs) as port:
        yield port


@pytest.fixture
def postgres(postgres_port, monkeypatch):
    """With a schema of its own."""
    monkeypatch.setenv("TEST_PASSWORD", servers.PASSWORD)
    schema, server = f"test{next(NUMBERS)}", f"{servers.HOST}:{postgres_port}"
    database = Database(
        f"postgresql://{servers.USER}:${{TEST_PASSWORD}}@{server}/postgres?options=-csearch_path%3D{schema}"
    )
    database.run(f"CREATE SCHEMA {schema}")
    return database


@pytest.fixture
def sqlite(tmp_path):
    return Database(f"sqlite:///{tmp_path / 'load.db'}")


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def web(monkeypatch):
    monkeypatch.setenv("TEST_TOKEN", "Zq9-right")
    with servers.Files() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
