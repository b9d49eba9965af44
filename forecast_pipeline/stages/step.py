"""What a stage is handed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from forecast_pipeline.progress import Progress
from forecast_pipeline.stages.run import Run
from forecast_pipeline.storage.artifacts import Artifact, Summary
from forecast_pipeline.storage.project import Dataset


@dataclass(frozen=True)
class Step:
    dataset: Dataset
    stage: str  # its folder, such as `windows` or `search_result/gwo`
    upstream: Mapping[str, Artifact] = field(default_factory=dict)  # by their stages' folders
    run: Run = Run()
    accept: Callable[[Artifact], None] | None = None  # raises if the result must not become the current one

    @property
    def variant(self) -> str:
        """The optimizer or the forecaster, of a stage that is one of many."""
        return self.stage.partition("/")[2]

    def build(
        self,
        inputs: Sequence[object],
        make: Callable[[Path], Summary],
        sources: Sequence[Artifact] | None = None,
    ) -> Artifact:
        """`sources` are recorded with the result. By default they are all of `upstream`."""
        sources = list(self.upstream.values()) if sources is None else sources
        return self.dataset.artifacts.build(self.stage, inputs, make, sources, self.accept)

    def say(self, text: str, notice: bool = False) -> None:
        self.run.report(Progress(f"{self.dataset.name}: {text}", notice=notice))
