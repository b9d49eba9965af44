"""Which results compete for the champion, and why others are left out."""

from dataclasses import dataclass, field

from forecast_pipeline import forecasters
from forecast_pipeline.evaluation.blend import Member
from forecast_pipeline.evaluation.selection import Forecasts
from forecast_pipeline.search.optimizers import OPTIMIZERS
from forecast_pipeline.stages.results import Entries, SearchResult, network_of, read_forecasts
from forecast_pipeline.stages.step import Step
from forecast_pipeline.storage.artifacts import Artifact


@dataclass
class Entrance:
    """Only results on the windows of the baselines are admitted."""

    base: Artifact
    others: list[Artifact] = field(default_factory=list)
    searches: dict[str, tuple[Artifact, Artifact]] = field(default_factory=dict)  # each with its final model
    left_out: dict[str, str] = field(default_factory=dict)
    failed: list[str] = field(default_factory=list)  # the forecasters among those that should have taken part

    @classmethod
    def of(cls, step: Step) -> "Entrance":
        entrance = cls(step.upstream["baselines"])
        entrance._admit_forecasters(step)
        entrance._admit_searches(step)
        return entrance

    @property
    def artifacts(self) -> list[Artifact]:
        return [self.base, *self.others, *(artifact for pair in self.searches.values() for artifact in pair)]

    @property
    def seconds(self) -> dict[str, float]:
        """Of each row of the leaderboard, over all workers."""
        seconds = {
            name: own
            for artifact in (self.base, *self.others)
            for name, own in artifact.summary["seconds"].items()
        }
        return seconds | {name: search.summary["seconds"] for name, (search, _) in self.searches.items()}

    def forecasts(self) -> tuple[list[Member], dict[str, Forecasts], dict[str, Forecasts]]:
        """The members that compete, simple ones first, and all validation and test forecasts by name."""
        members: list[Member] = []
        valid: dict[str, Forecasts] = {}
        test: dict[str, Forecasts] = {}
        for artifact in (self.base, *self.others):
            members += artifact.read("entries", Entries).members
            valid, test = valid | read_forecasts(artifact, "valid"), test | read_forecasts(artifact, "test")
        found = []
        for optimizer, (search, final) in self.searches.items():
            result = search.read("result", SearchResult)
            validated, tested, repeat = (
                read_forecasts(search, "valid"),
                read_forecasts(final, "test"),
                result.best,
            )
            assert repeat is not None
            for place, finalist in enumerate(repeat.finalists, 1):
                if (key := repeat.key(finalist)) in tested:
                    name = optimizer if place == 1 else f"{optimizer} #{place}"
                    valid[name], test[name] = validated[key], tested[key]
                    # Two optimizers can find the same settings, which must not count twice.
                    if (network := network_of(finalist, result.averaged, result.init_from)) not in found:
                        found.append(network)
                        trace = {"search_id": repeat.search_id, "trial": finalist.trial}
                        members.append(Member(name, forecasters.NETWORK, network.settings, **trace))  # type: ignore[arg-type]
        return members, valid, test

    def _is_current(self, artifact: Artifact) -> bool:
        return artifact.sources["windows"] == self.base.sources["windows"]

    def _admit_forecasters(self, step: Step) -> None:
        for name in forecasters.optional():
            artifact = step.upstream.get(f"forecaster/{name}")
            if artifact is None or not self._is_current(artifact):
                self.left_out[name] = "It has not run on these rows."
            elif "left_out" in artifact.summary:
                self.left_out |= {name: reason} if (reason := artifact.summary["left_out"]) else {}
                self.failed += [name] * artifact.summary["failed"]
            elif artifact.summary["refit"] != self.base.summary["refit"]:
                self.left_out[name] = "It ran with another `refit`."
            else:
                self.others.append(artifact)

    def _admit_searches(self, step: Step) -> None:
        """Those on the latest search's terms."""
        searches = {
            name: found for name in OPTIMIZERS if (found := step.upstream.get(f"search_result/{name}"))
        }
        current = [name for name, search in searches.items() if self._is_current(search)]
        latest = max(
            current, key=lambda name: step.dataset.artifacts.made_current_at(searches[name].stage), default=""
        )
        missing = [name for name in step.dataset.settings.optimizers if name not in searches]
        self.left_out |= dict.fromkeys(missing, "Its search stopped with an error, or has not run.")
        for name, search in searches.items():
            final = step.upstream.get(f"final_model/{name}")
            if name not in current:
                self.left_out[name] = "It searched other rows, or another split or horizon."
            elif search.summary["terms"] != searches[latest].summary["terms"]:
                self.left_out[name] = f"Its settings differ from those of the latest search, {latest}."
            elif search.summary["error"]:
                self.left_out[name] = search.summary["error"]
            elif final is None or (final.sources[search.stage], final.summary["refit"]) != (
                search.fingerprint,
                self.base.summary["refit"],
            ):
                self.left_out[name] = "Its `final_model` is not up to date."
            elif final.summary["error"]:
                self.left_out[name] = final.summary["error"]
            else:
                self.searches[name] = search, final
