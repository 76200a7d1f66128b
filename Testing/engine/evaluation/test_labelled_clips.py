import json
import shutil

import numpy as np
import pytest
from PIL import Image

from emasam.core.errors import EmasamError
from emasam.datasets.choices import PromptKind
from emasam.datasets.clips import find_clips, open_clip
from emasam.datasets.listing import list_labelled_clips
from emasam.datasets.splits import split_by_patient
from support.clips import save, simulated
from support.data import DATA, needs_data

SOURCE = simulated(ablation=True)


@pytest.fixture
def folder(tmp_path):
    return save(SOURCE, tmp_path / "clip")


@pytest.mark.parametrize("first_number", [0, 1, 250])
def test_a_sparse_clip_reads_back_as_it_was_saved(tmp_path, first_number):
    with open_clip(save(SOURCE, tmp_path / "clip", first_number)) as clip:
        assert (clip.name, clip.prompt, dict(clip.reference)) == (
            "clip",
            SOURCE.prompt,
            dict(SOURCE.reference),
        )
        assert np.array_equal(clip.video.read(5), SOURCE.video.read(5))
        assert clip.prompt_by(PromptKind.MASK).mask == SOURCE.reference[0]


def test_one_file_can_stand_for_the_folder_of_frames(folder):
    shutil.rmtree(folder / "frames")
    first, *rest = (Image.fromarray(SOURCE.video.read(index)) for index in range(12))
    first.save(folder / "frames.tif", save_all=True, append_images=rest)
    with open_clip(folder) as clip:
        assert np.array_equal(clip.video.read(5), SOURCE.video.read(5))


def test_without_a_prompt_file_the_first_mask_gives_the_box(folder):
    (folder / "prompt.json").unlink()
    (folder / "masks" / "00000.png").unlink()
    with open_clip(folder) as clip:
        assert (clip.prompt.frame, clip.prompt.box) == (1, SOURCE.reference[1].box)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_prompt_file_from_a_windows_editor_reads_the_same(folder, encoding):
    file = folder / "prompt.json"
    file.write_text(json.dumps(json.loads(file.read_text()), indent=2), encoding, newline="\r\n")
    with open_clip(folder) as clip:
        assert clip.prompt == SOURCE.prompt


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not JSON"),
        ("[1]", "the file"),
        ('{"frame": 0, "box": [1, 2, 3]}', "box"),
        ('{"frame": 40, "box": [1, 2, 30, 40]}', "frames 0 to 11"),
        ('{"frame": 0, "box": [50, 50, 20, 20]}', "is empty"),
    ],
)
def test_a_bad_prompt_file_is_named_with_the_cause(folder, text, cause):
    (folder / "prompt.json").write_text(text)
    with pytest.raises(EmasamError, match=f"prompt.json.*{cause}"):
        open_clip(folder)


def test_clips_are_found_at_any_depth_and_half_a_clip_is_not_passed_over(tmp_path, folder):
    (tmp_path / "site" / "unlabelled" / "frames").mkdir(parents=True)
    (tmp_path / "notes").mkdir()
    assert find_clips(tmp_path) == [folder, tmp_path / "site" / "unlabelled"]
    assert find_clips(folder) == [folder]
    with pytest.raises(EmasamError, match="no masks/ folder"):
        open_clip(tmp_path / "site" / "unlabelled")
    with pytest.raises(EmasamError, match="holds no clips"):
        find_clips(tmp_path / "notes")


def test_stray_files_with_like_names_hide_no_clip(tmp_path, folder):
    (tmp_path / "masks.zip").touch()
    (folder / "frames.zip").touch()
    assert find_clips(tmp_path) == [folder]
    with open_clip(folder) as clip:
        assert len(clip.video) == 12


@needs_data
def test_the_development_clips_open():
    assert len(find_clips(DATA / "occluded")) == 19
    with open_clip(DATA / "ultrasound" / "vtus_0002") as clip:
        assert (len(clip.video), len(clip.reference), clip.prompt.frame) == (91, 91, 45)


def listed(source):
    return [(clip.name, clip.patient) for clip in list_labelled_clips(source)]


@pytest.fixture
def study(tmp_path):
    for name in ("P00/cine", "P01/cine", "P01/visit 2/cine", "single"):
        save(simulated(frames=2), tmp_path / name)
    return tmp_path


def test_the_first_folder_of_a_clips_path_is_its_patient(study):
    assert listed(study) == [
        ("P00/cine", "P00"),
        ("P01/cine", "P01"),
        ("P01/visit 2/cine", "P01"),
        ("single", "single"),
    ]


def test_a_manifest_as_excel_saves_it_gives_patients_and_pixel_sizes(study):
    text = "Clip;Patient;Spacing (mm)\r\nP00\\cine;Case 1;0,2\r\n./single/;case\xa01 ;\r\n;;\r\n"
    (study / "clips.csv").write_text(text, "utf-8-sig", newline="")
    assert listed(study / "clips.csv") == [("P00/cine", "Case 1"), ("single", "Case 1")]
    with list_labelled_clips(study / "clips.csv")[0].open() as clip:
        assert (clip.patient, clip.video.info.spacing_mm) == ("Case 1", (0.2, 0.2))


@pytest.mark.parametrize(
    ("rows", "cause"), [("single,", "line 2: it needs a patient"), ("single,a\nsingle,b", "listed twice")]
)
def test_a_manifest_that_could_mix_up_patients_is_refused(study, rows, cause):
    (study / "clips.csv").write_text("clip,patient\n" + rows)
    with pytest.raises(EmasamError, match=cause):
        listed(study / "clips.csv")


@pytest.mark.parametrize("seed", range(5))
def test_no_patient_is_on_both_sides_of_a_split(study, seed):
    clips = list_labelled_clips(study)
    training, validation = split_by_patient(clips, 0.2, seed)
    assert len(training) + len(validation) == 4
    assert len({clip.patient for clip in validation} - {clip.patient for clip in training}) == 1
    assert len({clip.patient for clip in training}) == 2
    assert split_by_patient(clips[::-1], 0.2, seed)[1] == validation[::-1]
    assert split_by_patient(clips[1:3], 0.5, seed) == (clips[1:3], [])
