"""The command line. Each command imports what it needs when it runs, so that `--help` answers at once."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence

from forecast_pipeline.errors import UserError

MISTAKE, INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a column's name may not fit the terminal's code
    gc.set_threshold(50_000)  # at the default, collecting takes a sixth of the time of the imports
    atexit.register(gc.freeze)  # spares a last collection over all of torch and Dagster
    try:
        from forecast_pipeline.cli.commands import app

        app(arguments, prog_name="forecast-pipeline")
    except SystemExit as ending:
        return int(ending.code or 0)
    except KeyboardInterrupt:
        return INTERRUPTED
    except (UserError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return MISTAKE
    return 0
