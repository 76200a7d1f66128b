import math

import numpy as np
import pytest
from skimage import draw
from skimage.measure import regionprops

from emasam.core.masks import Mask
from emasam.imaging.measurements import Measurement, measure
from support.clips import rectangle


def ellipse(long_mm, short_mm, degrees, spacing):
    y, x = np.mgrid[-200:200, -200:200] * np.reshape(spacing[::-1], (2, 1, 1))
    turned = (x + 1j * y) * np.exp(1j * math.radians(degrees))
    return Mask.from_array(np.hypot(turned.real / long_mm, turned.imag / short_mm) < 0.5)


@pytest.mark.parametrize("spacing", [(0.05, 0.05), (0.03, 0.08), (0.09, 0.04)])
@pytest.mark.parametrize("degrees", [0, 30, 90])
def test_an_ellipse_measures_the_same_whatever_the_pixels_shape(spacing, degrees):
    size = measure(ellipse(10, 6, degrees, spacing), spacing)
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    upright = math.hypot(10 * sin, 6 * cos) / math.hypot(10 * cos, 6 * sin)
    assert (size.area, size.longest, size.across, size.height_over_width) == pytest.approx(
        (math.pi * 15, 10, 6, upright), rel=0.02
    )
    assert size.unit == "mm"


@pytest.mark.parametrize("seed", range(5))
def test_the_longest_diameter_agrees_with_scikit_image(seed):
    image = draw.polygon2mask((90, 90), np.random.default_rng(seed).uniform(5, 85, (3, 2)))
    (region,) = regionprops(image.astype(int))
    assert measure(Mask.from_array(image)).longest == pytest.approx(region.feret_diameter_max, abs=0.5)


def test_an_uncalibrated_clip_is_measured_in_pixels():
    assert measure(rectangle(3, 4, 23, 5)) == Measurement(20, 20, 1, 0.05, "px")
    assert measure(rectangle(3, 4, 4, 5)) == Measurement(1, 1, 1, 1, "px")


def test_an_absent_lesion_has_no_size_and_no_shape():
    assert measure(Mask(), (0.1, 0.1)) == Measurement(0, 0, 0, None, "mm")
