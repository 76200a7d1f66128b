"""Lines, dots and words over the picture in a slice view.

They are actors and not nodes, so nothing of them reaches the scene, the Data module or a saved file.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import vtk
from numpy.typing import ArrayLike, NDArray
from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray, vtk_to_numpy

from emasam.core.masks import Mask
from emasam.core.prompts import Point
from emasam.core.video import Frame
from EMASAMSegmentLib.scene.grid import Matrix, fill
from EMASAMSegmentLib.scene.segments import toRgb

Path = NDArray[np.floating[Any]]
"""Points, one in each row."""

_CASING = "#000000"  # keeps a light line legible on bright tissue


@dataclass(frozen=True, eq=False)
class Line:
    """Through points of the frame. Its width and dashes are in the screen's pixels."""

    points: ArrayLike
    color: str
    width: float = 2
    dashes: tuple[float, float] | None = None
    """The length of a dash, and of the gap after it."""


@dataclass(frozen=True)
class Dot:
    point: Point
    color: str
    sign: str = ""
    """Nothing, + or -."""


@dataclass(frozen=True)
class Caption:
    """Centred below a point of the frame."""

    point: Point
    text: str
    color: str


@dataclass(frozen=True, eq=False)
class Heat:
    """A value from 0 to 255 for each pixel of the frame."""

    values: Frame


Shape = Line | Dot | Caption | Heat


def contours(mask: Mask) -> list[Path]:
    """The closed lines around `mask`."""
    if not mask:
        return []
    padded = np.pad(mask.pixels, 1).astype(np.float32)
    squares = vtk.vtkFlyingEdges2D()
    squares.SetInputData(fill(vtk.vtkImageData(), padded[None], (mask.x - 1, mask.y - 1, 0)))
    squares.SetValue(0, 0.5)
    joined = vtk.vtkStripper()
    joined.SetInputConnection(squares.GetOutputPort())
    joined.SetMaximumLength(100_000)
    joined.JoinContiguousSegmentsOn()
    joined.Update()
    points, lines = vtk_to_numpy(joined.GetOutput().GetPoints().GetData()), joined.GetOutput().GetLines()
    order, starts = vtk_to_numpy(lines.GetConnectivityArray()), vtk_to_numpy(lines.GetOffsetsArray())
    return [points[indices, :2].astype(float) for indices in np.split(order, starts[1:-1])]


class ShapeLayer:
    """One layer of shapes in a renderer."""

    def __init__(self, renderer: Any) -> None:
        self._renderer = renderer
        self._actors: list[Any] = []

    @property
    def isEmpty(self) -> bool:
        return not self._actors

    def show(self, shapes: Iterable[Shape], toView: Matrix, scale: float = 1) -> None:
        """`toView` takes (column, row, 1) to the view's x and y. `scale` is the screen's pixel ratio."""
        self.clear()
        self._actors = [actor for shape in shapes for actor in _actors(shape, toView, scale)]
        for actor in self._actors:
            self._renderer.AddViewProp(actor)

    def clear(self) -> None:
        for actor in self._actors:
            self._renderer.RemoveViewProp(actor)
        self._actors = []


def _actors(shape: Shape, toView: Matrix, scale: float) -> Iterator[Any]:
    def inView(points: ArrayLike) -> Path:
        return np.asarray(points, float) @ toView[:2, :2].T + toView[:2, 2]

    match shape:
        case Line():
            path = inView(shape.points)
            paths = _dashed(path, *np.multiply(shape.dashes, scale)) if shape.dashes else [path]
            yield _lines(paths, _CASING, (shape.width + 1.5) * scale)
            yield _lines(paths, shape.color, shape.width * scale)
        case Dot():
            centre, radius = inView(shape.point), (6 if shape.sign else 3.5) * scale
            yield _disc(centre, radius + scale, _CASING)
            yield _disc(centre, radius, shape.color)
            arms = {"": [], "-": [(1, 0)], "+": [(1, 0), (0, 1)]}[shape.sign]
            yield _lines([centre + np.outer((-4, 4), arm) * scale for arm in arms], _CASING, 2 * scale)
        case Caption():
            yield _text(shape, inView(shape.point), scale)
        case Heat():
            height, width = shape.values.shape
            corners = np.array([(0, 0), (width, 0), (width, height), (0, height)]) - 0.5
            yield _heat(shape.values, inView(corners))


def _dashed(path: Path, dash: float, gap: float) -> list[Path]:
    along = np.concatenate(([0], np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum()))
    places = np.arange(0, along[-1], dash + gap)[:, None] + np.linspace(0, dash, 3)
    return list(np.stack([np.interp(places, along, path[:, axis]) for axis in (0, 1)], axis=-1))


def _polyData(paths: list[Path]) -> tuple[Any, Any]:
    """The points of `paths`, and a cell for each."""
    flat = np.concatenate([np.empty((0, 2)), *paths])
    points = vtk.vtkPoints()
    points.SetData(numpy_to_vtk(np.pad(flat, ((0, 0), (0, 1))), deep=True))
    data, cells = vtk.vtkPolyData(), vtk.vtkCellArray()
    data.SetPoints(points)
    indices = np.cumsum([0, *map(len, paths)]), np.arange(len(flat))
    cells.SetData(*(numpy_to_vtkIdTypeArray(one.astype(np.int64), deep=True) for one in indices))
    return data, cells


def _actor(data: Any, color: str, actor: Any) -> Any:
    mapper = vtk.vtkPolyDataMapper2D()
    mapper.SetInputData(data)
    actor.SetMapper(mapper)
    actor.SetPickable(False)
    actor.GetProperty().SetColor(toRgb(color))
    return actor


def _lines(paths: list[Path], color: str, width: float) -> Any:
    data, cells = _polyData(paths)
    data.SetLines(cells)
    actor = _actor(data, color, vtk.vtkActor2D())
    actor.GetProperty().SetLineWidth(width)
    return actor


def _disc(centre: Path, radius: float, color: str) -> Any:
    angles = np.linspace(0, 2 * np.pi, 20, endpoint=False)
    data, cells = _polyData([centre + radius * np.column_stack((np.cos(angles), np.sin(angles)))])
    data.SetPolys(cells)
    return _actor(data, color, vtk.vtkActor2D())


def _text(caption: Caption, place: Path, scale: float) -> Any:
    actor = vtk.vtkTextActor()
    actor.SetInput(caption.text)
    actor.SetPosition(place[0], place[1] - 6 * scale)
    style = actor.GetTextProperty()
    style.SetFontSize(round(13 * scale))
    style.SetColor(toRgb(caption.color))
    style.SetBackgroundColor(toRgb(_CASING))
    style.SetBackgroundOpacity(0.65)
    style.SetJustificationToCentered()
    style.SetVerticalJustificationToTop()
    return actor


def _heat(values: Frame, corners: Path) -> Any:
    """From clear through red to yellow."""
    levels = np.arange(256)
    ramps = [(0, 255, 255), (0, 40, 255), (0, 0, 60), (0, 120, 150)]
    colors = np.column_stack([np.interp(levels, (24, 128, 255), ramp) for ramp in ramps]).astype(np.uint8)
    texture = vtk.vtkTexture()
    texture.SetInputData(fill(vtk.vtkImageData(), colors[values][None]))
    texture.InterpolateOn()
    data, cells = _polyData([corners])
    data.SetPolys(cells)
    data.GetPointData().SetTCoords(
        numpy_to_vtk(np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32), deep=True)
    )
    actor = _actor(data, "#ffffff", vtk.vtkTexturedActor2D())
    actor.SetTexture(texture)
    return actor
