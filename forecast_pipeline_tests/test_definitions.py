import dataclasses
import re
import subprocess
import sys
from pathlib import Path

import dagster as dg
import yaml
from dagster._core.workspace.load import location_origins_from_yaml_paths

from forecast_pipeline.definitions import defs
from forecast_pipeline.defs.graph import POOL
from forecast_pipeline.defs.launchpad import NOT_FOR_ONE_RUN, settings_schema
from forecast_pipeline.settings import Settings, preset_names, read_toml
from forecast_pipeline.settings.resolving import PRESETS


def test_the_definitions_load_in_an_empty_folder_without_torch(tmp_path):
    code = (
        "import sys, dagster; from forecast_pipeline.definitions import defs;"
        "dagster.Definitions.validate_loadable(defs);"
        "print(sorted({'torch', 'matplotlib', 'optuna'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "[]\n"
    assert not list(tmp_path.iterdir())


def test_the_workspace_names_the_entry_point():
    (origin,) = location_origins_from_yaml_paths([str(Path(__file__).parents[1] / "workspace.yaml")])
    assert origin.loadable_target_origin.module_name == "forecast_pipeline.definitions"


def test_every_asset_has_a_group_kinds_a_description_and_a_code_version():
    specs = defs.resolve_all_asset_specs()
    assert len(specs) == 17
    assert all(s.group_name != "default" and s.kinds and s.description and s.code_version for s in specs)


def test_whatever_trains_is_in_the_pool_and_a_refresh_is_not():
    def pools(job):
        return {node.definition.pool for node in defs.resolve_job_def(job).graph.nodes} - {None}

    assert pools("tune") == pools("retrain") == {POOL}
    assert pools("refresh") == pools("roll_back") == set()
    assert defs.resolve_assets_def("search_result").op.pool == POOL


def test_the_launchpad_offers_every_setting_with_its_description():
    schema = settings_schema()
    assert {*schema, *NOT_FOR_ONE_RUN} == {field.name for field in dataclasses.fields(Settings)}
    assert all(field.description for field in schema.values())


def test_the_launchpad_takes_every_default_and_every_preset():
    defaults = {name: list(v) if isinstance(v, tuple) else v for name, v in vars(Settings()).items()}
    for layer in (defaults, *(read_toml(PRESETS / f"{name}.toml") for name in preset_names())):
        config = {name: value for name, value in layer.items() if name not in NOT_FOR_ONE_RUN}
        run = dg.validate_run_config(
            defs.resolve_job_def("tune"), {"resources": {"settings": {"config": config}}}
        )
        assert run["resources"]["settings"]["config"] == config


def documented(language):
    page = (Path(__file__).parents[1] / "docs" / "dagster.md").read_text(encoding="utf-8")
    return re.findall(f"```{language}\n(.*?)```", page, re.DOTALL)


def test_the_documented_merge_loads(tmp_path):
    (example,), names = documented("python"), {}
    exec(example.replace("/srv/load", tmp_path.as_posix()), names)
    assert names["defs"].resolve_job_def("load_tune").required_resource_keys >= {"load_settings"}


def test_the_documented_launchpad_config_is_valid():
    run = dg.validate_run_config(defs.resolve_job_def("tune"), yaml.safe_load(documented("yaml")[0]))
    assert run["resources"]["settings"]["config"]["promote"] is True
