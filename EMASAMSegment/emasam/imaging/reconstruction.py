"""A lesion's solid, from its outlines on frames whose poses are known.

Each voxel asks the nearest outlined plane on either side of it. The order of the frames plays no part, so
a probe that rocks, hesitates or doubles back counts nothing twice.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from emasam.core.errors import EmasamError
from emasam.core.geometry import Matrix, VideoInfo
from emasam.core.masks import Mask
from emasam.core.stretches import stretches
from emasam.imaging.measurements import Points, large_pieces, without_specks
from emasam.imaging.sections import Indices, Planes, Section
from emasam.imaging.solid import Solid
from emasam.imaging.stray_outlines import elsewhere, leaks

_VOXELS = 400_000
_GAP = 0.15  # of the lesion's size: planes further apart than this, and than two steps, leave a gap
_OPEN_END = 0.2  # of the largest section: a rounded body loses under 1% of its volume beyond such an end
_ABRUPT_END = 0.5
_SLIVER = 0.15


class NoVolumeError(EmasamError):
    """The clip gives no volume. The message says what is missing."""


@dataclass(frozen=True)
class Reconstruction:
    solid: Solid
    invalid_poses: tuple[int, ...]
    """The tracked frames that were left out for want of a pose."""
    warnings: tuple[str, ...]
    """Whatever puts the volume in doubt, in sentences."""


def reconstruct(masks: Mapping[int, Mask], info: VideoInfo, trusted: Collection[int] = ()) -> Reconstruction:
    """Build the lesion in 3D. Raises NoVolumeError if the frames do not sweep through it.

    Args:
        masks: The lesion by frame. An empty mask says that it is not seen there. Untracked frames have none.
        info: The clip's geometry.
        trusted: Frames whose outline is a person's word. They are never left out as a mistake.
    """
    if not info.is_sweep:
        raise NoVolumeError(
            "The clip gives no volume by itself: with neither poses nor a slice spacing, nothing says "
            "where its frames lie in space. Pair it with a second plane, or use a tracked probe."
        )
    poses = {frame: pose for frame in range(info.frames) if (pose := info.pose(frame)) is not None}
    groups = groupby(poses, lambda frame: bool(masks.get(frame)))
    runs = [[Section(n, masks[n], poses[n]) for n in frames] for is_outlined, frames in groups if is_outlined]
    if not runs:
        missing = "a valid pose" if info.is_calibrated else "a pixel size"
        raise NoVolumeError(f"No frame has both an outline of the lesion and {missing}.")
    leaked, strayed = leaks(runs, trusted), elsewhere(runs, trusted)
    kept = {frame: pose for frame, pose in poses.items() if frame not in leaked}
    sweep = _Sweep({**masks, **dict.fromkeys(strayed, Mask())}, kept)
    solid = sweep.solid()
    open_ends, abrupt_ends = sweep.doubtful_ends()
    if not solid.voxels.any() or (open_ends and solid.axes_mm[2] < _SLIVER * solid.axes_mm[0]):
        raise NoVolumeError("The probe hardly moves across the lesion, so the clip gives no volume.")
    warnings = [
        *(
            f"The sweep stops inside the lesion at frame {n}. If its outline is right, volume is missing."
            for n in open_ends
        ),
        *(
            f"The outline ends abruptly at frame {n}. If the lesion is hidden there, the volume is too small."
            for n in abrupt_ends
        ),
        *sweep.gaps(),
    ]
    if leaked:
        warnings.append(
            f"The outline on {_listed(leaked)} is far larger than its neighbours, and is left out."
        )
    if strayed:
        warnings.append(f"The outline on {_listed(strayed)} lies apart from the lesion, and is left out.")
    if cut := [section.frame for section in sweep.sections if _is_cut_off(section.mask, info)]:
        warnings.append(f"The lesion runs off the picture at frame {cut[0]}, so the volume may be too small.")
    return Reconstruction(solid, tuple(sorted(masks.keys() - poses.keys())), tuple(warnings))


class _Sweep:
    """A grid of voxels around the outlines, and what each voxel knows of the planes beside it."""

    def __init__(self, masks: Mapping[int, Mask], poses: Mapping[int, Matrix]) -> None:
        self._masks, self._poses = masks, poses
        self.sections = _distinct([Section(n, masks[n], pose) for n, pose in poses.items() if masks.get(n)])
        self._largest = max(self.sections, key=lambda section: section.area)
        self._planes = Planes([section.pose for section in self.sections])
        self._rims = np.concatenate([section.rim for section in self.sections])
        self._lay_out_grid()

        # An empty frame whose plane runs through the outlines hides the lesion. The others lie beyond it.
        unseen = {frame for frame in poses if not masks.get(frame)}
        self._hidden = [frame for frame in sorted(unseen) if self._runs_through(poses[frame])]
        beyond = Planes([poses[frame] for frame in sorted(masks.keys() & unseen - {*self._hidden})])

        self._near, self._to_near, self._away = self._planes.nearest(self._points)
        self._far, self._to_far, _ = self._planes.nearest(self._points, self._away)
        self._between = np.isfinite(self._to_far)
        level = self._insideness(self._near, np.ones_like(self._between))
        near, far = self._to_near[self._between], self._to_far[self._between]
        level[self._between] = level[self._between] * far + self._insideness(self._far, self._between) * near

        self._past_end = (level > 0) & ~self._between
        self._to_far[self._past_end] = beyond.nearest(*self._at(self._past_end))[1]
        self._is_closed = self._to_near + self._to_far <= self._reach
        self._inside = (level > 0) & self._between
        capped = self._past_end & self._is_closed
        self._inside[capped] = self._is_in_cap(capped, level[capped])

    def solid(self) -> Solid:
        voxels = self._inside.reshape(self._shape)
        voxels = large_pieces(ndimage.label(voxels)[0]) if voxels.any() else voxels
        placement = self._ijk_to_space.copy()
        placement[:3, 3] -= placement[:3, :3].sum(axis=1)
        return Solid(np.pad(voxels, 1), placement)

    def doubtful_ends(self) -> tuple[list[int], list[int]]:
        """The frames where the sweep stops inside the lesion, and those where a large outline just ends."""
        open_ends, abrupt_ends = [], []
        skin = self._past_end & (self._to_near <= self._pitch)
        is_ahead = self._away @ self._ijk_to_space[:3, 2] > 0
        for end in (skin & is_ahead, skin & ~is_ahead):
            if not end.any():
                continue
            frame = self.sections[np.bincount(self._near[end]).argmax()].frame
            whole, still_open = (
                np.count_nonzero(part) * self._pitch**2 / self._largest.area
                for part in (end, end & ~self._is_closed)
            )
            # One step short of its tip, an ellipsoid's section is 4 · step / length of its largest.
            if still_open > _OPEN_END:
                open_ends.append(frame)
            elif whole > _ABRUPT_END + 4 * self._step / max(self._length, self._pitch):
                abrupt_ends.append(frame)
        return sorted(open_ends), sorted(abrupt_ends)

    def gaps(self) -> list[str]:
        """A sentence on the parts of the lesion that no frame shows, if there are any."""
        filled = self._inside & self._between
        if not filled.any():
            return []
        widths = (self._to_near + self._to_far)[filled]
        some = slice(None, None, max(1, len(widths) // 5000))
        points = self._points[filled][some]
        # What one pass hides, another may show.
        is_wide = widths[some] > max(3 * self._pitch, 1.5 * self._step)
        crossed = (abs(Planes([self._poses[n]]).heights(points)[:, 0]) < self._pitch for n in self._hidden)
        hidden = [n for n, on in zip(self._hidden, crossed, strict=True) if 2 * is_wide[on].sum() > on.sum()]
        if hidden:
            state = "hidden" if any(frame in self._masks for frame in hidden) else "not tracked"
            return [
                f"The lesion is {state} on {_listed(hidden)}, inside the sweep. "
                "That stretch is filled in from the outlines on either side."
            ]
        if np.mean(widths > self._reach) > 0.05:
            return [
                f"The sweep skips {np.median(widths[widths > self._reach]):.1f} mm of the lesion. "
                "That stretch is filled in from the outlines on either side."
            ]
        return []

    def _lay_out_grid(self) -> None:
        """Along the largest section's own axes, which makes the box tight."""
        across = self._largest.pose[:3, 0] / np.linalg.norm(self._largest.pose[:3, 0])
        normal = Planes([self._largest.pose]).normals[0]
        axes = np.column_stack([across, np.cross(normal, across), normal])
        low, high = (self._rims @ axes).min(axis=0), (self._rims @ axes).max(axis=0)
        self._length = float(high[2] - low[2])
        moves = abs(np.diff(Planes(list(self._poses.values())).heights(self._rims.mean(axis=0))))
        # Frames of a probe at rest say nothing about the step. Nor does one jump.
        self._step = float(np.quantile(moves, 0.75, method="lower")) if len(moves) else 0.0
        self._reach = max(2 * self._step, _GAP * (high - low).max())
        margin = self._reach * np.array([0.25, 0.25, 0.5])
        sides = high - low + 2 * margin
        self._pitch = math.cbrt(sides.prod() / _VOXELS)
        self._shape = np.ceil(sides[::-1] / self._pitch).astype(int)
        self._ijk_to_space = np.eye(4)
        self._ijk_to_space[:3] = np.column_stack([axes * self._pitch, axes @ (low - margin)])
        ijk = np.indices(self._shape).reshape(3, -1)[::-1].T
        self._points = ijk @ self._ijk_to_space[:3, :3].T + self._ijk_to_space[:3, 3]

    def _is_in_cap(self, chosen: NDArray[np.bool_], level: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Between the last outline and the first frame without one.

        A lesion that has been narrowing goes on to a rounded tip. One that has not ends half way, as a slab.
        """
        shares = (
            np.array([section.area for section in self.sections])[self._near[chosen]] / self._largest.area
        )
        peak = self._largest.insideness(self._points[::50], self._pitch).max()
        narrowing = 4 * peak * (1 - shares) / (self._length + self._step + self._pitch)
        near, far = self._to_near[chosen], self._to_far[chosen]
        return (level > narrowing * near) & (near < (near + far) * (1 - shares / 2))

    def _runs_through(self, pose: Matrix) -> bool:
        heights = Planes([pose]).heights(self._rims)
        return bool(min(-heights.min(), heights.max()) > self._pitch / 2)

    def _at(self, chosen: NDArray[np.bool_]) -> tuple[Points, Points]:
        return self._points[chosen], self._away[chosen]

    def _insideness(self, sections: Indices, chosen: NDArray[np.bool_]) -> NDArray[np.float64]:
        """For the `chosen` voxels, each on its own of the `sections`."""
        points, levels = self._points[chosen], np.empty(np.count_nonzero(chosen))
        for index, (rows,) in ndimage.value_indices(sections[chosen]).items() if len(levels) else ():
            levels[rows] = self.sections[index].insideness(points[rows], self._pitch)
        return levels


def _distinct(sections: Sequence[Section]) -> list[Section]:
    """One section for each run of frames on which the probe is at rest: that of the middle area."""
    runs: list[list[Section]] = []
    tolerance = math.sqrt(max(section.area for section in sections)) / 200
    for section in sections:
        if runs and abs(Planes([runs[-1][0].pose]).heights(section.corners)).max() < tolerance:
            runs[-1].append(section)
        else:
            runs.append([section])
    middles = (sorted(run, key=lambda section: section.area)[len(run) // 2] for run in runs)
    return [Section(one.frame, without_specks(one.mask), one.pose) for one in middles]


def _is_cut_off(mask: Mask, info: VideoInfo) -> bool:
    x0, y0, x1, y1 = mask.box
    edges = mask.pixels[:, 0], mask.pixels[0], mask.pixels[:, -1], mask.pixels[-1]
    touches = x0 == 0, y0 == 0, x1 == info.width, y1 == info.height
    return any(touch and edge.mean() > 0.3 for touch, edge in zip(touches, edges, strict=True))


def _listed(frames: Sequence[int]) -> str:
    parts = [f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in stretches(frames)]
    return f"frame{'s' * (len(frames) > 1)} {', '.join(parts)}"
