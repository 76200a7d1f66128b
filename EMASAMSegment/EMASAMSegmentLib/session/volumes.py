"""A lesion's three diameters and volume: from its sweep, or paired with another plane."""

import json
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

from emasam.core.errors import EmasamError
from emasam.core.masks import Mask
from emasam.imaging.measurements import without_specks
from emasam.imaging.sizes import LesionSize, TrackedLesion, lesion_size
from emasam.imaging.solid import Solid
from emasam.store.result import Result
from EMASAMSegmentLib.scene import surfaces
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session import measuring
from EMASAMSegmentLib.session.tracking import Tracking
from EMASAMSegmentLib.session.workspace import Workspace

_OTHER_PLANE = "EMASAMSegment.OtherPlane"
_OUT_OF_DATE = " (out of date)"
_MADE_FROM = "EMASAMSegment.MadeFrom"


def otherClips(tracking: Tracking) -> list[Any]:
    """The nodes of the clips that this one can be paired with."""
    return [node for node, read in Workspace.resultsInScene() if node is not tracking.clip.node]


def otherPlane(clipNode: Any) -> Any:
    """The node of the clip that it is paired with, or None."""
    return clipNode.GetNodeReference(_OTHER_PLANE)


def pair(tracking: Tracking, second: Any | tuple[range, range] | None) -> None:
    """`second` is the node of the other plane's clip, or two ranges of this clip's frames, or None."""
    own, other = tracking.clip.node, None if isinstance(second, tuple) else second
    if other is not None and other not in otherClips(tracking):
        raise EmasamError(_("The second plane must be another clip that has been tracked."))
    planes = second if isinstance(second, tuple) else ()
    measuring.setChoices(tracking, replace(measuring.choices(tracking), planes=planes))
    for node in filter(None, (otherPlane(own), other and otherPlane(other), own)):
        node.SetNodeReferenceID(_OTHER_PLANE, None)
    if other:
        own.SetNodeReferenceID(_OTHER_PLANE, other.GetID())
        other.SetNodeReferenceID(_OTHER_PLANE, own.GetID())
    tracking.changed.emit()


def counterpart(name: str, isAlone: bool, other: Result) -> int | None:
    """The label of the lesion `name` in the `other` plane. Names need not match if each clip has only one."""
    lesions = other.job.lesions
    named = (label for label, lesion in lesions.items() if lesion.name.casefold() == name.casefold())
    return min(lesions) if isAlone and len(lesions) == 1 else next(named, None)


def measure(tracking: Tracking) -> LesionSize:
    """Of the selected lesion."""
    lesion, node = TrackedLesion.of(tracking.result, tracking.marks.label), otherPlane(tracking.clip.node)
    read = dict(Workspace.resultsInScene()).get(node)
    if read is None or lesion.choices.planes:
        return lesion_size(lesion)
    other = read()
    if label := counterpart(lesion.name, len(tracking.job.lesions) == 1, other):
        return lesion_size(lesion, TrackedLesion.of(other, label))
    why = _("{clip} has no lesion called {name}. Give it the same name in both clips.")
    return LesionSize(lesion.name, (), why_no_volume=why.format(clip=node.GetName(), name=lesion.name))


def describe(size: LesionSize) -> str:
    return "\n".join([*(f"{name}: {value}" for name, value in size.lines()), *size.notes])


def showSurface(tracking: Tracking) -> Any:
    """Returns the segmentation's node."""
    lesion, label, solid = tracking.marks.lesion, tracking.marks.label, _solid(tracking)
    name = f"{tracking.clip.name} {lesion.name} 3D"
    if stack := tracking.clip.stack:
        node = surfaces.onVolume(name, lesion, _slices(tracking, solid), *stack)
    else:
        node = surfaces.fromSolid(name, lesion, solid)
    surfaces.replace(tracking.store.node, label, node)
    node.SetName(name)
    node.SetAttribute(_MADE_FROM, _digest(tracking, label))
    surfaces.show(node)
    return node


def markSurfaces(tracking: Tracking) -> None:
    """Say in the name of each segmentation that `showSurface` has made whether it is out of date."""
    for label in tracking.job.lesions:
        if node := surfaces.find(tracking.store.node, label):
            isOutOfDate = node.GetAttribute(_MADE_FROM) != _digest(tracking, label)
            node.SetName(node.GetName().removesuffix(_OUT_OF_DATE) + _OUT_OF_DATE * isOutOfDate)


def saveSolid(tracking: Tracking, path: Path) -> None:
    """As a label volume or as a mesh, by the ending of `path`."""
    from emasam.exporting.solid_files import write_label_volume, write_mesh

    if not (write := {".nrrd": write_label_volume, ".stl": write_mesh}.get(path.suffix.lower())):
        raise EmasamError(_("The name must end in .nrrd for a label volume, or in .stl for a mesh."))
    write(_solid(tracking), path)


def _solid(tracking: Tracking) -> Solid:
    size = measure(tracking)
    if size.solid is None:
        raise EmasamError(size.why_no_volume or _("Two planes give a volume, but no shape."))
    return size.solid


def _slices(tracking: Tracking, solid: Solid) -> list[Mask]:
    """The outlines as they are, and the solid's sections where the lesion is hidden between them."""
    info, masks = tracking.job.video, tracking.masks(tracking.marks.label)
    slices = [without_specks(mask) if (mask := masks.get(frame)) else Mask() for frame in range(info.frames)]
    shown = [frame for frame, mask in enumerate(slices) if mask]
    for frame in range(shown[0], shown[-1]):
        if not slices[frame] and (pose := info.pose(frame)) is not None:
            slices[frame] = solid.section(pose, info.width, info.height)
    return slices


def _digest(tracking: Tracking, label: int) -> str:
    masks = (b"%d" % frame + mask.to_bytes() for frame, mask in tracking.masks(label).items())
    return str(zlib.crc32(json.dumps(tracking.job.video.to_json()).encode() + b"".join(masks)))
