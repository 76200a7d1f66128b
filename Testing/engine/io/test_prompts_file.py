import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from emasam.core.errors import EmasamError
from emasam.core.masks import Mask, SoftMask
from emasam.core.prompts import Lesion, Prompt
from emasam.core.video import VideoInfo
from emasam.io.prompts_file import read_prompts, write_prompts
from support.clips import rectangle

INFO = VideoInfo(10, 64, 48)
SHAPES = array_shapes(min_dims=2, max_dims=2, max_side=20)
OFFSETS = st.integers(0, 8000)
NUMBERS = st.floats(0, 8000)
CLICKS = st.lists(st.tuples(NUMBERS, NUMBERS), max_size=3)
MASKS = st.builds(Mask.from_array, arrays(bool, SHAPES), OFFSETS, OFFSETS)
BOXES = st.tuples(NUMBERS, NUMBERS).map(lambda corner: (*corner, corner[0] + 1.5, corner[1] + 7))
PROMPTS = st.one_of(
    st.builds(Prompt, OFFSETS, BOXES, CLICKS, CLICKS, st.none() | MASKS.filter(bool), st.booleans()),
    st.builds(Prompt, OFFSETS, mask=MASKS),
)
LESIONS = st.builds(Lesion, st.lists(PROMPTS, max_size=3, unique_by=lambda prompt: prompt.frame), st.text())


@given(st.sampled_from([(Mask, bool), (SoftMask, np.uint8)]), st.data(), OFFSETS, OFFSETS)
def test_a_mask_keeps_every_pixel_and_its_place_through_its_encoding(kind, data, x, y):
    pixels = data.draw(arrays(kind[1], SHAPES))
    decoded = kind[0].from_json(kind[0].from_array(pixels, x, y).to_json())
    assert np.array_equal(decoded.within((x, y, x + pixels.shape[1], y + pixels.shape[0])), pixels)


@given(st.dictionaries(st.integers(1, 255), LESIONS, max_size=3))
def test_any_prompts_come_back_from_the_file(tmp_path_factory, lesions):
    path = tmp_path_factory.getbasetemp() / "prompts.json"
    write_prompts(path, lesions)
    assert read_prompts(path) == lesions


@pytest.fixture
def read(tmp_path):
    def read(document, encoding="utf-8"):
        text = document if isinstance(document, str) else json.dumps(document, indent=1, ensure_ascii=False)
        (tmp_path / "prompts.json").write_text(text, encoding, newline="\r\n")
        return read_prompts(tmp_path / "prompts.json", INFO)

    return read


def with_prompt(**marks):
    return {"lesions": [{"prompts": [marks]}]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_from_a_windows_editor_reads_like_a_clean_one(read, encoding):
    document = {
        "version": 1,
        "lesions": [{"name": "Knötchen 结节", "prompts": [{"frame": 2, "include": [[3, 4]]}]}],
    }
    assert read(document, encoding) == {1: Lesion((Prompt(2, include=((3, 4),)),), "Knötchen 结节")}


def test_a_labelled_clips_prompt_is_one_lesion(read):
    assert read({"frame": 3.0, "box": [1, 2, 8, 9]})[1].prompts == (Prompt(3, (1, 2, 8, 9)),)


@pytest.mark.parametrize("name", ["drawn/3.png", "drawn\\3.png"])
def test_a_mask_may_be_a_file_beside_the_prompts(tmp_path, read, name):
    (tmp_path / "drawn").mkdir()
    Image.fromarray(rectangle(1, 2, 8, 9).to_array(48, 64)).save(tmp_path / "drawn" / "3.png")
    assert read(with_prompt(frame=3, mask=name))[1].prompts == (Prompt(3, mask=rectangle(1, 2, 8, 9)),)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ("", "line 1, column 1 is not JSON"),
        ('{"lesions": [\n{"prompts": []} {}]}', "line 2"),
        ('{"frame": 1, "include": [[1, 1]], "include": [[2, 2]]}', '"include" stands twice'),
        ([], 'must look like {"lesions"'),
        ({"version": 2, "novelty": 1}, "later version"),
        ({"lesion": []}, 'unknown key "lesion". Did you mean "lesions"'),
        ({"lesions": [{"colour": "#ffffff", "prompts": []}]}, 'Did you mean "color"'),
        ({"lesions": [{"color": "red", "prompts": []}]}, "must look like #"),
        ({"lesions": [{"label": 300, "prompts": []}]}, "from 1 to 255"),
        (with_prompt(frame=1, Box=[1, 1, 5, 5]), 'prompt 1 of lesion 1 has the unknown key "Box"'),
        (with_prompt(box=[1, 1, 5, 5]), 'has no "frame"'),
        (with_prompt(frame=1.5, box=[1, 1, 5, 5]), "whole number, not 1.5"),
        (with_prompt(frame=1, box=[1, 1, 5]), "four numbers"),
        (with_prompt(frame=1, box=[1, 1, 5, float("inf")]), "four numbers"),
        (with_prompt(frame=1, box=[5, 5, 1, 1]), "X0 < X1"),
        (with_prompt(frame=1, include=[3, 4]), "list of clicks"),
        (with_prompt(frame=1, include=[[3, 4]], not_visible=True), "both a box, lasso, click or mask and"),
        (with_prompt(frame=1, include=[[300, 4]]), "outside the 64×48 image"),
        (with_prompt(frame=10, include=[[3, 4]]), "frames 0 to 9"),
        (with_prompt(frame=1, mask="gone.png"), "gone.png: No such file"),
        (with_prompt(frame=1, mask="AAAA"), "neither a file name nor a mask"),
    ],
)
def test_a_mistake_is_named_with_its_file(read, document, cause):
    with pytest.raises(EmasamError, match=r"prompts\.json: ") as raised:
        read(document)
    assert cause in str(raised.value)
