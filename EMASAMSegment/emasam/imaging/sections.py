"""A sweep's frames as planes in space, and its outlines as sections on them."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from emasam.core.geometry import Matrix
from emasam.core.masks import Mask
from emasam.imaging.measurements import Points, outline_points

_MARGIN = 8  # cells around a section, within which the distance to it is exact
_COMPASS = np.array([(math.cos(turn), math.sin(turn)) for turn in np.arange(32) * math.pi / 16])
_BATCH = 1024  # points at a time, so that their distances to all planes stay in the processor's cache

Indices = NDArray[np.intp]


class Section:
    """One frame's outline, where its pose puts it. Lengths are in millimetres."""

    def __init__(self, frame: int, mask: Mask, pose: Matrix) -> None:
        self.frame, self.mask, self.pose = frame, mask, pose
        self.area = mask.area * float(np.linalg.norm(np.cross(pose[:3, 0], pose[:3, 1])))

    @property
    def corners(self) -> Points:
        x0, y0, x1, y1 = self.mask.box
        return self._in_space(np.array([(x0, y0), (x1, y0), (x0, y1), (x1, y1)]) - 0.5)

    @cached_property
    def rim(self) -> Points:
        """The outline's outermost points."""
        points = outline_points(self.mask)
        return self._in_space(points[(_COMPASS @ points.T).argmax(axis=1)])

    def insideness(self, points: Points, pitch: float) -> NDArray[np.float64]:
        """For each point's foot on this plane: above 0 inside the outline, and below 0 outside.

        For a disc of radius R it is R² − r². So between two sections the area changes evenly, as it nearly
        does in a rounded body. Plain distance would draw a cone between them, which has too little volume.
        """
        sides = np.linalg.norm(self.pose[:3, 1::-1], axis=0)
        shape = np.array(self.mask.pixels.shape)
        cells = np.ceil(shape * sides / pitch).astype(int)
        rows, columns = (
            ((np.arange(n) + 0.5) * m / n).astype(int) for n, m in zip(cells, shape, strict=True)
        )
        cell = shape * sides / cells
        inside = np.pad(self.mask.pixels[np.ix_(rows, columns)], _MARGIN)
        depth = ndimage.distance_transform_edt(inside, cell) - ndimage.distance_transform_edt(~inside, cell)
        depth -= np.sign(depth) * cell.min() / 2

        pixels = (points - self.pose[:3, 3]) @ np.linalg.pinv(self.pose[:3, 1::-1]).T
        places = (pixels - (self.mask.y, self.mask.x) + 0.5) * (cells / shape) - 0.5 + _MARGIN
        within = np.clip(places, 0, np.array(depth.shape) - 1)
        found = ndimage.map_coordinates(depth, within.T, order=1) - np.hypot(*((places - within) * cell).T)
        radius = max(depth.max(), pitch)
        return found * (2 * radius - found)

    def _in_space(self, pixels: Points) -> Points:
        return pixels @ self.pose[:3, :2].T + self.pose[:3, 3]


class Planes:
    """The planes of some frames, given by their poses."""

    def __init__(self, poses: Sequence[Matrix]) -> None:
        stack = np.reshape(poses, (-1, 4, 4))
        normals = np.cross(stack[:, :3, 0], stack[:, :3, 1])
        self.normals = normals / np.linalg.norm(normals, axis=1, keepdims=True)
        self._offsets = (self.normals * stack[:, :3, 3]).sum(axis=1)

    def heights(self, points: Points) -> NDArray[np.float64]:
        """The signed distance of each point (a row) from each plane (a column)."""
        return points @ self.normals.T - self._offsets

    def nearest(self, points: Points, toward: Points | None = None) -> tuple[Indices, Points, Points]:
        """For each point the nearest plane, the distance to it, and the unit vector that leads away from it.

        With `toward`, only planes count that lie on that side of the point. Where none does, the distance is
        infinite.
        """
        indices, distances = np.zeros(len(points), np.intp), np.full(len(points), math.inf)
        if not len(self.normals) or not len(points):
            return indices, distances, np.zeros_like(points)
        centre = points[0]  # single precision is twice as fast, and exact enough near here
        normals = self.normals.T.astype(np.float32)
        at_centre = self.heights(centre).astype(np.float32)
        signs = np.ones(len(points))
        for start in range(0, len(points), _BATCH):
            batch = slice(start, start + _BATCH)
            heights = (points[batch] - centre).astype(np.float32) @ normals
            heights += at_centre
            apart = np.abs(heights)
            if toward is not None:
                facing = toward[batch].astype(np.float32) @ normals
                facing *= heights
                np.putmask(apart, facing >= 0, np.inf)
            indices[batch] = best = apart.argmin(axis=1)
            rows = np.arange(len(best))
            distances[batch], signs[batch] = apart[rows, best], np.copysign(1, heights[rows, best])
        return indices, distances, self.normals[indices] * signs[:, None]
