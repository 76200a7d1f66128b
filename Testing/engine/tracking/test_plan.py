"""Which frames a run visits."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from emasam import Lesion, Prompt, Settings
from emasam.core.job import Checkpoint, Job
from emasam.core.plan import LesionPlan, plan
from emasam.core.video import VideoInfo

FRAMES = 12


def box(frame, **extra):
    return Prompt(frame, box=(1, 1, 5, 5), **extra)


def job_of(*lesions, **settings):
    by_label = {label: Lesion(prompts) for label, prompts in enumerate(lesions, start=1)}
    return Job(VideoInfo(FRAMES, 20, 20), by_label, Settings(**settings))


def finished(job, frames=range(FRAMES)):
    return {label: {frame: LesionPlan(job, label).digest(frame) for frame in frames} for label in job.lesions}


def planned(job, stored=None, *arguments, **options):
    now = finished(job)
    done = {label: {f for f in old if old[f] == now[label][f]} for label, old in (stored or {}).items()}
    return plan(job, done, *arguments, **options)


def visited(*arguments, **options):
    return [visit.frame for visit in planned(*arguments, **options).visits]


def test_tracking_runs_outward_from_the_prompt():
    assert visited(job_of([box(8)])) == [8, 9, 10, 11, 7, 6, 5, 4, 3, 2, 1, 0]


def test_lesions_share_each_visit():
    assert {visit.labels for visit in plan(job_of([box(3)], [box(3)])).visits} == {(1, 2)}


def test_a_finished_result_needs_nothing_even_after_renaming():
    job = job_of([box(3), box(7)])
    renamed = replace(job, lesions={1: replace(job.lesions[1], name="Other", color="#000000")})
    assert visited(renamed, finished(job)) == []


def test_a_correction_redoes_only_the_frames_beyond_it():
    before = finished(job_of([box(4), box(10)]))
    assert visited(job_of([box(4), box(10), box(7)]), before) == [7, 8, 9]
    assert visited(job_of([box(4), box(10), box(2)]), before) == [2, 1, 0]


def test_both_ways_also_redoes_the_frames_back_to_the_last_prompt():
    before = finished(job_of([box(4), box(9)]))
    assert visited(job_of([box(4), box(9, both_ways=True)]), before) == [9, 8, 7, 6, 5]


def test_a_correction_that_reaches_back_part_of_the_way_leaves_the_rest():
    assert visited(job_of([box(1), box(9, back_to=6)]), finished(job_of([box(1), box(9)]))) == [9, 8, 7, 6]
    assert visited(job_of([box(9), box(1, back_to=3)]), finished(job_of([box(9), box(1)]))) == [1, 2, 3]


def test_a_range_without_the_lesion_is_passed_over_and_tracking_goes_on_beyond_it():
    job = job_of([box(1), Prompt.not_visible(4, 9)])
    assert visited(job) == [1, 4, 8, 2, 3, 9, 10, 11, 0]
    assert [prompt.frame for prompt in LesionPlan(job, 1).stretch_at(9).anchors] == [1, 8]


def test_removing_a_correction_redoes_its_frames():
    assert visited(job_of([box(7)]), finished(job_of([box(7), box(10)]))) == [7, 8, 9, 10, 11]


def test_a_lone_click_is_read_after_the_box_that_explains_it():
    assert visited(job_of([box(6), Prompt(2, exclude=[(3, 3)])]))[:2] == [6, 2]


def test_not_visible_keeps_looking_for_the_last_lesion_shown():
    job = job_of([box(0), box(4), Prompt.not_visible(8)])
    assert [prompt.frame for prompt in LesionPlan(job, 1).stretch_at(9).anchors] == [4, 8]


def test_a_second_lesion_leaves_the_first_alone():
    visits = planned(job_of([box(3)], [box(5)]), finished(job_of([box(3)]))).visits
    assert {visit.labels for visit in visits} == {(2,)}


def test_other_settings_redo_everything():
    assert len(visited(job_of([box(3)], gamma=3), finished(job_of([box(3)])))) == FRAMES


def test_in_sam2_every_prompt_acts_on_every_frame():
    before = finished(job_of([box(4)], method="sam2"))
    assert sorted(visited(job_of([box(4), box(9)], method="sam2"), before)) == list(range(FRAMES))


def test_a_range_is_reached_from_the_prompt_and_no_further():
    assert visited(job_of([box(3)]), frames=range(5, 7)) == [3, 4, 5, 6]


def test_a_stretch_resumes_from_its_checkpoint():
    job = job_of([box(0)])
    checkpoint = Checkpoint(LesionPlan(job, 1).digest(5), 5, b"")
    assert visited(job, finished(job, range(8)), [checkpoint]) == [0, *range(6, FRAMES)]


def test_a_checkpoint_is_not_used_across_a_gap():
    job = job_of([box(0)])
    checkpoint = Checkpoint(LesionPlan(job, 1).digest(5), 5, b"")
    assert visited(job, finished(job, [0, 1, 4, 5]), [checkpoint]) == list(range(FRAMES))


@given(
    st.lists(
        st.tuples(st.integers(0, FRAMES - 1), st.integers(0, 3)), min_size=1, unique_by=lambda mark: mark[0]
    ),
    st.sampled_from(["guarded", "paper"]),
)
def test_every_frame_is_visited_once_whatever_the_prompts(marks, method):
    kinds = [box, Prompt.not_visible, lambda f: box(f, both_ways=True), lambda f: Prompt(f, exclude=[(2, 2)])]
    prompts = [kinds[kind](frame) for frame, kind in marks[1:]] + [box(marks[0][0])]
    assert sorted(visited(job_of(prompts, method=method))) == list(range(FRAMES))
