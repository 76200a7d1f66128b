"""Fine-tuning the real tiny weights on simulated clips, at a size that takes seconds."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from scipy.ndimage import maximum_filter

import emasam
from emasam import EmasamError, Mask, Recipe, Settings, load_model
from emasam.core.job import Engine
from emasam.model import tuned
from emasam.model.cpu_runtime import CpuRuntime
from emasam.model.encoder import Encoder
from emasam.model.loading import Weights
from emasam.model.network import Model
from emasam.tracking.confidence import Cues, Head
from emasam.tracking.feature_cache import FeatureCache
from emasam.training import fitting
from emasam.training.calibration import undoing
from emasam.training.lessons import Source, read_stills
from emasam.training.student import Student
from emasam.training.validation import Scores
from support.clips import save, simulated
from support.notices import Notices

SETTINGS, RECIPE = Settings(model="tiny", size=128, device="cpu"), Recipe(steps=24, learning_rate=2e-4)


def grown(clip):
    """A labelling style that the base model can't know: a margin around the lesion."""
    masks = {f: Mask.from_array(maximum_filter(m.to_array(128, 160), 9)) for f, m in clip.reference.items()}
    return replace(clip, reference=masks, prompt=emasam.Prompt(0, box=masks[0].box))


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    for seed in range(2):
        save(grown(simulated(frames=8, seed=seed)), folder / f"patient {seed}")
    return folder


@pytest.fixture(scope="module")
def tuning(clips, tmp_path_factory):
    out = tmp_path_factory.mktemp("tuned") / "thyroid.safetensors"
    return out, emasam.finetune(clips, out, SETTINGS, RECIPE)


def test_tuning_learns_a_labelling_style_and_shows_it_on_a_clip_kept_out(tuning):
    out, report = tuning
    assert sorted(report.trained_on + report.validated_on) == ["patient 0", "patient 1"]
    assert report.after.dice > report.before.dice + 0.02
    assert np.median(report.losses[-8:]) < np.median(report.losses[:8])  # an occluded step costs far more
    assert Image.open(report.loss_curve).width > 300
    assert sorted(file.name for file in out.parent.iterdir()) == ["thyroid.loss.png", out.name]
    assert out.stat().st_size < 25e6


def test_the_file_names_its_base_and_size_and_runs_on_the_fast_path(tuning):
    model = load_model(Settings(model=str(tuning[0]), device="cpu"))
    assert (tuned.read_header(tuning[0]).base, model.size) == ("tiny", 128)
    assert isinstance(model.runtime, CpuRuntime)


def test_the_papers_confidence_comes_from_the_tuned_head(tuning):
    network = Weights.find(str(tuning[0])).network(128)
    assert network.confidence_head(torch.ones(1024)).abs() > 0
    model = Model(network, Engine("tuned", "", 128, "cpu", "float32", ""))
    features = model.encode([torch.zeros(128, 128, 3, dtype=torch.uint8)])[0]
    before = model.decode_mask(features, torch.ones(128, 128)).presence
    network.confidence_head[2].bias += 3
    torch.testing.assert_close(model.decode_mask(features, torch.ones(128, 128)).presence, before + 3)


def test_a_result_is_not_reused_once_its_weights_file_has_changed(tuning, tmp_path):
    clip, weights = simulated(frames=2), shutil.copy(tuning[0], tmp_path)
    emasam.track(
        clip.video, clip.prompt, settings := Settings(model=weights, device="cpu"), out=tmp_path
    ).close()
    with (tmp_path / tuning[0].name).open("ab") as file:
        file.write(b"retuned")
    with pytest.raises(EmasamError, match="other weights"):
        emasam.track(clip.video, clip.prompt, settings, out=tmp_path)


def test_a_stopped_run_resumes_to_the_same_weights(clips, tuning, tmp_path, monkeypatch):
    class Stop(Notices):
        def progress(self, done, total):
            if done == 5:
                monkeypatch.setattr(fitting, "CHECKPOINT_SECONDS", 0)
            if done == 6:
                monkeypatch.undo()
                raise KeyboardInterrupt

    out = tmp_path / tuning[0].name
    with pytest.raises(KeyboardInterrupt):
        emasam.finetune(clips, out, SETTINGS, RECIPE, listener=Stop())
    with pytest.raises(EmasamError, match="other clips or options"):
        emasam.finetune(clips, out, SETTINGS, replace(RECIPE, steps=25))
    report = emasam.finetune(clips, out, SETTINGS, RECIPE, listener=(notices := Notices()))
    assert notices.heard[0] == "Resuming after step 6."
    assert report.losses == tuning[1].losses
    torch.testing.assert_close(load_file(out), load_file(tuning[0]), rtol=0, atol=0)


def test_adapters_learn_and_are_merged_when_the_file_is_loaded(tmp_path):
    base, weights = load_model(SETTINGS), Weights.find("tiny")
    student = Student(weights.network(128), base, FeatureCache(0), adapter_rank=2)
    student.loss(Source(simulated(frames=2)).lesson(np.random.default_rng(0)), SETTINGS).backward()
    torch.optim.Adam(student.learning.values(), 1e-2).step()
    header = tuned.Header("tiny", weights.identity, 128, adapted_encoder=True, version="")
    tuned.write(out := tmp_path / "a.safetensors", header, student.changes() | {tuned.GUARD: Head.of().table})
    pixels = torch.from_numpy(simulated().video.read(0)[:128, :128, None].repeat(3, axis=2))[None]
    merged = Encoder(Weights.find(str(out)).network(128))(pixels).coarse
    torch.testing.assert_close(merged, student.encoder(pixels).coarse, rtol=0, atol=1e-3)
    assert (merged - base.encoder(pixels).coarse).abs().max() > 0.01
    assert Weights.find(str(out)).encoder_identity != weights.identity


def test_lessons_from_sparse_labels_start_and_end_on_a_label():
    clip = simulated(frames=200)
    source = Source(replace(clip, reference={frame: clip.reference[frame] for frame in (0, 90, 199)}))
    for seed in range(8):
        lesson = source.lesson(np.random.default_rng(seed))
        assert None not in (lesson.masks[0], lesson.masks[-1])
        assert (len(lesson.frames), lesson.masks[1]) == (6, None)


def test_a_still_is_a_lesson_of_one_frame(clips, tmp_path):
    for part, source in (("images", "frames"), ("masks", "masks")):
        shutil.copytree(clips / "patient 0" / source, tmp_path / part)
    stills = read_stills(tmp_path)
    lesson = Source(stills[3]).lesson(np.random.default_rng(0))
    assert (len(stills), len(lesson.frames), lesson.masks[0].area) == (8, 1, stills[3].reference[0].area)
    (tmp_path / "masks" / "00002.png").unlink()
    with pytest.raises(EmasamError, match=r"00002\.png has no mask"):
        read_stills(tmp_path)


def test_a_second_lesion_of_a_validation_video_is_not_trained_on(clips, tmp_path):
    for name in ("nodule", "vessel"):
        shutil.copytree(clips / "patient 0", tmp_path / name)
    with pytest.raises(EmasamError, match="at least two videos"):
        emasam.finetune(tmp_path, tmp_path / "a.safetensors", validate_on=[tmp_path / "vessel"])


def test_weights_are_never_overwritten_nor_tuned_twice(clips, tuning, tmp_path):
    with pytest.raises(EmasamError, match="choose another name"):
        emasam.finetune(clips, tuning[0])
    with pytest.raises(EmasamError, match="tuned already"):
        emasam.finetune(clips, tmp_path / "b.safetensors", Settings(model=str(tuning[0]), device="cpu"))


def test_the_confidence_is_the_same_after_tuning_has_stretched_and_moved_its_cues():
    head, before = (
        Head.of(),
        torch.randn(50, len(Cues._fields), generator=torch.Generator().manual_seed(0)) / 9,
    )
    after = before * torch.linspace(1, 3, before.shape[1]) + 2
    assert not torch.allclose(head.probability(after), head.probability(before), atol=0.1)
    calibrated = undoing(head, before, after)
    torch.testing.assert_close(calibrated.probability(after), head.probability(before), rtol=0, atol=1e-3)


def test_each_way_of_being_worse_is_named():
    before = Scores(dice=0.8, missed=0.01, false_masks=None, brier=0.02)
    assert Scores(0.9, 0.0, None, 0.02).worse_than(before) == []
    assert Scores(0.7, 0.01, 0.1, 0.1).worse_than(before) == ["a lower Dice", "more false masks"]
