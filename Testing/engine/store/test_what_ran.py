"""Outlines are up to date by what really made them, and a stored result is what it claims."""

import random
from dataclasses import replace

import pytest

from emasam import Editor, EmasamError, Mask, Outline, Prompt, Result, Settings, State
from emasam.core.job import Answer, Checkpoint, Run
from emasam.store.runs import settings_to_load
from support.answers import BOX, MODEL, answer_all, boxed
from support.clips import rectangle
from support.data import ROOT

NEW_DEFAULT = replace(MODEL, model="ultrasound", weights="shipped")


@pytest.mark.parametrize(
    "named",
    [{"device": "cpu"}, {"device": "cuda"}, {"quality": "balanced"}, {"model": "small", "size": 384}],
)
def test_naming_what_auto_chose_or_another_device_outdates_nothing(named):
    editor = boxed()
    answer_all(editor)
    editor.set_settings(Settings(**named))
    assert not editor.result.pending().visits


@pytest.mark.parametrize(
    "other", [{"quality": "best"}, {"model": "tiny"}, {"size": 512}, {"precision": "int8"}, {"gamma": 3}]
)
def test_another_model_or_method_outdates_everything_until_it_is_taken_back(other):
    editor = boxed()
    answer_all(editor)
    editor.set_settings(Settings(**other))
    assert len(editor.result.out_of_date()) == 20
    editor.set_settings(Settings())
    assert not editor.result.out_of_date()


def test_going_back_to_auto_keeps_the_outlines_if_the_same_model_runs():
    editor = boxed(quality="balanced")
    answer_all(editor)
    editor.set_settings(Settings())
    assert answer_all(editor) == []


def test_a_result_goes_on_with_its_own_weights_and_size():
    editor = boxed()
    assert settings_to_load(editor.result).model is None
    answer_all(editor, frames=range(5))
    wanted = settings_to_load(editor.result)
    assert (wanted.model, wanted.size, wanted.quality, wanted.device) == ("small", 384, "balanced", "auto")
    assert editor.start_run(replace(MODEL, device="cuda")).job.settings.quality == "balanced"
    editor.set_settings(Settings(method="sam2"))
    assert settings_to_load(editor.result).model is None


@pytest.mark.parametrize("other", [NEW_DEFAULT, replace(MODEL, size=512, device="cuda")])
def test_outlines_of_two_models_are_never_up_to_date_together(other):
    editor = boxed(10)
    answer_all(editor)
    editor.set_prompt(1, Prompt(18, box=BOX), reach_back=False)
    answer_all(editor, other, frames=range(18, 20))
    assert editor.result.out_of_date() == set(range(18))
    editor.undo()
    assert editor.result.out_of_date() == {18, 19}


def test_tracking_anew_takes_the_default_weights_even_beside_accepted_outlines():
    editor = boxed()
    answer_all(editor)
    editor.accept(1, range(3, 6))
    editor.discard_outlines()
    assert settings_to_load(editor.result).model is None
    answer_all(editor, NEW_DEFAULT)
    editor.unaccept(1)
    assert editor.result.out_of_date() == {3, 4, 5}


def test_an_answer_revises_earlier_frames_and_a_resumed_run_revises_them_too():
    editor = boxed()
    run, seen = editor.start_run(MODEL), Outline(1, 0, rectangle(*BOX), 1, State.VISIBLE)
    digest = editor.result.lesion_plan(1).digest(1)
    run.add(Answer((replace(seen, prompted=True),)))
    run.add(Answer((replace(seen, frame=1, examined=False),), (Checkpoint(digest, 1, b"memory"),)))
    run.add(Answer((replace(seen, frame=2),)))
    run.finish()
    run = editor.start_run(MODEL)
    assert ([visit.frame for visit in run.visits[:3]], len(run.checkpoints)) == ([0, 2, 3], 1)
    hidden = Outline(1, 1, Mask(), 0.2, State.HIDDEN, expected=rectangle(*BOX), expected_margin=2.5)
    assert run.add(Answer((replace(hidden, frame=2), hidden))) == {(1, 1), (1, 2)}
    assert Result.from_bytes(editor.result.to_bytes()).outline(1) == hidden
    assert not editor.start_run(replace(MODEL, precision="float32")).checkpoints


def test_tracking_fills_the_gaps_between_outlines_that_were_made_live_and_keeps_those():
    editor, shown = boxed(), rectangle(1, 1, 9, 9)
    outlines = tuple(Outline(1, frame, shown, 1, State.VISIBLE, frame == 0) for frame in range(0, 20, 3))
    editor.result.add(Answer(outlines), Run.of(Settings(), MODEL, live=True))
    answer_all(editor)
    assert [o.frame for o in editor.result.outlines() if o.mask == shown] == list(range(0, 20, 3))
    assert not editor.result.pending().visits


@pytest.mark.parametrize("version", [1, 2])
def test_a_flipped_bit_gives_one_line_that_names_the_file_or_changes_no_outline(tmp_path, version):
    file = ROOT / "Testing" / "fixtures" / "1.0.0" / "result.emasam"
    sound = Result.load(file)
    data, expected = (
        file.read_bytes() if version == 1 else sound.to_bytes(),
        [o.mask for o in sound.outlines()],
    )
    used, messages = [place for place, byte in enumerate(data) if byte], []
    for place in random.Random(0).sample(used, 150):
        damaged = bytearray(data)
        damaged[place] ^= 1 << place % 8
        (tmp_path / "result.emasam").write_bytes(damaged)
        try:
            result = Result.load(tmp_path)
        except EmasamError as error:
            messages.append(str(error))
            continue
        result.pending(), result.runs(), list(result.outlines(3))
        # Format 1 has no checksums.
        assert version == 1 or (result.job, [o.mask for o in result.outlines()]) == (sound.job, expected)
    assert len(messages) > 75
    assert all("result.emasam" in message and "\n" not in message for message in messages)


def test_an_open_result_shows_what_another_program_has_written_since(tmp_path):
    editor = boxed()
    answer_all(editor)
    editor.result.save(tmp_path)
    with Result.open(tmp_path) as watching:
        assert watching.accepted_frames() == []
        with Result.open(tmp_path) as other:
            Editor(other).accept(1, range(3, 5))
        assert watching.accepted_frames() == [3, 4]
