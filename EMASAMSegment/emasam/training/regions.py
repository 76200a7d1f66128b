"""Structures that stand out by their echo, such as vessels, muscles and glands."""

import cv2
import numpy as np
from scipy import ndimage

from emasam.core.masks import Mask
from emasam.core.video import Frame

_SIDE, _MOST = 128, 4


def distinct_regions(grey: Frame, lesions: Mask) -> tuple[Mask, ...]:
    """Of the regions that one grey level parts from their surroundings, those with the sharpest edges."""
    small = cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    levels = np.sqrt(cv2.GaussianBlur(cv2.medianBlur(small, 5).astype(np.float32), (0, 0), 1))
    steepness, found = np.hypot(*np.gradient(levels)), []
    for cut in np.quantile(levels, np.linspace(0.08, 0.85, 10)):
        for side in (levels < cut, levels > cut):
            parts, _ = ndimage.label(ndimage.binary_opening(side, iterations=2))
            areas = np.bincount(parts.ravel()) / _SIDE**2
            for part in 1 + np.flatnonzero((areas[1:] > 0.005) & (areas[1:] < 0.25)):
                inside = ndimage.binary_fill_holes(parts == part)
                if not inside[[3, -3]].any() and np.ptp(np.nonzero(inside)[1]) < 0.85 * _SIDE:
                    edge = inside & ~ndimage.binary_erosion(inside)
                    found.append((float(steepness[edge].mean()) * areas[part] ** 0.15, inside))
    regions = list[Mask]()
    for _, inside in sorted(found, key=lambda each: -each[0])[: 6 * _MOST]:
        smooth = cv2.GaussianBlur(inside.astype(np.float32), (0, 0), 1.2)
        region = Mask.from_array(cv2.resize(smooth, (grey.shape[1], grey.shape[0])) > 0.5)
        if region and all(
            other.within(region.box)[region.pixels].mean() < 0.15 for other in (lesions, *regions)
        ):
            regions.append(region)
    return tuple(regions[:_MOST])
