"""The frames for which a pixel size holds that a person has typed."""

import numpy as np

from emasam.core.geometry import VideoInfo
from emasam.core.listener import Listener
from emasam.core.video import Video

_LONG_CLIP = 1000


def with_given_spacing(
    video: Video, prompted_frame: int, listener: Listener, known: VideoInfo | None = None
) -> VideoInfo:
    """The geometry of `video`, with each size that was given for it holding only while the depth stays.

    Args:
        video: The clip. If no size was given for it, its own geometry is returned.
        prompted_frame: The frame that a size is for if it names none.
        listener: Hears of frames that a change of depth leaves without a size.
        known: The sizes that the other frames keep. By default they are the file's.
    """
    if (given := video.given_spacing) is None:
        return video.info
    info = before = video.info.with_sizes_of(known if known and known.is_calibrated else given.stated)
    for named, size in given.sizes.items():
        frame = prompted_frame if named is None else named
        present, wanted = info.spacing(frame), info.calibrated(size, range(frame, frame + 1)).spacing(frame)
        if not (present and wanted and np.allclose(present, wanted)):
            info = info.calibrated(size, _same_depth(video, given.stated, frame, listener))
    unknown = [scale.start for scale in info.scales if not scale.regions]
    if unknown and info != before:
        listener.notice(
            f"The depth or zoom changes in this clip, so there is no pixel size from frame {unknown[0]}. "
            f"To measure there, give it to emasam track as --spacing {unknown[0]}:MM."
        )
    return info


def _same_depth(video: Video, stated: VideoInfo, frame: int, listener: Listener) -> range:
    # The file, or a motor's even steps, may rule out a change.
    if stated.spacing_mm or video.info.slice_spacing_mm:
        return range(len(video))
    if stated.scales:
        starts = [scale.start for scale in stated.scales]
        return range(max(n for n in starts if n <= frame), min(n for n in (*starts, len(video)) if n > frame))
    from emasam.imaging.zoom import steady_frames  # needs OpenCV, which a fresh Slicer lacks

    if len(video) > _LONG_CLIP:
        listener.notice("Looking through the clip for changes of depth, at which the pixel size would end.")
    return steady_frames(video, frame)
