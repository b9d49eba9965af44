"""The Dagster instance that the command line and the UI share."""

import os
from pathlib import Path

import dagster as dg
from filelock import FileLock

from forecast_pipeline.defs import history, internals
from forecast_pipeline.errors import UserError
from forecast_pipeline.storage import disk, files
from forecast_pipeline.storage.project import Project

TEMPLATE = Path(__file__).with_name("dagster.yaml")


def dagster_home(project: Project) -> Path:
    """`DAGSTER_HOME` if it is set, else a folder in `output/`. Settings that are there already stay."""
    given = os.environ.get("DAGSTER_HOME")
    home = Path(given).expanduser().resolve() if given else history.own_home(project)
    if given and not home.is_dir():
        raise UserError(
            f"DAGSTER_HOME is {given!r}, which is not a folder. Create it, or unset the variable."
        )
    if not given and not (home / TEMPLATE.name).exists():
        files.copy(TEMPLATE, home / TEMPLATE.name)
    return home


def open_instance(project: Project) -> dg.DagsterInstance:
    disk.require_room(project.output)
    home = dagster_home(project)
    # Two first runs at once would both create the tables.
    with FileLock(project.output / ".instance.lock"):
        history.require_readable(project, home)
        return internals.instance_in(home)
