"""What the commands print. Users' names are plain text in all of it."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from forecast_pipeline.api.backtesting import BacktestResult
from forecast_pipeline.api.result import Result
from forecast_pipeline.api.scores import by_period, error_name, leaderboard
from forecast_pipeline.series.messages import listing, meters
from forecast_pipeline.serving.blueprint import Card
from forecast_pipeline.storage import records
from forecast_pipeline.storage.versions import Versions

MOST_ROWS, MOST_PARTS = 60, 6


def result(run: Result) -> None:
    """The leaderboard, the verdict, what is deployed, and where the files are."""
    print(f"\n{run.name}: test scores")
    _scores(leaderboard(run.metrics))
    print(run.verdict, *run.notes, sep="\n")
    deployed = run.artifacts["deployed_model"].summary
    deployment(deployed)
    if not run.champion_deployed:
        print(
            f"This champion is not deployed: forecast.csv comes from version {deployed['version']}, an "
            "earlier champion. To deploy this one anyway, run again with --promote."
        )
    cautions(run.artifacts["forecast"].summary)
    print(f"Forecast: {run.dataset.output / 'forecast.csv'}\nReport: {run.report}")


def backtest(replay: BacktestResult) -> None:
    by, output = replay.artifact.summary["by"], replay.dataset.output
    print(f"\n{replay.dataset.name}: backtest scores")
    _scores(leaderboard(replay.metrics))
    print(f"{error_name(replay.metrics)} by {by}")
    _scores(by_period(replay.periods, replay.artifact.summary))
    print(replay.verdict, *replay.notes, sep="\n")
    print(f"Forecasts: {output / 'backtest_predictions.parquet'}\nReport: {output / 'report.html'}")


def _scores(table: pd.DataFrame) -> None:
    _table(list(table), table.to_numpy(), numeric=table.select_dtypes("number").columns)


def deployment(summary: Mapping[str, Any]) -> None:
    if summary["pinned"]:
        print(f"Version {summary['version']} stays deployed: a rollback pinned it until `release`.")
    elif summary["action"] in ("waiting", "refused"):
        print(f"Version {summary['version']} stays deployed ({summary['action']}). {summary['reason']}")
    else:
        print(f"Version {summary['version']} is deployed. {summary['reason']}")


def cautions(about: Mapping[Any, Any]) -> None:
    """From a forecast's summary, or its frame's `attrs`."""
    for warning in about.get("warnings", ()):
        print(f"Warning: {warning}", file=sys.stderr)
    reasons = about["fallback_reasons"]
    for reason in dict.fromkeys(reasons.values()):
        names = listing((name for name in reasons if reasons[name] == reason), most=10)
        print(f"Warning: the forecast of {names} is a fallback: {reason}.", file=sys.stderr)


def forecast(frame: pd.DataFrame) -> None:
    rest = _first_rows(frame.drop(columns=["cutoff", "issued_at", "model_version", "fallback"]))
    print(f"From version {frame['model_version'].iloc[0]}.{rest} Save the forecast with --output PATH.")


def explanation(frame: pd.DataFrame) -> None:
    """Each part's size, and the steps too if the parts are few enough to stand side by side."""
    parts = frame[frame.columns[3:]]
    shown = frame if frame["unique_id"].nunique() > 1 else frame.drop(columns="unique_id")
    rest = _first_rows(shown) if parts.shape[1] <= MOST_PARTS else ""
    sizes = parts.agg(["mean", "min", "max"]).T.loc[parts.abs().mean().sort_values(ascending=False).index]
    _table(["Part", *(ends := ["Mean", "Lowest", "Highest"])], sizes.itertuples(), numeric=ends)
    print(f"The parts add up to the forecast.{rest} Save them with --output PATH.")


def _first_rows(frame: pd.DataFrame) -> str:
    """Returns a sentence on the rest."""
    _table(list(frame), frame.head(MOST_ROWS).to_numpy(), numeric=frame.select_dtypes("float").columns)
    return f" {len(frame) - MOST_ROWS:,} more rows are not shown." if len(frame) > MOST_ROWS else ""


def reading(summary: Mapping[str, Any]) -> None:
    ids = summary["series_id"] or ()
    by = f", by {ids if isinstance(ids, str) else ' + '.join(ids)}" if ids else ""
    facts = {
        "Target": summary["target"],
        "Time": " + ".join(summary["time"]) or "none: the rows are taken in order",
        "Series": f"{summary['series']:,}{by}",
        "Step": summary["frequency"],
        "Open times": ", ".join(summary["open_times"]),
        "Cumulative": meters(summary["cumulative"]),
        "Time zone": summary["timezone"],
        "From": summary["start"],
        "To": summary["end"],
        "Observed": f"{summary['observed']:,} of {summary['rows']:,} steps",
        "First values": ", ".join(f"{value:.10g}" for value in summary["first_values"]),
        "Past covariates": ", ".join(summary["past_covariates"]),
        "Future covariates": ", ".join(summary["future_covariates"]),
        "Static covariates": ", ".join(summary.get("static_covariates", ())),
        "Categories": ", ".join(summary.get("categorical_covariates", ())),
        "Compared with": ", ".join(summary["compare_with"]),
        "Weather issues": summary.get("weather_issues"),
        "Repairs": None if summary["repairs"] else "none",
    }
    print(*(f"{label:<18}{value}" for label, value in facts.items() if value), sep="\n")
    if summary["repairs"]:
        _table(["Repair", "Count", "Detail"], (r.values() for r in summary["repairs"]), numeric=["Count"])


def versions(kept: Versions) -> None:
    kept.deployed()  # says what to do if there is none
    state, rows = kept.state(), []
    for version in kept.kept():
        role = "" if version != state.version else "deployed, pinned" if state.pinned else "deployed"
        if not kept.is_whole(version):
            rows.append([version, role, "", "damaged"])
            continue
        card = records.read(kept.path(version), "model", Card)
        members = ", ".join(f"{member.name} {member.weight:.2f}" for member in card.blueprint.members)
        rows.append([version, role, card.trained_until, members])
    _table(["Version", "", "Trained until", "Members"], rows)
    events = ([event.at, event.action, event.version, event.reason] for event in state.events[-MOST_ROWS:])
    _table(["When", "Decision", "Version", "Reason"], events)


def _table(headers: Sequence[str], rows: Iterable[Iterable[object]], numeric: Iterable[str] = ()) -> None:
    table, numeric = Table(box=box.SIMPLE_HEAD, pad_edge=False), set(numeric)
    for header in headers:
        table.add_column(Text(header), justify="right" if header in numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    # Off a terminal there is no edge to wrap at.
    console = Console(width=None if sys.stdout.isatty() else 500)
    with console.capture() as capture:
        console.print(table)
    print(*(line.rstrip() for line in capture.get().splitlines()), sep="\n")


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
    return str(value)
