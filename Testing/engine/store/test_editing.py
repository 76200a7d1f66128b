"""Changes to a result, and their undoing."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emasam import EmasamError, Lesion, Mask, Prompt, Result, Settings, State
from emasam.core.outlines import Author
from emasam.core.prompts import clicks_along
from emasam.editing.editor import Editor
from emasam.store import history
from support.answers import BOX, MODEL, answer_all, boxed
from support.clips import rectangle

ELSEWHERE = (60, 40, 90, 70)


def tracked(**options):
    editor = boxed()
    answer_all(editor, **options)
    return editor


def contents(result):
    return result.job, {label: (list(result.outlines(label)), result.statuses(label)) for label in (1, 2, 3)}


def prompt_on(editor, frame):
    return editor.result.job.lesions[1].prompt_on(frame)


def test_a_click_on_a_tracked_frame_starts_from_its_outline_unless_it_is_on_something_else():
    editor = tracked()
    editor.add_to_prompt(1, Prompt(5, exclude=[(38, 38)]))
    editor.add_to_prompt(1, Prompt(5, include=[(18, 30)]))
    editor.add_to_prompt(1, Prompt(5, include=[(17, 25)]))
    refined = prompt_on(editor, 5)
    assert (refined.mask, refined.include) == (rectangle(*BOX), ((18, 30), (17, 25)))
    editor.add_to_prompt(1, Prompt(5, box=ELSEWHERE))
    editor.add_to_prompt(1, Prompt(9, include=[(80, 60)]))
    assert prompt_on(editor, 5).mask is prompt_on(editor, 9).mask is None


def test_a_painted_mask_is_stored_at_once_and_outlives_the_clicks_that_refined_it():
    editor, painted = tracked(), rectangle(*ELSEWHERE)
    editor.set_prompt(1, Prompt(5, mask=painted))
    assert (editor.result.outline(5).mask, editor.result.outline(5).author) == (painted, Author.PAINTED)
    editor.add_to_prompt(1, Prompt(5, box=BOX))
    assert prompt_on(editor, 5).mask == painted
    answer_all(editor)
    assert editor.result.outline(5).author is Author.MARKED
    editor.remove_points(1, 5)
    assert editor.result.outline(5).mask == painted


def test_not_visible_takes_a_range_that_a_later_prompt_divides():
    editor = tracked()
    editor.set_prompt(1, Prompt.not_visible(5, 12))
    answer_all(editor)
    hidden = [status for status in editor.result.statuses() if status.state is State.HIDDEN]
    assert [(status.frame, status.is_doubtful) for status in hidden] == [(f, False) for f in range(5, 12)]
    editor.set_prompt(1, Prompt(8, box=BOX))
    answer_all(editor)
    assert [o.frame for o in editor.result.outlines() if not o.mask] == [5, 6, 7, 9, 10, 11]
    editor.remove_prompts(1, range(5, 8))
    answer_all(editor)
    assert [o.frame for o in editor.result.outlines() if not o.mask] == [9, 10, 11]


@pytest.mark.parametrize(
    ("hidden", "box", "accepted", "first_redone"),
    [
        (range(11, 20), BOX, None, 11),  # through the doubtful stretch that it lies in
        (range(4, 7), ELSEWHERE, None, 4),  # to where the model lost the lesion
        ((), ELSEWHERE, None, 1),  # a bad start
        ((), BOX, None, 15),  # confident outlines of the same thing stay
        ((15,), BOX, None, 15),  # also if only this frame had none
        (range(3, 20), BOX, 9, 10),
    ],
)
def test_a_correction_redoes_what_it_may_improve_on_both_sides(hidden, box, accepted, first_redone):
    editor = tracked(hidden=hidden)
    if accepted:
        editor.accept(1, accepted)
    editor.set_prompt(1, Prompt(15, box=box))
    assert sorted(answer_all(editor)) == list(range(first_redone, 20))
    assert not editor.result.pending().visits


def test_undo_takes_back_a_correction_with_the_tracking_that_it_caused():
    editor = tracked(hidden=range(11, 20))
    before = contents(editor.result)
    editor.set_prompt(1, Prompt(15, box=ELSEWHERE))
    answer_all(editor, box=ELSEWHERE, joined=True)
    after = contents(editor.result)
    reopened = Editor(Result.from_bytes(editor.result.to_bytes()))
    assert (reopened.undo_title, reopened.undo(), contents(reopened.result)) == ("Box", True, before)
    assert (reopened.redo(), contents(reopened.result), reopened.redo()) == (True, after, False)


def test_accepted_outlines_survive_settings_weights_runs_and_their_prompt():
    editor = tracked(hidden=[6])
    assert editor.accept(1, range(4, 8)) == 4
    accepted = [editor.result.outline(frame) for frame in range(4, 8)]
    editor.set_settings(Settings(method="sam2", model="large", gamma=5))
    assert editor.result.out_of_date() == set(range(20)) - set(range(4, 8))
    answer_all(editor, replace(MODEL, model="large", weights="other"), ELSEWHERE)
    assert editor.result.outline(8).mask == rectangle(*ELSEWHERE)
    editor.discard_outlines()
    editor.remove_prompts(1)
    assert list(editor.result.outlines()) == accepted
    assert editor.unaccept(1, 5) == 1
    assert editor.result.out_of_date() == {5}


def test_a_prompt_on_an_accepted_frame_is_the_later_word():
    editor = tracked()
    editor.accept(1)
    editor.set_prompt(1, Prompt(5, box=ELSEWHERE))
    assert answer_all(editor, box=ELSEWHERE) == [5]
    assert editor.result.outline(5).mask == rectangle(*ELSEWHERE)


def test_what_the_model_found_is_no_persons_word_and_gives_way_to_a_box_elsewhere():
    editor = boxed()
    editor.set_lesions({1: Lesion([Prompt(3, mask=rectangle(*BOX), proposed=True)])})
    answer_all(editor)
    assert {status.author for status in editor.result.statuses()} == {Author.MODEL}
    assert editor.result.is_unreviewed()
    editor.discard_outlines()
    assert len(answer_all(editor)) == len(editor.result.statuses()) == 20
    editor.set_prompt(1, Prompt(9, box=ELSEWHERE))
    assert editor.result.job.lesions[1].prompts == (Prompt(9, box=ELSEWHERE),)
    assert not editor.result.is_unreviewed()


def test_listeners_hear_once_of_a_step_and_only_prompts_and_settings_stop_a_run():
    changes = []
    editor = Editor(tracked().result, changes.append)
    with editor.step("Paint"):
        editor.set_prompt(1, Prompt(3, mask=rectangle(*BOX)))
        editor.set_prompt(1, Prompt(4, mask=rectangle(*BOX)))
    editor.restyle(1, name="Nodule")
    editor.restyle(1, name="Nodule")
    editor.accept(1, 9)
    assert [(set(c.places), c.stops_run) for c in changes] == [
        ({(1, 3), (1, 4)}, True),
        (set(), False),
        ({(1, 9)}, False),
    ]
    assert editor.result.history.titles() == ["Track", "Paint", "Rename lesion", "Accept"]


def test_a_prompt_outside_the_scan_area_sets_it_aside_while_it_stays():
    editor, area = boxed(), rectangle(10, 10, 50, 50)
    editor.result.job = replace(editor.result.job, scan_area=area)
    editor.set_prompt(1, Prompt(5, box=ELSEWHERE))
    assert Result.from_bytes(editor.result.to_bytes()).job.scan_area is None
    editor.remove_prompts(1, 5)
    assert editor.result.job.scan_area == area


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        (Prompt(1, box=(0.2, 0.3, 0.6, 0.7)), "in fractions"),
        (Prompt(1, include=[(0.5, 0.4)]), "in fractions"),
        (Prompt(1, box=(60, 50, 400, 300)), "Most of the box"),
        (Prompt.not_visible(15, 21), "frames 0 to 19"),
    ],
)
def test_a_prompt_for_another_picture_is_refused_and_changes_nothing(prompt, message):
    editor = boxed()
    with pytest.raises(EmasamError, match=message):
        editor.set_prompt(1, prompt)
    assert editor.undo_title is None


@pytest.mark.parametrize(
    "damage",
    [(rb'"box": [20.0', rb'"box": [21.0'), (rb"\"box\": [20.0", rb"\"box\": [21.0"), (b"384", b"385")],
)
def test_a_changed_digit_in_a_prompt_its_history_or_a_run_is_refused(damage):
    editor = tracked()
    editor.set_prompt(1, Prompt(5, box=ELSEWHERE))
    with pytest.raises(EmasamError, match=r"is damaged.*its prompts, settings or history"):
        Result.from_bytes(editor.result.to_bytes().replace(*damage))


def test_outlines_that_are_out_of_date_are_blank_as_an_array_and_can_be_left_unaccepted():
    editor = tracked()
    editor.set_prompt(1, Prompt(15, box=ELSEWHERE), reach_back=False)
    assert editor.result.masks().any(axis=(1, 2)).tolist() == [True] * 15 + [False] * 5
    assert editor.accept(1, only_up_to_date=True) == 15


def test_history_is_bounded_but_keeps_the_newest_steps(monkeypatch):
    monkeypatch.setattr(history, "MAX_BYTES", 1000)
    editor = tracked()
    for _ in range(10):
        editor.accept(1)
        editor.unaccept(1)
    assert 4 <= len(editor.result.history.titles()) <= 6


def test_a_scribble_becomes_a_few_clicks_along_it():
    assert clicks_along([(0, 5), (50, 5), (100, 5)]) == tuple((x, 5) for x in (10, 30, 50, 70, 90))
    assert clicks_along([(3, 4)]) == ((3, 4),)


def test_a_lasso_and_a_range_survive_being_stored():
    lesion = Lesion([Prompt(0, lasso=[(5, 5), (30, 8), (12, 40)]), Prompt.not_visible(3, 9)])
    editor = boxed()
    editor.set_lesions({1: lesion})
    assert Result.from_bytes(editor.result.to_bytes()).job.lesions == {1: lesion}
    assert lesion.origin.bounds == (5, 5, 31, 41)


EDITS = [
    lambda editor, label, frame: editor.add_to_prompt(label, Prompt(frame, box=ELSEWHERE)),
    lambda editor, label, frame: editor.add_to_prompt(label, Prompt(frame, exclude=[(30, 30)])),
    lambda editor, label, frame: editor.set_prompt(label, Prompt(frame, mask=rectangle(1, 1, 9, 9))),
    lambda editor, label, frame: editor.set_prompt(label, Prompt(frame, mask=Mask(), stop=frame + 4)),
    lambda editor, label, frame: editor.remove_prompts(label, range(frame, frame + 3)),
    lambda editor, label, frame: editor.accept(label, range(frame, frame + 3)),
    lambda editor, label, frame: editor.set_settings(Settings(gamma=frame, size=128 + 32 * (frame % 2))),
    lambda editor, label, frame: editor.add_lesion() if label < 3 else editor.remove_lesion(label),
    lambda editor, label, frame: answer_all(editor, box=(frame, 5, 50, 50), hidden=[frame]),
]


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(EDITS), st.integers(0, 2), st.integers(0, 16)), max_size=12))
def test_any_edits_are_undone_and_redone_through_the_states_that_they_passed(edits):
    editor = tracked()
    result, states = editor.result, [contents(editor.result)]
    for edit, choice, frame in edits:
        newest, labels = result.history.newest, list(result.job.lesions)
        edit(editor, labels[choice % len(labels)], frame)
        if result.history.newest != newest:
            states.append(contents(result))
    for state in states[-2::-1]:
        editor.undo()
        assert contents(result) == state
    for state in states[1:]:
        editor.redo()
        assert contents(result) == state
