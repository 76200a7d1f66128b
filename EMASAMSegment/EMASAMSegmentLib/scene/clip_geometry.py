"""A clip's geometry as the scene has it, and what its source said that no node can hold."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
import slicer

from emasam.core.geometry import RAS_TO_LPS, Origin, Region, Spacing, VideoInfo, calibration
from EMASAMSegmentLib.scene import sequences
from EMASAMSegmentLib.scene.grid import Matrix

UNCALIBRATED = "EMASAMSegment.Uncalibrated"
"""An attribute of imported clips whose spacing only gives the shape of a pixel."""

_SOURCE = "EMASAMSegment.Source"
_NUMBERING = "EMASAMSegment.Numbering"
"""All that version 1.0.0 kept of the source."""
_ROUNDING = 1e-4  # saving a scene rounds its transforms
_LEAST_MOVE_MM = 0.01


@dataclass(frozen=True)
class SourceGeometry:
    """What a clip's file or volume said. It is an attribute of the clip's node, so saved scenes keep it."""

    info: VideoInfo
    shownSize: Spacing | None = None
    """The size that the scene gave a pixel then. While it still does, the source's sizes hold."""

    @classmethod
    def of(cls, node: Any) -> Self | None:
        if not (text := node.GetAttribute(_SOURCE)):
            return None
        record = json.loads(text)
        return cls(VideoInfo.from_json(record["info"]), tuple(record["shownSize"]))

    def attachTo(self, node: Any) -> None:
        node.SetAttribute(_SOURCE, json.dumps({"info": self.info.to_json(), "shownSize": self.shownSize}))


def withOldNumbering(info: VideoInfo, node: Any, startSeconds: float | None) -> VideoInfo:
    """`info` with its place in its file, for a clip that version 1.0.0 imported."""
    if not (text := node.GetAttribute(_NUMBERING)):
        return info
    start, stop, step, length, numbers = json.loads(text)
    if len(frames := range(start, stop, step)) != info.frames:
        return info
    origin = Origin(frames, length, startSeconds) if len(frames) < length else None
    return replace(info, origin=origin).with_counters(numbers)


def sizeOf(pixelToWorld: Matrix) -> Spacing:
    width, height = np.linalg.norm(pixelToWorld[:3, :2], axis=0).round(9).tolist()
    return width, height


def inScene(source: SourceGeometry, placements: Sequence[Matrix], areValid: Sequence[bool]) -> VideoInfo:
    """The source's geometry, but for what the `placements` of the frames' pixels in the world say anew."""
    info = source.info
    valid = np.array(placements)[np.array(areValid)]
    sizes = np.linalg.norm(np.array(placements)[:, :3, :2], axis=1).round(9).tolist()
    usual = sizeOf(valid[0] if len(valid) else placements[0])

    @cache
    def isAsShown(size: Spacing) -> bool:
        return source.shownSize is not None and np.allclose(size, source.shownSize, rtol=_ROUNDING, atol=0)

    def regions(frame: int) -> Sequence[Region]:
        size = (sizes[frame][0], sizes[frame][1]) if areValid[frame] else usual
        if isAsShown(size):
            return info.regions(frame)
        # Slicer gives an uncalibrated image a spacing of 1, which must not pass for millimetres.
        return [Region(size)] if calibration(*size) else []

    found = info.with_regions(map(regions, range(info.frames)))
    if not (found.is_calibrated and _leaveTheirPlane(valid, info)):
        return found
    poses = (
        RAS_TO_LPS @ each if isValid else None for each, isValid in zip(placements, areValid, strict=True)
    )
    return replace(found.with_poses(poses), slice_spacing_mm=None)


def transformsAbove(volume: Any, values: Sequence[str], browser: Any) -> tuple[list[Matrix], list[bool]]:
    """From the RAS of `volume` to the world at each of the index `values`, and whether the reading is valid.

    With no transform above the volume, one in `browser` that is called ImageTo… counts, as PLUS names it.
    """
    matrices: list[Matrix] = [np.eye(4)] * len(values)
    areValid = [True] * len(values)
    node = volume.GetParentTransformNode() or _imageTransformIn(browser)
    while node is not None:
        items, areRead = _readings(node, values)
        if not all(item.IsLinear() for item in items):  # a warp has no one scale
            return [np.eye(4)] * len(values), [True] * len(values)
        steps = map(slicer.util.arrayFromTransformMatrix, items)
        matrices = [step @ matrix for step, matrix in zip(steps, matrices, strict=True)]
        areValid = np.logical_and(areValid, areRead).tolist()
        node = node.GetParentTransformNode()
    return matrices, areValid


def _readings(node: Any, values: Sequence[str]) -> tuple[list[Any], list[bool]]:
    poses = sequences.sequenceBehind(node)
    if poses is None or not poses.GetNumberOfDataNodes():
        return [node] * len(values), [True] * len(values)
    items = [poses.GetDataNodeAtValue(value, False) or node for value in values]
    areExact = [poses.GetDataNodeAtValue(value) is not None for value in values]
    # Importers leave out the readings that the tracker lost. One with its own clock has hardly any exact.
    hasOwnClock = sum(areExact) <= min(len(values), poses.GetNumberOfDataNodes()) / 2
    return items, [
        (isExact or hasOwnClock) and _isOk(item) for item, isExact in zip(items, areExact, strict=True)
    ]


def _isOk(transform: Any) -> bool:
    statuses = (name for name in transform.GetAttributeNames() if name.endswith("Status"))
    return all(transform.GetAttribute(name).upper() == "OK" for name in statuses)


def _imageTransformIn(browser: Any) -> Any:
    found = [
        proxy
        for sequence in (sequences.nodesOfClass("vtkMRMLSequenceNode") if browser else ())
        if "ImageTo" in sequence.GetName() and browser.IsSynchronizedSequenceNode(sequence, True)
        if (proxy := browser.GetProxyNode(sequence)) and proxy.IsA("vtkMRMLTransformNode")
    ]
    return found[0] if len(found) == 1 else None


def _leaveTheirPlane(placements: Matrix, info: VideoInfo) -> bool:
    """A change of depth or zoom moves a frame too, but only within its plane."""
    if len(placements) < 2:
        return False
    corners = np.array([[0, info.width, 0], [0, 0, info.height], [0, 0, 0], [1, 1, 1]])
    normal = np.cross(placements[0, :3, 0], placements[0, :3, 1])
    heights = normal @ (placements @ corners)[:, :3]
    return bool(np.ptp(heights) > _LEAST_MOVE_MM * np.linalg.norm(normal))


def followed(own: VideoInfo, scene: VideoInfo, takesSizes: bool) -> VideoInfo:
    """A result's `own` geometry, brought up to date with the `scene`'s. What was set by hand stays.

    Its pixel sizes are replaced only with `takesSizes`, since they may be the ruler's.
    """
    if takesSizes:
        own = replace(own, spacing_mm=scene.spacing_mm, scales=scene.scales, pixel_aspect=scene.pixel_aspect)
    if scene.poses and not _haveSamePoses(own, scene) and (own.poses or not own.slice_spacing_mm):
        own = replace(own, poses=scene.poses, slice_spacing_mm=scene.slice_spacing_mm)
    # Results of version 1.0.0 lack these.
    return replace(
        own,
        fps=own.fps or scene.fps,
        times=own.times or scene.times,
        origin=own.origin or scene.origin,
        counters=own.counters or scene.counters,
    )


def _haveSamePoses(one: VideoInfo, other: VideoInfo) -> bool:
    if not (one.poses and other.poses):
        return False
    return np.allclose(one.poses.values, other.poses.values, rtol=_ROUNDING, atol=_ROUNDING, equal_nan=True)
