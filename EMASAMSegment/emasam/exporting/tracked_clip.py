"""A result together with the clip that it was made from."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from emasam.core.errors import EmasamError
from emasam.core.video import Video
from emasam.store.clip_identity import check_clip
from emasam.store.result import Result


@dataclass(frozen=True)
class TrackedClip:
    """Nothing is opened until it is asked for, so that a cohort of any size fits in memory."""

    name: str
    """Safe as a relative path."""
    result: Result | Path
    video: Video | Callable[[], AbstractContextManager[Video]] | None = None
    """An open clip, which must be the result's, or how to open one, which is then checked."""
    patient: str = ""
    listed_as: str = ""
    """Its name in its cohort, if it is of one."""

    @property
    def title(self) -> str:
        """What tables and messages call it."""
        return self.listed_as or self.name

    @property
    def is_open(self) -> bool:
        """Whether its result or clip is the caller's own object, which must stay on the caller's thread."""
        return isinstance(self.result, Result) or isinstance(self.video, Video)

    def open_result(self) -> AbstractContextManager[Result]:
        return nullcontext(self.result) if isinstance(self.result, Result) else Result.load(self.result)

    @contextmanager
    def open_video(self, result: Result) -> Iterator[Video]:
        """The clip of `result`, as `open_result` gave it."""
        if self.video is None:
            raise EmasamError(f"{self.title} needs its clip for this. Give it with --video.")
        if isinstance(self.video, Video):
            yield self.video
            return
        with self.video() as video:
            check_clip(result, video)
            yield video
