"""Writing is found on tissue, and what else a scanner draws there is left."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from emasam.core.pixels import to_rgb
from emasam.imaging.writing import find_writing
from emasam.simulation import SimulatedClip
from emasam.simulation.distractions import calipers, doppler, needle
from emasam.simulation.occlusions import Look, bubbles

CLIP = SimulatedClip(frames=1, width=640, height=480, seed=5, ablation=False)
TISSUE = CLIP.read(0)[:440]  # without the simulator's own word


def with_words(picture, words, size=15):
    letters = Image.new("L", picture.shape[1::-1])
    for place, text in words.items():
        ImageDraw.Draw(letters).text(place, text, 255, ImageFont.load_default(size))
    cover = np.asarray(letters) / 255
    return (picture * (1 - cover) + 255 * cover).astype(np.uint8), cover > 0


@pytest.mark.parametrize("draw", [calipers, doppler, needle, bubbles])
def test_a_lesion_is_not_taken_for_writing_under(draw):
    lesion = CLIP.truth(0)
    for seed in range(5):
        picture = draw(TISSUE, lesion, 1, Look.draw(TISSUE, lesion, seed))
        assert not find_writing(picture)[lesion.to_array(*TISSUE.shape)].any(), seed


def test_the_tissue_between_a_header_and_a_column_is_left():
    words = {(4, 4): "Familyname, Ava 770214 General Hospital " * 2} | {
        (4, y): "Gain 60" for y in range(20, 420, 16)
    }
    picture, ink = with_words(TISSUE, words)
    found = find_writing(picture)
    assert found[ink].all()
    assert not found[60:, 120:].any()


def test_large_writing_is_found_at_a_larger_scale_whatever_the_pictures_size():
    picture, ink = with_words(
        TISSUE.repeat(3, axis=0).repeat(3, axis=1)[:1001, :1499], {(500, 500): "Familyname"}, 60
    )
    found = find_writing(picture, scale=3)
    assert found[ink].all()
    assert found.mean() < 0.1


def test_threads_do_not_mix_up_their_pictures():
    pictures = [
        to_rgb(with_words(TISSUE[: 200 + y], {(100, y): "Familyname"})[0]) for y in range(20, 180, 20)
    ]
    with ThreadPoolExecutor(4) as threads:
        assert all(
            map(np.array_equal, threads.map(find_writing, pictures), list(map(find_writing, pictures)))
        )
