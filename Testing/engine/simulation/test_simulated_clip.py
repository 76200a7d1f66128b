import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage

from emasam.core.errors import EmasamError
from emasam.simulation import SimulatedClip


def small(**changes):
    return SimulatedClip(**{"frames": 12, "width": 160, "height": 128} | changes)


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def test_a_frame_depends_only_on_the_seed_and_its_number():
    forward = [small().read(index) for index in range(12)]
    clip = small()
    assert all(np.array_equal(clip.read(index), forward[index]) for index in reversed(range(12)))
    assert not np.array_equal(small(seed=1).read(0), forward[0])


@pytest.mark.parametrize(("width", "height"), [(32, 32), (160, 128), (97, 301), (640, 120), (786, 531)])
def test_any_size_gives_grey_frames_with_the_nodule_inside(width, height):
    clip = small(width=width, height=height)
    for index in range(len(clip)):
        assert (clip.read(index).shape, clip.read(index).dtype) == ((height, width), np.uint8)
        assert clip.truth(index).to_array(height, width).sum() == clip.truth(index).area > 0


@pytest.mark.parametrize("seed", range(4))
def test_the_truth_lies_on_the_dark_nodule_as_the_probe_moves(seed):
    clip = SimulatedClip(60, 320, 240, seed, ablation=False)
    for index in range(0, 60, 6):
        image, mask = clip.read(index), clip.truth(index).to_array(240, 320)
        rim = mask & ~ndimage.binary_erosion(mask, iterations=3)
        ring = ndimage.binary_dilation(mask, iterations=3) & ~mask
        assert image[rim].mean() < image[ring].mean() - 30
    assert len({clip.truth(index).box for index in range(60)}) > 20


def test_speckle_moves_with_the_tissue_and_slowly_changes():
    clip = SimulatedClip(60, ablation=False)

    def gland_left_of_nodule(index, follow=True):
        x, y, *_ = clip.truth(index if follow else 0).box
        return clip.read(index)[y + 10 : y + 50, x - 70 : x - 20].astype(float)

    first = gland_left_of_nodule(0)
    assert correlation(first, gland_left_of_nodule(4)) > 0.6
    assert correlation(first, gland_left_of_nodule(4, follow=False)) < 0.4
    assert correlation(first, gland_left_of_nodule(45)) < 0.2


@pytest.mark.parametrize("frames", [8, 12, 15, 120])
def test_the_nodule_is_seen_then_hidden_then_seen_again(frames):
    clip = small(frames=frames)
    labels = "".join(
        "?" if i not in clip.reference else "v" if clip.reference[i] else "h" for i in range(frames)
    )
    assert "".join(a for a, b in zip(labels, labels[1:] + " ", strict=True) if a != b) == "v?h?v"
    assert len(clip.reference) == frames - labels.count("?")
    assert clip.prompt.box == clip.reference[clip.prompt.frame].box


def test_bubbles_are_bright_and_cast_a_shadow():
    clip, plain = SimulatedClip(12), SimulatedClip(12, ablation=False)
    x0, y0, x1, y1 = clip.truth(7).box
    assert clip.read(7)[y0:y1, x0:x1].mean() > plain.read(7)[y0:y1, x0:x1].mean() + 20
    assert clip.read(7)[y1 + 50 :, x0:x1].mean() < 0.7 * plain.read(7)[y1 + 50 :, x0:x1].mean()


def test_without_the_ablation_every_frame_shows_the_nodule():
    clip = small(ablation=False)
    assert dict(clip.reference) == {index: clip.truth(index) for index in range(12)}


def test_the_last_frame_of_ten_minutes_needs_none_before_it():
    clip = small(frames=18_000)
    assert clip.read(17_999).any()
    with pytest.raises(IndexError):
        clip.read(18_000)


def test_a_clip_without_frames_is_refused():
    with pytest.raises(EmasamError, match="at least one frame"):
        small(frames=0)


def test_simulating_and_scoring_import_nothing_that_slicer_lacks():
    imports = "emasam.simulation, emasam.evaluation.comparison, emasam.imaging.measurements"
    heavy = {"torch", "skimage", "matplotlib", "av", "jinja2", "typer"}
    subprocess.run(
        [sys.executable, "-c", f"import sys, {imports}; assert not {heavy} & set(sys.modules)"], check=True
    )
