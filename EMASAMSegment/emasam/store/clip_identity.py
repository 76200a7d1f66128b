"""Whether a result belongs to a clip. No file name is stored for that, because it may be a patient's."""

import hashlib
import zlib
from collections.abc import Iterable

import numpy as np

from emasam.core.errors import EmasamError
from emasam.core.files import reading
from emasam.core.geometry import VideoInfo
from emasam.core.video import Frame, Video
from emasam.store.records import Record
from emasam.store.result import Result


def check_clip(result: Result, video: Video) -> None:
    """Raise unless `result` was made from `video`."""
    if difference := _difference(result, video):
        name = result.path.parent if result.path else "The result"
        raise EmasamError(f"{name} was made from another clip: {difference}.")


def is_same_clip(result: Result, video: Video) -> bool:
    """Whether each frame of `video` that `result` has seen is as it was."""
    return _difference(result, video) is None


def are_of_one_clip(one: Result, other: Result) -> bool:
    """By size, and by the pixels of the frames that both have seen."""
    ours, theirs = one.job.video, other.job.video
    if (ours.shape, ours.source_frame(0)) != (theirs.shape, theirs.source_frame(0)):
        return False
    if (files := one.records[Record.FILE_DIGEST]) and files == other.records[Record.FILE_DIGEST]:
        return True
    fingerprints = {result.records[Record.FINGERPRINT] for result in (one, other)} - {None}
    seen = other.frame_checksums()
    return len(fingerprints) < 2 and all(seen.get(n, own) == own for n, own in one.frame_checksums().items())


def has_same_files(result: Result, video: Video) -> bool:
    """Whether `video` is read from the very bytes that `result` was made from."""
    files = result.records[Record.FILE_DIGEST]
    return bool(files) and files == _file_digest(video)


def remember_clip(result: Result, video: Video, frames: Iterable[int] | None = None) -> None:
    """Let `result` know `video` again: by its files, and by the pixels of `frames` or of all tracked ones."""
    result.records[Record.FINGERPRINT] = fingerprint(video)
    result.records[Record.FILE_DIGEST] = _file_digest(video)
    remember_frames(result, video, frames)


def remember_frames(result: Result, video: Video, frames: Iterable[int] | None = None) -> None:
    """The part of `remember_clip` that must be repeated as more of `video` is tracked."""
    unseen = set(result.tracked_frames() if frames is None else frames) - result.frame_checksums().keys()
    result.add_frame_checksums((frame, frame_checksum(video.read(frame))) for frame in sorted(unseen))


def fingerprint(video: Video) -> str:
    """A digest of the first, middle and last frames of `video`."""
    digest = hashlib.sha256()
    for frame in sorted({0, len(video) // 2, len(video) - 1}):
        digest.update(video.read(frame).tobytes())
    return digest.hexdigest()


def frame_checksum(image: Frame) -> int:
    return zlib.crc32(np.ascontiguousarray(image).data)


def _difference(result: Result, video: Video) -> str | None:
    if (made := _size(result.job.video)) != _size(video.info):
        return f"that had {made}, and this has {_size(video.info)}"
    # The same bytes are the same clip, which saves decoding it, however this machine would decode them.
    if has_same_files(result, video):
        return None
    if result.records[Record.FINGERPRINT] not in (None, fingerprint(video)):
        return "its pictures differ"
    for frame, checksum in result.frame_checksums().items():
        if frame >= len(video) or frame_checksum(video.read(frame)) != checksum:
            return f"frame {frame} differs"
    return None


def _file_digest(video: Video) -> str | None:
    digest = hashlib.sha256()
    for path in video.files:
        with reading(path), path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest() if video.files else None


def _size(info: VideoInfo) -> str:
    return f"{info.frames} frames of {info.width}×{info.height}"
