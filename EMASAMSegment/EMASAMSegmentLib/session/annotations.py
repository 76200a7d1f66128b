"""What is drawn over the frame on show, besides its segments."""

import numpy as np
from scipy.ndimage import distance_transform_edt

from emasam.core.masks import Mask
from emasam.core.outlines import Outline, State
from emasam.core.prompts import Box, Lesions, Prompt
from EMASAMSegmentLib.scene.drawings import Caption, Dot, Heat, Line, Shape, contours
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session import strokes
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic

BOX, INCLUDE, EXCLUDE = "#ffe14d", "#2ee66b", "#ff5050"
_UNCERTAIN, _EXPECTED, _REFERENCE = "#f0a818", "#e6a8ff", "#ffffff"


def subject(logic: EMASAMSegmentLogic) -> object:
    """Changes whenever `shapes` would, and is far cheaper."""
    if live := logic.live:
        return live.onShow, list(live.session.outlines().values())
    assert logic.workspace
    frame = logic.clip.frame
    outlines = [logic.result.outline(frame, label) for label in logic.marks.lesions]
    prompts = logic.prompting.onShow, logic.review.proposals.current, logic.review.preview.standIn
    return frame, prompts, outlines, id(logic.workspace.reference), id(logic.review.heat.image)


def shapes(logic: EMASAMSegmentLogic) -> list[Shape]:
    """From the lowest to the topmost."""
    made: list[Shape] = []
    if live := logic.live:
        outlines = list(live.session.outlines().values())
    else:
        assert logic.workspace
        frame = logic.clip.frame
        outlines = list(filter(None, (logic.result.outline(frame, label) for label in logic.marks.lesions)))
        if (heat := logic.review.heat.image) is not None:
            made.append(Heat(heat))
        made += previewShapes(logic.review.preview.standIn, logic.marks.lesion.color)
        if reference := logic.workspace.reference:
            made += [Line(path, _REFERENCE, 1.5) for path in contours(reference.get(frame, Mask()))]
        if (proposal := logic.review.proposals.current) and proposal.frame == frame and proposal.mask:
            made += [Line(path, BOX, 2, (7, 6)) for path in contours(proposal.mask)]
            made.append(_caption(proposal.mask, _("Proposal"), BOX))
    for outline in outlines:
        made += _doubtShapes(outline, (logic.live or logic.marks).lesions)
    return made + promptShapes(logic.prompting.onShow)


def promptShapes(prompt: Prompt | None) -> list[Shape]:
    if prompt is None:
        return []
    return [
        *(boxShapes(prompt.box) if prompt.box else ()),
        *([Line((*prompt.lasso, prompt.lasso[0]), BOX, 1)] if prompt.lasso else ()),
        *(Dot(point, INCLUDE, "+") for point in prompt.include),
        *(Dot(point, EXCLUDE, "-") for point in prompt.exclude),
    ]


def previewShapes(mask: Mask, color: str) -> list[Shape]:
    return [Line(path, color, 1.5) for path in contours(mask)]


def boxShapes(box: Box) -> list[Shape]:
    corners = strokes.corners(box)
    return [Line([*corners, corners[0]], BOX, 1), *(Dot(corner, BOX) for corner in corners)]


def _doubtShapes(outline: Outline, lesions: Lesions) -> list[Shape]:
    """Dashes over an uncertain outline, and dots where a hidden lesion is expected, each with its word."""
    name = f"{lesions[outline.label].name}: " if len(lesions) > 1 else ""
    if outline.state is State.UNCERTAIN and outline.mask:
        lines = [Line(path, _UNCERTAIN, 3, (7, 6)) for path in contours(outline.mask)]
        return [*lines, _caption(outline.mask, name + _("Uncertain"), _UNCERTAIN)]
    if outline.expected:
        margin = _grown(outline.expected, outline.expected_margin)
        return [
            *(Line(path, _EXPECTED, 1.5, (3, 8)) for path in contours(margin)),
            *(Line(path, _EXPECTED, 3, (4, 4)) for path in contours(outline.expected)),
            _caption(margin, name + _("Expected here, not seen"), _EXPECTED),
        ]
    return []


def _caption(mask: Mask, text: str, color: str) -> Caption:
    """Below it, since a caliper's length is written above."""
    left, _top, right, bottom = mask.box
    return Caption(((left + right - 1) / 2, bottom), text, color)


def _grown(mask: Mask, margin: float) -> Mask:
    room = int(margin) + 1
    distances = distance_transform_edt(~np.pad(mask.pixels, room))
    return Mask.from_array(distances <= margin, mask.x - room, mask.y - room)
