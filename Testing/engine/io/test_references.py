import numpy as np
import pytest
import SimpleITK
import tifffile
from PIL import Image
from scipy.ndimage import gaussian_filter

from emasam.core.errors import EmasamError
from emasam.core.masks import Mask
from emasam.core.video import ArrayVideo, VideoInfo
from emasam.exporting.exports import export
from emasam.io.readers.opening import open_video
from emasam.io.references.opening import open_reference, read_mask
from support.clip_files import HEIGHT, WIDTH, noise, result_of, save_images
from support.clips import rectangle

INFO = VideoInfo(4, WIDTH, HEIGHT)
MASKS = [rectangle(10 + frame, 9, 30, 27) for frame in range(4)]
ONES = np.array([mask.to_array(HEIGHT, WIDTH) for mask in MASKS], np.uint8)


def paletted(indices, *colors):
    image = Image.fromarray(indices)
    image.putpalette([level for color in colors for level in color])
    return image


def colored(*color):
    return Image.fromarray(ONES[0][..., None] * np.array(color, np.uint8))


IMAGES = {
    "ones.png": Image.fromarray(ONES[0]),
    "white.png": Image.fromarray(ONES[0] * 255),
    "one-bit.png": Image.fromarray(ONES[0] > 0),
    "16-bit.png": Image.fromarray(ONES[0].astype(np.uint16)),
    "float.tif": Image.fromarray(ONES[0].astype(np.float32)),
    "palette.png": paletted(ONES[0], (0, 0, 0), (128, 0, 0)),
    "white-first.png": paletted(1 - ONES[0], (255, 255, 255), (0, 0, 0)),
    "blue.png": colored(0, 0, 200),
    "painted-layer.png": colored(255, 0, 0, 128),
    "black-layer.png": colored(0, 0, 0, 255),
    "blurred.jpg": Image.fromarray(ONES[0] * 255),
    "red.jpg": colored(255, 0, 0),
}


@pytest.mark.parametrize("name", IMAGES)
def test_a_mask_is_the_same_however_it_was_saved(tmp_path, name):
    IMAGES[name].save(tmp_path / name)
    assert read_mask(tmp_path / name, INFO) == MASKS[0]


def test_a_jpeg_mask_saved_again_as_png_loses_its_ringing(tmp_path):
    IMAGES["blurred.jpg"].save(tmp_path / "a.jpg")
    Image.open(tmp_path / "a.jpg").save(tmp_path / "a.png")
    assert read_mask(tmp_path / "a.png", INFO) == MASKS[0]


def test_a_soft_edge_is_cut_half_way(tmp_path):
    Image.fromarray(gaussian_filter(ONES[0] * 255, 1.5)).save(tmp_path / "a.png")
    assert read_mask(tmp_path / "a.png", INFO).box == MASKS[0].box


@pytest.mark.parametrize(
    ("frame_numbers", "names", "frames"),
    [
        (None, ["m_0", "m_3"], [0, 3]),
        ([1, 2, 3, 4], ["1", "4"], [0, 3]),
        ([1, 2, 3, 4], ["0", "1", "2", "3"], [0, 1, 2, 3]),
        ([10, 20, 40, 80], ["case7_020_v2", "case7_080_v2"], [1, 3]),
        ([10, 20, 40, 80], ["1", "2"], [1, 2]),
        (None, ["a", "b", "c", "d"], [0, 1, 2, 3]),
    ],
)
def test_masks_are_matched_by_the_frames_numbers_or_else_by_index(tmp_path, frame_numbers, names, frames):
    save_images(tmp_path, ONES[frames], [f"{name}.png" for name in names])
    reference = open_reference(tmp_path, INFO, frame_numbers=frame_numbers)
    assert dict(reference) == {frame: MASKS[frame] for frame in frames}


@pytest.mark.parametrize(
    ("frame_numbers", "names", "cause"),
    [
        (None, ["1", "2", "3", "4"], "which frame 4.png"),
        ([1, 2, 3, 4], ["0", "2"], "which frame 0.png"),
        (None, ["a1", "b1", "a2"], "2 masks have the number 1"),
        (None, ["a", "b"], "no numbers"),
    ],
)
def test_masks_that_could_belong_to_other_frames_are_refused(tmp_path, frame_numbers, names, cause):
    save_images(tmp_path, ONES[: len(names)], [f"{name}.png" for name in names])
    with pytest.raises(EmasamError, match=cause):
        open_reference(tmp_path, INFO, frame_numbers=frame_numbers)


def test_our_own_pngs_count_from_zero_whatever_the_frames_are_called(tmp_path):
    video = open_video(save_images(tmp_path / "clip", noise(4), [f"{n}.png" for n in (1, 2, 3, 4)]))
    export(result_of(video, {1: {1: MASKS[1], 2: Mask()}}), video, tmp_path, ["png"])
    assert dict(open_reference(tmp_path / "masks", INFO, None, video.frame_numbers)) == {
        1: MASKS[1],
        2: Mask(),
    }


@pytest.fixture(params=["masks", "labels.nrrd", "labels.nii.gz", "labels.tif"])
def two_labels(request, tmp_path):
    labels, path = ONES.copy(), tmp_path / request.param
    labels[:, :4, :4] = 2
    if path.suffix == ".tif":
        tifffile.imwrite(path, labels, photometric="minisblack")
    elif path.suffix:
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(labels), path)
    else:
        save_images(path, labels)
    return path


def test_one_label_or_all_can_be_chosen(two_labels):
    assert list(open_reference(two_labels, INFO, "1").values()) == MASKS
    assert read_mask(two_labels, INFO, frame=2, label="all").area == MASKS[2].area + 16


def test_several_labels_are_never_merged_unasked(two_labels):
    for read in (open_reference, read_mask):
        with pytest.raises(EmasamError, match="Choose one by label: 1, 2, or all") as raised:
            read(two_labels, INFO)
        assert raised.value.choices == ["1", "2", "all"]


def test_labels_on_different_frames_are_several_too(tmp_path):
    with pytest.raises(EmasamError, match="by label: 1, 7"):
        open_reference(save_images(tmp_path, ONES * np.uint8([1, 1, 7, 1])[:, None, None]), INFO)


@pytest.mark.parametrize(
    ("lesion", "other", "label"), [((255, 0, 0), (0, 255, 0), "#ff0000"), ((128,) * 3, (255,) * 3, "128")]
)
def test_colours_and_bright_greys_are_labels(tmp_path, lesion, other, label):
    pixels = np.array(colored(*lesion))
    pixels[9:27, 30:50] = other
    for name in ("a.png", "a.jpg"):
        Image.fromarray(pixels).save(tmp_path / name, quality=95)
        with pytest.raises(EmasamError, match="several labels"):
            read_mask(tmp_path / name, INFO)
    assert read_mask(tmp_path / "a.png", INFO, label=label) == MASKS[0]


def test_an_edge_smoothed_with_a_few_greys_is_no_second_label(tmp_path):
    pixels = ONES[0] * 255
    pixels[8, 10:30], pixels[9, 10:30] = 64, 191
    Image.fromarray(pixels).save(tmp_path / "a.png")
    assert read_mask(tmp_path / "a.png", INFO) == MASKS[0]


@pytest.mark.parametrize(("kind", "name"), [("nrrd", "labels.nrrd"), ("nifti", "labels.nii.gz")])
def test_frames_that_were_not_tracked_are_unlabelled_in_our_label_volumes(tmp_path, kind, name):
    video, masks = ArrayVideo(noise(4)), {1: MASKS[1], 2: Mask()}
    export(result_of(video, {1: masks}), video, tmp_path, [kind])
    assert dict(open_reference(tmp_path / name, INFO)) == masks


def test_a_part_of_a_clip_takes_the_masks_of_the_whole(two_labels):
    assert dict(open_reference(two_labels, INFO.excerpt(range(2, 4)), 1)) == {0: MASKS[2], 1: MASKS[3]}


@pytest.mark.parametrize("name", [".", "masks", "labels.nrrd"])
def test_what_was_made_from_a_part_lies_on_its_frames_of_the_whole(tmp_path, name):
    video = ArrayVideo(noise(2))
    video.info = INFO.excerpt(range(2, 4))
    result = result_of(video, {1: {1: MASKS[3]}})
    export(result, video, tmp_path, ["png", "nrrd"])
    result.save(tmp_path / "result.emasam")
    assert dict(open_reference(tmp_path / name, video.info)) == {1: MASKS[3]}
    assert dict(open_reference(tmp_path / name, INFO)) == {3: MASKS[3]}


@pytest.mark.parametrize(("first", "frames"), [(101, [1, 3]), (20240128, [0, 1, 2, 3])])
def test_masks_named_like_the_frames_match_from_what_a_result_keeps(tmp_path, first, frames):
    names = np.array([f"us_{first + n}.png" for n in range(4)])
    info = open_video(save_images(tmp_path / "frames", noise(4), names.tolist())).info
    assert (info.counters is None) == (first > 101)
    save_images(tmp_path / "masks", ONES[frames], names[frames].tolist())
    assert dict(open_reference(tmp_path, info)) == {frame: MASKS[frame] for frame in frames}


def test_a_label_that_is_not_there_is_refused(two_labels):
    with pytest.raises(EmasamError, match="the label 3"):
        open_reference(two_labels, INFO, 3)


def test_a_reference_of_another_size_is_refused(two_labels):
    with pytest.raises(EmasamError, match="64×48, but the clip is 48×64"):
        open_reference(two_labels, VideoInfo(4, HEIGHT, WIDTH))


def test_a_reference_with_frames_beyond_the_clip_is_refused(two_labels):
    with pytest.raises(EmasamError, match=r"has 4 frames|from 0 to 2"):
        open_reference(two_labels, VideoInfo(3, WIDTH, HEIGHT))


def test_a_result_is_a_reference_once_a_lesion_is_chosen(tmp_path):
    result = result_of(ArrayVideo(noise(4)), {1: {0: MASKS[0]}, 5: {2: MASKS[2], 3: Mask()}}, {5: "vein"})
    result.save(tmp_path / "result.emasam")
    assert dict(open_reference(tmp_path, INFO, "vein")) == {2: MASKS[2], 3: Mask()}
    with pytest.raises(EmasamError, match=r"1 \(Lesion 1\), 5 \(vein\)"):
        open_reference(tmp_path, INFO)
