"""Reading a published report."""

import html
import re
from xml.etree import ElementTree

import pandas as pd

from forecast_pipeline.stages.report_inputs import ReportInputs
from forecast_pipeline.stages.step import Step

HOSTILE_TARGET = "负荷 $_$ <script>"
HOSTILE_SERIES = '</script><img src=x> "b", `a`'


def source(dataset):
    return (dataset.output / "report.html").read_text(encoding="utf-8")


def words(dataset):
    body = source(dataset).partition("<main>")[2].partition("</main>")[0]
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", body)).split())


def table(dataset, name):
    return pd.read_csv(dataset.output / "tables" / f"{name}.csv")


def figures(dataset):
    return {path.stem for path in (dataset.output / "figures").iterdir()}


def labels(dataset, figure):
    drawing = ElementTree.parse(dataset.output / "figures" / f"{figure}.svg")
    return [text.text for text in drawing.iter("{http://www.w3.org/2000/svg}text")]


def evidence_of(dataset):
    upstream = {stage: dataset.artifacts.current(stage) for stage in ("champion", "forecast")}
    return ReportInputs.of(Step(dataset, "comparison_report", upstream)).evidence()
