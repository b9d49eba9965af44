"""The kept versions of a dataset's model, and which of them is deployed."""

import datetime
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from forecast_pipeline.errors import UserError
from forecast_pipeline.storage import files, records


@dataclass(frozen=True)
class Event:
    at: str
    action: str  # deployed, promoted, refused, waiting, rolled back or released
    version: int  # the one deployed afterwards
    reason: str


@dataclass(frozen=True)
class Deployment:
    version: int | None = None
    pinned: bool = False
    considered: str = ""  # the fingerprint of the champion and the rows that were last decided on
    data_hash: str = ""  # of the file that held those rows
    events: tuple[Event, ...] = ()


@dataclass(frozen=True)
class Versions:
    folder: Path

    def state(self) -> Deployment:
        path = self.folder / "deployed.json"
        return records.parse(Deployment, records.read_json(path)) if path.exists() else Deployment()

    def kept(self) -> list[int]:
        return sorted(int(path.name[1:]) for path in self.folder.glob("v[0-9]*"))

    def path(self, version: int) -> Path:
        return self.folder / f"v{version}"

    def deployed(self) -> Path:
        if (version := self.state().version) is None:
            name = self.folder.parent.name
            raise UserError(
                f"{name!r} has no deployed model yet. Train one with: forecast-pipeline run {name}"
            )
        return self.path(version)

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock", is_singleton=True):
            yield

    def add(self, save: Callable[[Path, int], None]) -> int:
        """Keep a new version, without deploying it. Numbers are never used twice."""
        with self.locked():
            version = 1 + max([0, *self.kept(), *(event.version for event in self.state().events)])
            save(self.path(version), version)
            return version

    def log(
        self,
        action: str,
        reason: str,
        *,
        version: int | None = None,
        pinned: bool = False,
        considered: str = "",
        data_hash: str = "",
    ) -> Deployment:
        """Record a decision. With `version`, that one is deployed from now on."""
        with self.locked():
            state = self.state()
            version = version or state.version
            assert version is not None
            event = Event(
                datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"), action, version, reason
            )
            state = Deployment(version, pinned, considered, data_hash, (*state.events, event))
            files.write_text(self.folder / "deployed.json", records.to_json(vars(state)))
            return state

    def previous(self) -> int | None:
        """The kept version that served before the deployed one. Never one that was rolled back from."""
        line: list[int] = []
        for event in self.state().events:
            line = [version for version in line if version < event.version] + [event.version]
        return max(set(line[:-1]) & set(self.kept()), default=None)

    def roll_back(self, version: int | None = None) -> Deployment:
        """Deploy a kept version, by default the one before, and pin it until `release`."""
        with self.locked():
            current, kept = int(self.deployed().name[1:]), self.kept()
            version = self.previous() if version is None else version
            if version not in kept:
                wanted = f"before {current}" if version is None else version
                raise UserError(f"There is no version {wanted}. Kept versions: {', '.join(map(str, kept))}.")
            return self.log(
                "rolled back", f"From version {current}. Pinned until released.", version=version, pinned=True
            )

    def release(self) -> Deployment:
        with self.locked():
            self.deployed()
            return (
                self.log("released", "New models may replace it again.")
                if self.state().pinned
                else self.state()
            )
