import json
import math

import numpy as np
import pytest
from PIL import Image
from skimage import draw
from skimage.measure import regionprops

from emasam.core.calipers import Caliper, Diameter, MeasuringChoices
from emasam.core.errors import EmasamError
from emasam.core.masks import Mask
from emasam.imaging.measurements import Measurement, largest_section, measure_mask
from support.clips import rectangle
from support.data import DATA, needs_data


def ellipse(long_mm, short_mm, degrees, spacing):
    y, x = np.mgrid[-200:200, -200:200] * np.reshape(spacing[::-1], (2, 1, 1))
    turned = (x + 1j * y) * np.exp(1j * math.radians(degrees))
    return Mask.from_array(np.hypot(turned.real / long_mm, turned.imag / short_mm) < 0.5)


@pytest.mark.parametrize("spacing", [(0.05, 0.05), (0.03, 0.08), (0.09, 0.04)])
@pytest.mark.parametrize("degrees", [0, 30, 90])
def test_an_ellipse_measures_the_same_whatever_the_pixels_shape(spacing, degrees):
    size = measure_mask(ellipse(10, 6, degrees, spacing), spacing)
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
    assert measure_mask(Mask.from_array(image)).longest == pytest.approx(region.feret_diameter_max, abs=0.5)


def test_an_uncalibrated_clip_is_measured_in_pixels():
    assert measure_mask(rectangle(3, 4, 23, 5)) == Measurement(20, 20, 1, 0.05, "px")
    assert measure_mask(rectangle(3, 4, 4, 5)) == Measurement(1, 1, 1, 1, "px")


def test_an_absent_lesion_has_no_size():
    assert measure_mask(Mask(), (0.1, 0.1)) is None


def test_non_square_pixels_keep_their_shape_on_an_uncalibrated_clip():
    taller_than_wide = ellipse(10, 8, 90, (0.05, 0.1))
    assert measure_mask(taller_than_wide).height_over_width < 1
    size = measure_mask(taller_than_wide, aspect=0.5)
    assert (size.longest, size.across, size.height_over_width) == pytest.approx((200, 160, 1.25), rel=0.02)
    assert (size.unit, size.area, size.depth) == ("px", taller_than_wide.area, Diameter.LONGEST)


def test_a_stray_pixel_changes_no_diameter_but_a_second_lobe_does():
    image = ellipse(10, 6, 30, (0.1, 0.1)).to_array(400, 400)
    clean = measure_mask(Mask.from_array(image))
    image[5, 390] = True
    stray = measure_mask(Mask.from_array(image))
    assert (stray.calipers, stray.height_over_width) == (clean.calipers, clean.height_over_width)
    image[180:220, 260:300] = True
    assert measure_mask(Mask.from_array(image)).longest > 1.4 * clean.longest


@pytest.mark.parametrize("spacing", [(0.05, 0.05), (0.03, 0.08)])
def test_calipers_end_on_the_outline_at_a_right_angle_and_are_as_long_as_the_diameters(spacing):
    size = measure_mask(ellipse(10, 6, 30, spacing), spacing)
    spans = []
    for diameter, caliper in size.calipers.items():
        ends = (np.array([caliper.start, caliper.end]) - 200) * spacing
        turned = ends @ (1, 1j) * np.exp(1j * math.radians(30))
        assert np.hypot(turned.real / 5, turned.imag / 3) == pytest.approx([1, 1], abs=0.03)
        assert math.dist(*ends) == pytest.approx(size.length(diameter))
        spans.append(ends[1] - ends[0])
    assert spans[0] @ spans[1] == pytest.approx(0, abs=1e-6)


def test_a_moved_caliper_replaces_that_diameter_alone_and_survives_saving():
    choices = MeasuringChoices().with_caliper(7, Diameter.ACROSS, Caliper((0, 0), (30, 20)))
    choices = MeasuringChoices.from_json(json.loads(json.dumps(choices.to_json())))
    size = measure_mask(rectangle(3, 4, 23, 5), (0.1, 0.2), calipers=choices.calipers_on(7))
    assert (size.longest, size.across) == pytest.approx((2, 5))
    assert [caliper.by_user for caliper in size.calipers.values()] == [False, True]
    assert not choices.calipers_on(8)
    assert not choices.without_calipers(7)


def test_each_plane_has_one_chosen_section():
    choices = MeasuringChoices(planes=(range(10), range(10, 20)))
    assert choices.with_section(3).with_section(12).with_section(4).sections == (12, 4)
    with pytest.raises(EmasamError, match="overlap"):
        MeasuringChoices(planes=(range(11), range(10, 20)))


def test_the_largest_section_is_the_peak_and_not_a_leak():
    areas = {frame: 1000 - (frame - 20) ** 2 for frame in range(40)}
    assert largest_section(areas) == 20
    assert largest_section(areas | {5: 1100, 31: 3000, 32: 3000}) == 20
    assert largest_section(areas | {20: 3000}) in (19, 21)
    assert largest_section(areas | {5: 1100}, trusted=[5]) == 5
    assert largest_section({0: 0, 1: 50, 2: 100, 3: 50}) == 2
    assert largest_section({0: 0}) is None


@needs_data
def test_the_largest_section_of_a_real_nodule():
    files = sorted((DATA / "ultrasound/vtus_0002/masks").iterdir())
    assert largest_section({n: np.count_nonzero(Image.open(file)) for n, file in enumerate(files)}) == 3
