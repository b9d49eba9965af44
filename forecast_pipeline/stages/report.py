"""`comparison_report`: the page, the figures and the tables that users get, and the index of all datasets."""

import filecmp
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock

from forecast_pipeline.report.index import Overview, index_page
from forecast_pipeline.stages.report_inputs import ReportInputs
from forecast_pipeline.stages.step import Step
from forecast_pipeline.storage import files, records
from forecast_pipeline.storage.artifacts import Artifact, Artifacts, Summary
from forecast_pipeline.storage.project import Project

STAGE = "comparison_report"
FOLDERS = {"figures": "*.svg", "tables": "*.csv"}


def comparison_report(step: Step) -> Artifact:
    dataset, inputs = step.dataset, ReportInputs.of(step)

    def make(folder: Path) -> Summary:
        from forecast_pipeline.report.page import write_report  # an unchanged report needs no matplotlib

        evidence = inputs.evidence()
        files.write_csv(evidence.metrics, folder / "metrics.csv")
        verdict, overview = write_report(evidence, folder)
        return {
            "verdict": str(verdict),
            **asdict(verdict),
            "overview": asdict(overview),
        }

    artifact = step.build(inputs.fingerprints, make)
    with FileLock(dataset.project.output / ".reports.lock"):
        _publish(artifact, inputs.champion, dataset.output)
        _publish_index(dataset.project)
    return artifact


def _publish(report: Artifact, champion: Artifact, output: Path) -> None:
    sources = {name: report.path / name for name in ("metrics.csv", "report.html")}
    sources["test_predictions.parquet"] = champion.path / "test_predictions.parquet"
    for folder, pattern in FOLDERS.items():
        sources |= {f"{folder}/{path.name}": path for path in (report.path / folder).glob(pattern)}
        for path in (output / folder).glob(pattern):
            if f"{folder}/{path.name}" not in sources:
                path.unlink()
    for name, source in sources.items():
        if not ((output / name).exists() and filecmp.cmp(source, output / name, shallow=False)):
            files.copy(source, output / name)


def _publish_index(project: Project) -> None:
    overviews = {}
    for page in project.output.glob("*/report.html"):
        if (report := Artifacts(page.parent / "artifacts").find(STAGE)) is not None:
            overviews[page.parent.name] = records.parse(Overview, report.summary["overview"])
    path, text = project.output / "index.html", index_page(overviews)
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        files.write_text(path, text)
