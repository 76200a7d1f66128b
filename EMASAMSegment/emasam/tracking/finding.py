"""Proposals for where a lesion may be, without a prompt."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import ndimage

from emasam.core.errors import EmasamError
from emasam.core.listener import LOG, Listener
from emasam.core.masks import Mask
from emasam.core.prompts import Lesion, Prompt, default_color
from emasam.core.settings import Method, Picture, Settings
from emasam.imaging.picture_kind import clip_kind
from emasam.imaging.scan_area import find_scan_area
from emasam.io.readers.opening import GivenVideo, as_video

if TYPE_CHECKING:
    from emasam.model.network import Model
    from emasam.tracking.input_frame import InputFrame

MOST_PROPOSALS = 3
_FRAMES = 16  # spread over the clip
_LEAST_PRESENCE = 0.5
_SAME_LESION = 0.25  # the share of the smaller outline that two have in common
_DEFAULTS = Settings()


class _Sighting(NamedTuple):
    score: float
    frame: int
    mask: Mask


def find(
    video: GivenVideo,
    settings: Settings = _DEFAULTS,
    *,
    frames: range | None = None,
    model: "Model | None" = None,
    listener: Listener = LOG,
) -> list[Lesion]:
    """Up to three lesions that an ultrasound clip may show, the likeliest first. There may be none.

    Each has one prompt: its outline on the frame that shows it most clearly. This suggests where to look,
    and is no screening tool.

    Args:
        video: The clip: its file or folder, a Video, or an array of frames.
        settings: The model must be `ultrasound`, which is the default, or weights tuned from it.
        frames: The frames to look on, if not all.
        model: Saves loading the model again for each clip.
        listener: Hears of downloads and progress.
    """
    from emasam.imaging.false_colour import without_rainbow
    from emasam.model.loading import load_model
    from emasam.tracking.input_frame import InputFrame
    from emasam.tracking.refining import refine_prompt
    from emasam.tracking.view import View

    with ExitStack() as stack:
        clip = stack.enter_context(as_video(video, listener))
        picture = clip_kind(clip) if settings.picture is Picture.AUTO else settings.picture
        model = load_model(replace(settings, method=Method.GUARDED, picture=picture), listener, model)
        if model.additions.search_token is None:
            raise EmasamError(
                "Finding lesions needs an ultrasound clip, and the ultrasound model or one tuned from it."
            )
        view = View.of(clip.info, model.size, find_scan_area(clip))
        numbers = sampled_frames(frames or range(len(clip)))
        stack.enter_context(model.running())
        sightings, seen, lesions = list[_Sighting](), dict[int, InputFrame](), list[Lesion]()
        for done, number in enumerate(numbers, start=1):
            seen[number] = InputFrame(number, without_rainbow(clip.read(number)), view, model.encode)
            sightings += _sightings(model, seen[number])
            listener.progress(done, len(numbers))
        for label, (_, number, mask) in enumerate(_distinct(sightings)[:MOST_PROPOSALS], start=1):
            refined = refine_prompt(model, seen[number], Prompt(number, box=mask.box), None).mask
            lesions.append(
                Lesion(
                    (Prompt(number, mask=refined or mask, proposed=True),),
                    f"Proposal {label}",
                    default_color(label),
                )
            )
        return lesions


def sampled_frames(frames: range) -> list[int]:
    """Those of `frames` that `find` looks at."""
    return sorted({frames[int((step + 0.5) * len(frames) / _FRAMES)] for step in range(_FRAMES)})


def _sightings(model: "Model", frame: "InputFrame") -> Iterator[_Sighting]:
    logits, quality, _, presence = (part.cpu() for part in model.search(frame.features).blended())
    if presence.sigmoid() < _LEAST_PRESENCE:
        return
    parts, count = ndimage.label(logits.numpy() > 0)
    strengths = np.bincount(parts.ravel(), logits.numpy().ravel().clip(0))
    for part in (part for part in range(1, count + 1) if strengths[part] > 0.2 * strengths.max()):
        alone = logits.where(logits.new_tensor((parts == part) | (parts == 0)).bool(), -logits)
        if mask := frame.view.mask(alone):
            score = float(presence.sigmoid() * quality) * (strengths[part] / strengths.max())
            yield _Sighting(score, frame.number, mask)


def _distinct(sightings: list[_Sighting]) -> list[_Sighting]:
    """The clearest sighting of each place. A place counts for more the more frames show something there."""
    places: list[list[_Sighting]] = []
    for sighting in sorted(sightings, key=lambda each: -each.score):
        if place := next((place for place in places if _overlap(place[0].mask, sighting.mask)), None):
            place.append(sighting)
        else:
            places.append([sighting])
    return [place[0] for place in sorted(places, key=lambda place: -sum(each.score for each in place))]


def _overlap(first: Mask, second: Mask) -> bool:
    return bool(first.within(second.box)[second.pixels].sum() > _SAME_LESION * min(first.area, second.area))
