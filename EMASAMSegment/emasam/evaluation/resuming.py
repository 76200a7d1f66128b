"""The clips that an evaluation has tracked, kept until its report is whole, so that a stop loses little."""

import hashlib
import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self
from zipfile import BadZipFile

import numpy as np

from emasam import __version__
from emasam.core.errors import EmasamError
from emasam.core.files import replacing
from emasam.core.job import Job
from emasam.core.settings import Settings
from emasam.core.video import Frame, Video
from emasam.model import catalog
from emasam.store.clip_identity import is_same_clip
from emasam.store.result import Result

UNFINISHED = ".unfinished"
"""The folder for them, in the report's."""


class TrackedMethods(NamedTuple):
    results: dict[str, Result]
    """By method. The first knows its clip by the frames' checksums."""
    heat_maps: dict[int, Frame]


@dataclass(frozen=True)
class KeptTrial:
    """One file, named after all that decides its contents but the clip's pixels."""

    file: Path

    @classmethod
    def of(
        cls,
        folder: Path,
        name: str,
        job: Job,
        methods: Mapping[str, Settings],
        frames: range,
        heat_frames: Collection[int],
    ) -> Self:
        """The place in `folder` for the `frames` of the clip `name`."""
        asked = {
            method: [
                settings.to_json(),
                catalog.identity(catalog.chosen(replace(settings, picture=job.picture))),
            ]
            for method, settings in methods.items()
        }
        record = [__version__, name, job.to_json(), asked, repr(frames), sorted(map(int, heat_frames))]
        return cls(folder / f"{hashlib.sha256(json.dumps(record).encode()).hexdigest()[:24]}.npz")

    def load(self, video: Video) -> TrackedMethods | None:
        """None unless it is there, sound, and of `video`."""
        with suppress(OSError, BadZipFile, EmasamError), np.load(self.file) as arrays:
            results = {
                method: Result.from_bytes(arrays[f"result{number}"].tobytes())
                for number, method in enumerate(arrays["methods"].tolist())
            }
            if is_same_clip(next(iter(results.values())), video):
                frames = arrays["frames"].tolist()
                return TrackedMethods(results, {frame: arrays[f"heat{frame}"] for frame in frames})
        return None

    def save(self, tracked: TrackedMethods) -> None:
        """It is no fault if that fails, as on a worker that cannot see the folder."""
        arrays = {"methods": np.array([*tracked.results]), "frames": np.array([*tracked.heat_maps])}
        for number, result in enumerate(tracked.results.values()):
            arrays[f"result{number}"] = np.frombuffer(result.to_bytes(), np.uint8)
        arrays |= {f"heat{frame}": heat for frame, heat in tracked.heat_maps.items()}
        with suppress(EmasamError), replacing(self.file) as partial:
            np.savez(partial, **arrays)  # type: ignore[arg-type]
