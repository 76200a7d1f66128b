"""A lesion in three dimensions."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from emasam.core.geometry import Matrix
from emasam.core.masks import Mask
from emasam.imaging.measurements import Points, diameter_ends, longest_diameter

_DIRECTIONS = 1000


@dataclass(frozen=True, eq=False)
class Solid:
    voxels: NDArray[np.bool_]
    """Indexed by k, j, i. They are cubes, and those on the border are empty."""
    ijk_to_space: Matrix
    """To millimetres in the space of the clip's poses."""

    @property
    def volume_ml(self) -> float:
        return float(np.count_nonzero(self.voxels) * abs(np.linalg.det(self.ijk_to_space)) / 1000)

    @cached_property
    def axes_mm(self) -> tuple[float, float, float]:
        """The longest diameter, the largest extent at a right angle to it, and the extent across both."""
        points, voxel = self._surface_points(), float(np.linalg.norm(self.ijk_to_space[:3, 0]))
        outermost = np.unique([(points @ some.T).argmax(axis=0) for some in np.split(_directions(), 20)])
        first = longest_diameter(points[outermost], voxel / 4)
        crosswise = np.linalg.svd(np.diff(first, axis=0))[2][1:]
        second, third = diameter_ends(points @ crosswise.T, voxel / 4)
        return math.dist(*first), math.dist(*second), math.dist(*third)

    def section(self, pose: Matrix, width: int, height: int) -> Mask:
        """The part of a frame of `width` by `height` at `pose` that lies inside."""
        to_kji = (np.linalg.inv(self.ijk_to_space) @ pose)[2::-1]
        rows, columns = np.indices((height, width)).reshape(2, -1)
        places = to_kji[:, :2] @ (columns, rows) + to_kji[:, 3:]
        levels = ndimage.map_coordinates(self._levels, places, order=1, cval=-1)
        return Mask.from_array(levels.reshape(height, width) > 0)

    def mesh(self) -> tuple[Points, NDArray[np.int32]]:
        """A closed surface: its vertices in space, and its triangles, anticlockwise as seen from outside."""
        from skimage.measure import marching_cubes

        vertices, triangles, *_ = marching_cubes(self._levels, 0)
        return self._in_space(vertices), triangles

    @cached_property
    def _levels(self) -> NDArray[np.float32]:
        """Above 0 inside. Smoothing takes the voxels' steps off the surface, but moves it past no voxel."""
        smooth = ndimage.gaussian_filter(self.voxels.astype(np.float32), 1.2) - 0.5
        return np.where(self.voxels, np.maximum(smooth, 0.01), np.minimum(smooth, -0.01))

    def _surface_points(self) -> Points:
        """The mesh's vertices, found without scikit-image, which a fresh Slicer lacks."""
        found = []
        for axis, step in enumerate(np.eye(3, dtype=int)):
            before = np.argwhere(np.diff(self.voxels, axis=axis))
            low, high = self._levels[tuple(before.T)], self._levels[tuple((before + step).T)]
            found.append(before + np.outer(low / (low - high), step))
        return self._in_space(np.concatenate(found))

    def _in_space(self, kji: Points) -> Points:
        return kji[:, ::-1] @ self.ijk_to_space[:3, :3].T + self.ijk_to_space[:3, 3]


def _directions() -> Points:
    """Spread evenly over the sphere, along a Fibonacci spiral."""
    turns = np.arange(_DIRECTIONS) * math.pi * (3 - math.sqrt(5))
    z = np.linspace(-1, 1, _DIRECTIONS)
    return np.column_stack([np.sqrt(1 - z * z) * np.cos(turns), np.sqrt(1 - z * z) * np.sin(turns), z])
