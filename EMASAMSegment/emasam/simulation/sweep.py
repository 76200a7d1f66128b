"""A tracked freehand sweep over a nodule whose volume is known."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.transform import Rotation

from emasam.core.geometry import Matrix, VideoInfo
from emasam.core.masks import Mask
from emasam.core.prompts import Prompt
from emasam.core.video import Frame, Video
from emasam.simulation.texture import ramp, speckle

_FPS = 20.0
_WIDTH_MM = 44.0
_CENTRE_MM = np.array([0.0, 17.0, 0.0])  # across, down from the skin, and along the sweep
# Shares of the clip, and of the probe's way: it all but rests for a while.
_REST = (0, 0.24, 0.32, 1), (0, 0.26, 0.262, 1)
# Shares of that way, and the probe's place in millimetres: it doubles back.
_PATH = (0, 0.12, 0.26, 0.44, 0.6, 0.84, 1), (-17, -11, -4, 6, -5, 9, 17)
# Depth in millimetres, and grey level: skin, fat, fascia, muscle, the gland, and the deep neck.
_LAYERS = (
    (0, 1.5, 2, 4, 4.4, 4.8, 7, 7.5, 8, 27, 27.6, 28.5, 40),
    (150, 170, 90, 80, 165, 60, 58, 160, 132, 122, 160, 70, 45),
)


class SimulatedSweep(Video):
    """An uneven sweep with a probe that rocks, hesitates and doubles back. Its `info` has each frame's pose.

    The nodule is an ellipsoid of `diameters_mm`, lying askew. With `lobed` it has nine lobes as well.
    """

    def __init__(
        self,
        frames: int = 120,
        width: int = 440,
        height: int = 330,
        seed: int = 0,
        lobed: bool = False,
        diameters_mm: tuple[float, float, float] = (17, 12, 22),
    ) -> None:
        rng = np.random.default_rng(seed)
        self._seed, self._radii = seed, np.divide(diameters_mm, 2)
        self._lie = Rotation.from_euler("xyz", rng.uniform(-15, 15, 3), degrees=True).as_matrix()
        self._phases = rng.uniform(0, 2 * math.pi, 4)
        self._tissue = ndimage.zoom(rng.standard_normal((16, 16, 16)), 4, mode="grid-wrap", grid_mode=True)
        self._lobes = Rotation.random(9, rng).apply((0, 0, 1)) if lobed else np.zeros((0, 3))
        self.info = VideoInfo(frames, width, height, _FPS, (_WIDTH_MM / width,) * 2)
        self._poses = [self._pose(frame) for frame in range(frames)]
        self.info = self.info.with_poses(self._poses)
        middle = round(0.4 * frames)
        self.prompt = Prompt(middle, box=self.truth(middle).box)
        """A box around the nodule, near its middle."""

    @property
    def volume_ml(self) -> float:
        """The integral of the nodule's radius cubed over all directions, which owes nothing to any frame."""
        z, weights = np.polynomial.legendre.leggauss(64)
        turn, ring = np.linspace(0, 2 * math.pi, 128, endpoint=False)[:, None], np.sqrt(1 - z * z)
        directions = np.stack(np.broadcast_arrays(ring * np.cos(turn), ring * np.sin(turn), z), axis=-1)
        cubed = (self._radius(directions) ** 3).mean(axis=0) @ weights
        return float(2 * math.pi / 3 * cubed * self._radii.prod() / 1000)

    def truth(self, frame: int) -> Mask:
        """The nodule's section on `frame`."""
        return Mask.from_array(self._distance(self._points(frame)) < 1)

    def read(self, index: int) -> Frame:
        points = self._points(index)
        mottle = ndimage.map_coordinates(
            self._tissue, points.transpose(2, 0, 1) * 2, order=1, mode="grid-wrap"
        )
        levels = np.interp(points[..., 1] + 0.8 * np.sin(points[..., 0] / 7) + 0.15 * mottle, *_LAYERS)
        levels += (72 - levels) * ramp((1 - self._distance(points)) / 0.1 + 0.5) + 5 * mottle
        # Speckle changes as the plane moves through the scatterers, and stays while the probe rests.
        sheet, part = divmod(float(points[len(points) // 2, 0, 2]) / 1.5 + 1000, 1)
        grain = max(1.0, self.info.height / 220)
        first, second = (
            speckle(np.random.default_rng([self._seed, int(sheet) + n]), levels.shape, grain) for n in (0, 1)
        )
        echo = (1 - part) * first**2 + part * second**2
        return np.clip(levels + (7 + 0.08 * levels) * np.log(echo + 0.15), 0, 255).astype(np.uint8)

    def _pose(self, frame: int) -> Matrix:
        share = float(np.interp(frame / max(1, self.info.frames - 1), *_REST))
        rock, roll, drift, hurry = np.sin(2 * math.pi * share * np.array([3.3, 1.7, 1.2, 5]) + self._phases)
        turn = Rotation.from_euler("xzy", (7 * rock, 3 * roll, 5 * drift), degrees=True).as_matrix()
        skin = 2 * drift, 0, np.interp(share, *_PATH) + 0.3 * hurry
        pose = np.eye(4)
        pose[:3] = np.column_stack([turn * _WIDTH_MM / self.info.width, skin - turn[:, 0] * _WIDTH_MM / 2])
        return pose

    def _points(self, frame: int) -> NDArray[np.float64]:
        pose = self._poses[frame]
        rows, columns = np.arange(self.info.height)[:, None, None], np.arange(self.info.width)[:, None]
        return rows * pose[:3, 1] + (columns * pose[:3, 0] + pose[:3, 3])

    def _distance(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """0 at the nodule's centre and 1 on its surface."""
        scaled = (points - _CENTRE_MM) @ (self._lie / self._radii)
        length = np.sqrt(np.einsum("...i,...i", scaled, scaled)) + 1e-9
        near = length < 2
        length[near] /= self._radius(scaled[near] / length[near, None])
        return length

    def _radius(self, directions: NDArray[np.float64]) -> NDArray[np.float64]:
        bumps = np.exp(14 * (directions @ self._lobes.T - 1)).sum(axis=-1)
        return 0.8 + 0.4 * np.tanh(bumps) if len(self._lobes) else 1 + bumps
