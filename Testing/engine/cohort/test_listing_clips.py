"""Manifests and folders of saved prompts."""

import os
import sys
from dataclasses import replace

import pytest
from pydicom import Dataset
from pydicom.uid import UltrasoundMultiFrameImageStorage

from emasam import EmasamError, Prompt
from emasam.cohort.entries import Entry
from emasam.cohort.listing import list_all
from emasam.cohort.study import list_clips

CLEAN = """name,video,prompts,frame,x0,y0,x1,y1,spacing_mm
Müller,clips/a.mp4,,3,10.5,20,30,40,0.125
,clips/b.nii.gz,marks/b.json,,,,,,
"""
FROM_EXCEL = """\ufeffThyroid study;;;;;;;;;\r
;;;;;;;;;\r
 Video ;NAME;Prompts;Frame;X0;Y0;X1;Y1;Spacing (mm);Notes\r
clips\\a.mp4;Müller ;;3,0;10,5;20;30;40;0,125;"two;\nlines"\r
;;;;;;;;;\r
\"\"\".\\clips\\b.nii.gz\"\"\";;marks\\b.json\r
\r
"""


@pytest.fixture
def listed(tmp_path):
    def listed(text, encoding="utf-8"):
        (tmp_path / "m.csv").write_bytes(text.encode(encoding))
        return list_clips(tmp_path / "m.csv")

    return listed


@pytest.mark.parametrize(
    "text", [CLEAN, FROM_EXCEL, CLEAN.replace(",", "\t"), "sep=,\n" + CLEAN, CLEAN.replace("125", "125 mm")]
)
def test_a_manifest_reads_the_same_however_it_was_saved(listed, tmp_path, text):
    assert [replace(entry, place="") for entry in listed(text)] == [
        Entry("Müller", "", tmp_path / "clips/a.mp4", Prompt(3, box=(10.5, 20, 30, 40)), 0.125),
        Entry("b", "", tmp_path / "clips/b.nii.gz", tmp_path / "marks/b.json"),
    ]


@pytest.mark.parametrize(
    ("last", "names"),
    [
        ("Total,3,1,2,3,4", ["a"]),
        (",Mean:,1,2,3,4", ["a"]),
        ("---,---", ["a"]),
        ("sum,3,1,2,3,4", ["a", "sum"]),
    ],
)
def test_a_row_of_totals_is_no_clip_unless_a_clip_has_that_name(listed, tmp_path, last, names):
    (tmp_path / "sum").mkdir()
    entries = listed(f"video,frame,x0,y0,x1,y1,spacing_mm\na.mp4,3,1,2,3,4,NA\n{last}")
    assert [(entry.name, entry.problem) for entry in entries] == [(name, None) for name in names]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.mp4;;1.234;1;2;3;4", "frame is 1.234, which is ambiguous"),
        ("a.mp4;;0,5;1;2;3;4", "whole number"),
        ("a.mp4;;0;#N/A;2;3;4", "x0 must be a number"),
        ("a.mp4;;0;1;2;3", "it needs prompts, or all of"),
        ("a.mp4;;0;1;2;3;4;5", "more cells than the header"),
        ("a.mp4;a.json;0;1;2;3;4", "not both"),
        (";a.json", "video is empty"),
        pytest.param(
            r"C:\a.mp4;a.json", "Windows drive", marks=pytest.mark.skipif(os.name == "nt", reason="valid")
        ),
    ],
)
def test_a_faulty_row_names_its_line_and_spares_the_others(listed, row, cause):
    bad, good = listed(f"video;prompts;frame;x0;y0;x1;y1\n{row}\nb.mp4;b.json")
    assert bad.problem.startswith("m.csv line 2: ")
    assert cause in bad.problem
    assert good.problem is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,prompts\na,b", "needs a header with video"),
        ("video,x0\na,1", "needs the column prompts"),
        ("video,prompts,Video\na,b,c", "column video twice"),
        ("video,prompts\n", "holds no clips"),
        ("video,prompts\nü,b", "CSV UTF-8"),
        ("video,patient,date\na.mp4,P1,45747", "line 2: 45747 is not a date"),
        ("video,patient,visit\na.mp4,P1,01/02/2025", "day or the month first"),
        ("video,prompts\none/a.mp4,b\none/A.avi,c", "line 2 and m.csv line 3 would share the folder"),
        ("name,video,prompts\na/b,a,b\na:b,c,d", "would share the folder 'a_b'"),
    ],
)
def test_a_manifest_that_cannot_be_used_is_refused(listed, text, cause):
    with pytest.raises(EmasamError, match=cause):
        listed(text, "cp1252")


def test_a_manifest_keeps_whose_clip_it_is_and_tells_videos_of_one_name_apart(tmp_path):
    (tmp_path / "m.csv").write_text(
        "Video;Patient;Nodule;Visit;Date;Start;Stop;Frames\n"
        "P00/cine.mp4;P00;left;baseline;2025-03-31\nP01/cine.mp4;007;;;;10;50\nP01/cine.mp4;007;;;;;;50:\n"
        "P02/sweep.mp4"
    )
    assert [
        (e.name, e.patient, e.nodule, e.visit, e.date, e.start, e.stop, e.problem)
        for e in list_all(tmp_path / "m.csv")
    ] == [
        ("P00/cine", "P00", "left", "baseline", "2025-03-31", None, None, None),
        ("P01/cine 10-50", "007", "", "", "", 10, 50, None),
        ("P01/cine 50-end", "007", "", "", "", 50, None, None),
        ("sweep", "", "", "", "", None, None, None),
    ]


def test_a_patient_is_one_however_the_name_was_typed(tmp_path):
    rows = "video,patient\na.mp4,Müller 1\nb.mp4,MU\u0308LLER  1\nc.mp4,Müller 2"
    (tmp_path / "m.csv").write_text(rows, encoding="utf-8")
    assert [entry.patient for entry in list_all(tmp_path / "m.csv")] == ["Müller 1", "Müller 1", "Müller 2"]


def test_a_folder_lists_clips_of_every_kind_that_have_no_prompts(tmp_path):
    files = """P00/cine.mp4 P01/cine.mp4 P01/cine.avi heart.nii.gz heart_gt.nii.gz plus.igs.mha README
        stills/0.png stills/1.png case/frames/0.png case/masks/0.png case/masks/1.png logo/one.png
        done/cohort.json done/a/overlay.mp4 old/result.emasam old/masks/0.png old/masks/1.png"""
    for file in files.split():
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).touch()
    for file, frames in (("loops/IM1", 3), ("loops/IM2", 3), ("series/1.dcm", 1), ("series/2.dcm", 1)):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        header = Dataset()
        header.SOPClassUID, header.SOPInstanceUID = UltrasoundMultiFrameImageStorage, "1.2.3"
        header.NumberOfFrames, header.Rows = frames, 32
        header.save_as(tmp_path / file, implicit_vr=True, enforce_file_format=True)
    assert {e.name: (e.video.relative_to(tmp_path).as_posix(), e.patient) for e in list_all(tmp_path)} == {
        "heart": ("heart.nii.gz", ""),
        "plus.igs": ("plus.igs.mha", ""),
        "P00/cine": ("P00/cine.mp4", "P00"),
        "P01/cine.avi": ("P01/cine.avi", "P01"),
        "P01/cine.mp4": ("P01/cine.mp4", "P01"),
        "case": ("case/frames", ""),
        "loops/IM1": ("loops/IM1", "loops"),
        "loops/IM2": ("loops/IM2", "loops"),
        "series": ("series", ""),
        "stills": ("stills", ""),
    }


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such file names")
def test_a_file_name_that_is_no_text_gives_a_name_that_is(tmp_path):
    (tmp_path / os.fsdecode(b"M\xfcller.mp4")).touch()
    assert [entry.name for entry in list_all(tmp_path)] == ["M%fcller"]


@pytest.mark.parametrize(
    ("name", "folder"),
    [
        ("../up", "_up"),
        ("..", "_"),
        ("/root", "_root"),
        (r"C:\x", "C__x"),
        ("NUL", "_NUL"),
        ("Summary.csv", "_Summary.csv"),
        ("Müller 1.2", "Müller 1.2"),
    ],
)
def test_a_name_gives_one_plain_folder(name, folder):
    assert Entry(name, "").folder == folder


def test_saved_prompts_are_paired_with_the_videos_beside_them(tmp_path, caplog):
    files = """a.mp4 a.json site/b.dcm site/b.prompts.json c/0.png c.json d/prompts.json d/loop.avi
        d/overlay.mp4 e/prompt.json e/frames/0.png e/masks/0.png f/prompts.json f/1.dcm f/2.dcm
        1.2.840 1.2.840.json lone.prompts.json twice.json twice.mp4 twice.avi
        unmarked.mp4 notes.json ._a.json"""
    for file in files.split():
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).touch()
    entries = list_clips(tmp_path)
    assert {e.name: e.video.relative_to(tmp_path).as_posix() for e in entries if not e.problem} == {
        "1.2.840": "1.2.840",
        "a": "a.mp4",
        "site/b": "site/b.dcm",
        "c": "c",
        "d": "d/loop.avi",
        "e": "e/frames",
        "f": "f",
    }
    assert [entry.name for entry in entries if entry.problem] == ["lone", "twice"]
    assert ["notes.json" in caplog.messages[0], "unmarked.mp4" in caplog.messages[1]] == [True, True]
