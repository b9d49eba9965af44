"""The one schema of settings, shared by TOML files, the command line, the Launchpad and Python."""

from forecast_pipeline.settings.joined import Settings
from forecast_pipeline.settings.resolving import (
    configured,
    merge_layers,
    parse_assignments,
    plain_values,
    preset_names,
    read_toml,
    require_usable,
    resolve,
)

__all__ = [
    "Settings",
    "configured",
    "merge_layers",
    "parse_assignments",
    "plain_values",
    "preset_names",
    "read_toml",
    "require_usable",
    "resolve",
]
