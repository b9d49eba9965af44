"""The kept versions of a dataset's model, and which of them is deployed."""

import datetime
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from pydantic import ValidationError

from forecast_pipeline.errors import Damaged, UserError
from forecast_pipeline.progress import warn
from forecast_pipeline.storage import checksums, files, records

STATE, STATE_COPY = "deployed.json", ".deployed.json"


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
        """No stage can make it again, so it is stored twice."""
        path, copy = self.folder / STATE, self.folder / STATE_COPY
        if not (path.exists() or copy.exists()):
            return Deployment()
        with suppress(Damaged):
            return _read_state(path)
        with self.locked():
            with suppress(Damaged):
                return _read_state(path)
            try:
                state = _read_state(copy)
            except Damaged:
                raise UserError.with_fix(
                    f"{path}, which says which model is deployed, is damaged. Restore it from a backup.",
                    command=f"Or choose a version anew: forecast-pipeline rollback {self.name} VERSION",
                    job="Or choose a version anew: launch `roll_back` with a `version`.",
                ) from None
            self.store(state)
        warn(f"{path} was damaged, and is restored from its copy.")
        return state

    def store(self, state: Deployment) -> None:
        for name in (STATE_COPY, STATE):
            files.write_text(self.folder / name, records.to_json(vars(state)))

    def set_damaged_state_aside(self) -> None:
        """For a rollback that names its version, and so needs no earlier decision."""
        with self.locked():
            for path in filter(Path.exists, (self.folder / STATE, self.folder / STATE_COPY)):
                try:
                    _read_state(path)
                except Damaged:
                    files.set_aside(path, self.folder.parent)

    @property
    def name(self) -> str:
        return self.folder.parent.name

    def kept(self) -> list[int]:
        return sorted(int(path.name[1:]) for path in self.folder.glob("v[0-9]*"))

    def path(self, version: int) -> Path:
        return self.folder / f"v{version}"

    def deployed(self) -> Path:
        if (version := self.state().version) is None:
            raise UserError.with_fix(
                f"{self.name!r} has no deployed model yet.",
                command=f"Train one with: forecast-pipeline run {self.name}",
                job="Launch `tune` to train one.",
            )
        return self.path(version)

    def verified(self, version: int) -> Path:
        try:
            checksums.verify(self.path(version) / "model.json")
        except Damaged as error:
            raise UserError.with_fix(
                f"{error.cause} So version {version} of {self.name!r} cannot forecast.",
                command=f"Replace it with: forecast-pipeline retrain {self.name} --promote",
                job="Launch `retrain` with `promote: true` to replace it, or `roll_back`.",
            ) from None
        return self.path(version)

    def is_whole(self, version: int) -> bool:
        return checksums.is_whole(self.path(version) / "model.json")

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
            self.store(state := Deployment(version, pinned, considered, data_hash, (*state.events, event)))
            return state

    def previous(self) -> int | None:
        """The whole version that served before the deployed one. Never one that was rolled back from."""
        line: list[int] = []
        for event in self.state().events:
            line = [version for version in line if version < event.version] + [event.version]
        return next(filter(self.is_whole, sorted(set(line[:-1]), reverse=True)), None)

    def rollback_target(self, version: int | None = None) -> int:
        """A kept version, by default the one before."""
        kept, found = self.kept(), self.previous() if version is None else version
        if found is None or found not in kept:
            wanted = f"before {self.deployed().name[1:]}" if version is None else version
            raise UserError(
                f"There is no version {wanted}. Kept versions: {', '.join(map(str, kept)) or 'none'}."
            )
        return found

    def roll_back(self, version: int | None = None) -> Deployment:
        """Deploy a kept version, and pin it until `release`."""
        with self.locked():
            version, current = self.rollback_target(version), self.state().version
            reason = f"From version {current}. " * bool(current) + "Pinned until released."
            return self.log("rolled back", reason, version=version, pinned=True)

    def release(self) -> Deployment:
        with self.locked():
            self.deployed()
            return (
                self.log("released", "New models may replace it again.")
                if self.state().pinned
                else self.state()
            )


def _read_state(path: Path) -> Deployment:
    try:
        return records.parse(Deployment, records.read_json(path))
    except ValidationError as error:
        raise Damaged(path) from error
