"""Where a frame's pixels lie: between the engine's columns and rows, and a volume's IJK and RAS."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike, NDArray
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from emasam.core.masks import Mask
from emasam.core.prompts import Point

Matrix = NDArray[np.floating[Any]]
Axes = tuple[int, int, int]
"""Which of i, j and k runs along the columns, along the rows, and through the plane."""

UPRIGHT: Axes = (0, 1, 2)


def ijkToRas(volume: Any) -> Matrix:
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def voxels(image: Any) -> NDArray[Any]:
    """A view of a vtkImageData, indexed by k, j, i and, if it has several, the component."""
    values = vtk_to_numpy(image.GetPointData().GetScalars())
    return values.reshape(*image.GetDimensions()[::-1], *values.shape[1:])


def fill(image: Any, values: NDArray[Any], corner: ArrayLike = (0, 0, 0)) -> Any:
    """Give `image` a copy of `values`, the inverse of `voxels`."""
    low = np.asarray(corner)
    image.SetExtent(*np.column_stack((low, low + values.shape[2::-1] - 1)).ravel().tolist())
    image.GetPointData().SetScalars(numpy_to_vtk(values.reshape(-1, *values.shape[3:]), deep=True))
    return image


def planeAxes(volume: Any, through: int | None = None) -> Axes:
    """How to read `volume` as the upright picture, looking along its thinnest axis or along `through`."""
    if through is None:
        through = min((2, 1, 0), key=volume.GetImageData().GetDimensions().__getitem__)
    first, second = (axis for axis in range(3) if axis != through)
    matrix = ijkToRas(volume)
    # GE movies are stored transposed: their first axis runs down the screen, and their second across it.
    isTransposed = np.allclose(matrix[[0, 2], first], 0) and np.allclose(matrix[[1, 2], second], 0)
    return (second, first, through) if isTransposed else (first, second, through)


def planes(values: NDArray[Any], axes: Axes) -> NDArray[Any]:
    """`voxels` reordered to plane, row, column."""
    return np.moveaxis(values, [2 - axis for axis in axes], (2, 1, 0))


@dataclass(frozen=True, eq=False)
class Grid:
    """One frame's pixels. RAS is that of the volume itself, before any transform above it."""

    ijkToRas: Matrix
    dimensions: tuple[int, int, int]
    axes: Axes = UPRIGHT

    @classmethod
    def of(cls, volume: Any, axes: Axes = UPRIGHT) -> Self:
        return cls(ijkToRas(volume), volume.GetImageData().GetDimensions(), axes)

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.dimensions[self.axes[0]], self.dimensions[self.axes[1]]

    @property
    def pixelToRas(self) -> Matrix:
        return self.ijkToRas[:, [*self.axes, 3]]

    @property
    def spacing(self) -> tuple[float, float]:
        """A pixel's width and height."""
        width, height = np.linalg.norm(self.pixelToRas[:3, :2], axis=0).tolist()
        return width, height

    def toRas(self, point: Point) -> tuple[float, ...]:
        return tuple((self.pixelToRas @ [*point, 0, 1])[:3].tolist())

    def toPixel(self, ras: ArrayLike) -> Point:
        x, y = np.linalg.solve(self.pixelToRas, np.append(ras, 1))[:2]
        # Rounded, so that a mark read back from the scene equals the one that was put there.
        return round(float(x), 2), round(float(y), 2)

    def toVoxels(self, picture: NDArray[Any]) -> NDArray[Any]:
        return np.moveaxis(picture[None], (2, 1, 0), [2 - axis for axis in self.axes])

    def geometry(self) -> str:
        """As segmentations record the image that they belong to."""
        matrix = slicer.util.vtkMatrixFromArray(self.ijkToRas)
        return slicer.vtkSegmentationConverter.SerializeImageGeometry(matrix, self._extent)

    def placedAs(self, geometry: str) -> Self:
        """These pixels where `geometry` puts them, if it is that of an image of this size."""
        if geometry == self.geometry():  # the text is rounded
            return self
        matrix, extent = vtk.vtkMatrix4x4(), [0] * 6
        isRead = geometry and slicer.vtkSegmentationConverter.DeserializeImageGeometry(
            geometry, matrix, extent
        )
        if isRead and extent == self._extent:
            return replace(self, ijkToRas=slicer.util.arrayFromVTKMatrix(matrix))
        return self

    def labelmap(self, mask: Mask) -> Any:
        """`mask` as a vtkOrientedImageData that covers no more than it must."""
        # One blank pixel keeps an empty segment's geometry through saving, so that it can be painted on.
        pixels = mask.pixels.astype(np.uint8) if mask else np.zeros((1, 1), np.uint8)
        corner = np.zeros(3, int)
        corner[list(self.axes[:2])] = mask.x, mask.y
        image = fill(slicer.vtkOrientedImageData(), self.toVoxels(pixels), corner)
        image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(self.ijkToRas))
        return image

    def section(self, inside: NDArray[np.bool_], insideToRas: Matrix) -> Mask:
        """The pixels that fall on true voxels of `inside`, an image of any geometry, indexed by k, j, i."""
        toPixel = np.linalg.solve(self.pixelToRas, insideToRas)
        offset = toPixel[:3, 3].round().astype(int)
        if np.allclose(toPixel[:3], np.column_stack((np.eye(3)[list(self.axes)], offset)), atol=1e-4):
            stack, (x, y, z) = planes(inside, self.axes), offset.tolist()
            mask = Mask.from_array(stack[-z], x, y) if 0 <= -z < len(stack) else Mask()
            return self._clipped(mask)
        return self._resampled(inside.T, toPixel)

    @property
    def _extent(self) -> list[int]:
        return [bound for size in self.dimensions for bound in (0, size - 1)]

    def _clipped(self, mask: Mask) -> Mask:
        x0, y0, x1, y1 = mask.box
        isInside = min(x0, y0) >= 0 and x1 <= self.size[0] and y1 <= self.size[1]
        return mask if isInside else Mask.from_array(mask.within((0, 0, *self.size)))

    def _resampled(self, inside: NDArray[np.bool_], toPixel: Matrix) -> Mask:
        from scipy.ndimage import affine_transform

        corners = np.array([[*corner, 1] for corner in product(*((-1, size) for size in inside.shape))])
        reach = (corners @ toPixel.T)[:, :2]
        low = np.clip(np.floor(reach.min(axis=0)), 0, self.size).astype(int)
        high = np.clip(np.ceil(reach.max(axis=0)), 0, self.size).astype(int)
        fromPixel = np.linalg.inv(toPixel)
        fromPixel[:, 3] = fromPixel @ [*low, 0, 1]
        shape = (*(high - low), 1)
        found = affine_transform(inside, fromPixel, output_shape=shape, order=0, mode="grid-constant")
        return Mask.from_array(found[..., 0].T, *low.tolist())
