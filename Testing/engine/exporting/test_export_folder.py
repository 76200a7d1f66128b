"""An export changes its folder whole or not at all, and only in files of its own."""

import errno
import sys

import pytest

from emasam.core.errors import EmasamError
from emasam.core.video import ArrayVideo
from emasam.exporting.exports import FORMATS, check_export, export
from emasam.io.readers.opening import open_video
from emasam.io.writers import label_maps
from support.clip_files import cine, noise, result_of, save_dicom, save_images
from support.clips import rectangle

VIDEO = ArrayVideo(noise(4))


def tracked(frames, labels=(1,), names=None):
    return result_of(VIDEO, {label: dict.fromkeys(frames, rectangle(2, 2, 9, 9)) for label in labels}, names)


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.is_dir() or path.read_bytes() for path in folder.rglob("*")
    }


def test_a_new_result_leaves_nothing_of_an_older_one_but_the_users_files(tmp_path, caplog):
    export(tracked(range(4), (1, 2)), VIDEO, tmp_path, ["png", "nrrd"])
    (tmp_path / "masks" / "notes.png").write_text("mine")
    export(tracked([1]), VIDEO, tmp_path, ["png"])
    assert contents(tmp_path).keys() == {
        "exports.json",
        "frames.csv",
        "masks",
        "masks/00001.png",
        "masks/notes.png",
    }
    assert "nrrd export in" in caplog.text


def test_another_format_of_the_same_result_joins_the_first(tmp_path):
    export(tracked([0]), VIDEO, tmp_path, ["png"])
    export(tracked([0]), VIDEO, tmp_path, [" NRRD"])
    assert {"masks/00000.png", "labels.nrrd"} <= contents(tmp_path).keys()


def test_a_users_own_masks_are_never_overwritten(tmp_path):
    save_images(tmp_path / "masks", noise(2))
    before = contents(tmp_path)
    with pytest.raises(EmasamError, match=r"png is not an export"):
        export(tracked(range(4)), VIDEO, tmp_path, ["png"])
    assert contents(tmp_path) == before


def test_an_exported_mask_that_the_user_repainted_is_never_lost(tmp_path):
    export(tracked(range(2)), VIDEO, tmp_path, ["png"])
    repainted = contents(save_images(tmp_path / "masks", noise(1)))["00000.png"]
    with pytest.raises(EmasamError, match=r"00000\.png .* changed since"):
        export(tracked(range(4)), VIDEO, tmp_path, ["png"])
    export(tracked(range(4)), VIDEO, tmp_path)
    assert contents(tmp_path / "masks") == {"00000.png": repainted}


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_export_leaves_the_earlier_one_as_it_was(tmp_path, monkeypatch, failure):
    def fail(*_):
        raise failure

    export(tracked([0]), VIDEO, tmp_path, ["png"])
    before = contents(tmp_path)
    monkeypatch.setattr(label_maps, "write_nrrd", fail)
    with pytest.raises((EmasamError, KeyboardInterrupt)):
        export(tracked(range(4)), VIDEO, tmp_path, ["png", "nrrd"])
    assert contents(tmp_path) == before


@pytest.mark.parametrize("moves", range(7))
def test_an_export_stopped_while_files_are_moved_is_completed_by_the_next(tmp_path, monkeypatch, moves):
    replace, allowed = type(tmp_path).replace, iter(range(moves))

    def replace_until_stopped(source, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return replace(source, target)

    export(tracked(range(4)), VIDEO, tmp_path / "clean", ["png"])
    export(tracked([0, 3], (1, 2)), VIDEO, tmp_path / "out", ["png"])
    with monkeypatch.context() as patch:
        patch.setattr(type(tmp_path), "replace", replace_until_stopped)
        with pytest.raises(KeyboardInterrupt):
            export(tracked(range(4)), VIDEO, tmp_path / "out", ["png"])
    export(tracked(range(4)), VIDEO, tmp_path / "out", ["png"])
    assert contents(tmp_path / "out") == contents(tmp_path / "clean")


def test_a_lesions_name_never_becomes_a_path(tmp_path):
    export(tracked([0], (1, 2), {1: "../../away"}), VIDEO, tmp_path / "a" / "b", ["png", "nrrd", "slicer"])
    assert not any("away" in name for name in contents(tmp_path))


@pytest.mark.parametrize(("name", "cause"), [("jpeg", "Choose from png, "), ("dicom-seg", "not DICOM")])
def test_an_impossible_format_is_refused_before_tracking(tmp_path, name, cause):
    with pytest.raises(EmasamError, match=cause):
        check_export(VIDEO, tmp_path, [name])


def test_a_format_that_does_not_apply_leaves_the_others_to_be_written(tmp_path, caplog):
    paths = export(tracked([0]), VIDEO, tmp_path, ["dicom-seg", "png"])
    assert [path.name for path in paths if path.exists()] == ["frames.csv", "masks"]
    assert "not DICOM. The dicom-seg export is left out." in caplog.text


def test_a_users_own_table_of_frames_is_never_overwritten(tmp_path):
    (tmp_path / "frames.csv").write_text("frame,remark")
    with pytest.raises(EmasamError, match=r"frames\.csv is not an export"):
        export(tracked([0]), VIDEO, tmp_path)


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files as POSIX does")
@pytest.mark.parametrize("name", [name for name in FORMATS if name != "expected"])
def test_a_disk_that_fills_up_is_told_in_one_line(tmp_path, capfd, monkeypatch, name):
    import resource

    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # or a late import's would be left cut short
    video = open_video(save_dicom(tmp_path / "cine.dcm", cine(noise(4))))
    result, limits = tracked(range(4), (1, 2)), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (60, limits[1]))
    try:
        with pytest.raises(EmasamError, match="File too large"):
            export(result, video, tmp_path / "out", [name])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path / "out") == {}
    assert capfd.readouterr().err == ""
