"""Fine-tuning the ultrasound weights on simulated clips, at a size that takes seconds."""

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
from emasam.core.job import ModelInfo
from emasam.datasets.stills import read_stills
from emasam.model.cpu_runtime import CpuRuntime
from emasam.model.encoder import Encoder
from emasam.model.loading import Weights
from emasam.model.network import Model
from emasam.model.tuned_header import read_header
from emasam.simulation.moving_stills import Target, Warp
from emasam.tracking.memory_bank import Anchor, Memory, MemoryBank, thinning_weights
from emasam.training import fitting
from emasam.training.episodes import Batches, make_episode
from emasam.training.learner import Learner
from emasam.training.losses import BatchLoss
from emasam.training.sources import ClipSource, Scan, StillSource
from emasam.training.validation import Scores
from support.clips import save, simulated
from support.notices import Notices

SETTINGS, RECIPE = Settings(size=128, device="cpu"), Recipe(steps=24, learning_rate=2e-4)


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
    assert (read_header(tuning[0]).base, model.size) == ("small", 128)
    assert isinstance(model.runtime, CpuRuntime)


def test_the_papers_confidence_comes_from_the_tuned_head(tuning):
    network, additions = Weights.find(str(tuning[0])).load(128)
    assert additions.confidence_head(torch.ones(1024)).abs() > 0
    model = Model(network, ModelInfo("tuned", "", 128, "cpu", "float32", ""), additions)
    features = model.encode([torch.zeros(128, 128, 3, dtype=torch.uint8)])[0]
    before = model.decode_mask(features, torch.ones(128, 128)).presence
    additions.confidence_head[2].bias += 3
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


def test_tuning_starts_from_the_ultrasound_weights_and_its_file_needs_only_the_released_ones(tmp_path):
    start, cpu = Weights.find("ultrasound"), torch.device("cpu")
    learner = Learner(start, [128], Recipe(adapter_rank=2), cpu)
    optimiser = torch.optim.Adam([each for group, _ in learner.parameter_groups() for each in group], 3e-3)
    batch = Batches([ClipSource(simulated(frames=2))], [1], [128], episodes=1, seed=0)[0]
    sum(BatchLoss(learner, batch, SETTINGS).parts().values()).backward()
    optimiser.step()
    learner.write(out := tmp_path / "a.safetensors", 128)
    assert read_header(out).base == "small"
    (stored, _), (shipped, _), pixels = Weights.find(str(out)).load(128), start.load(128), batch.pixels[0, :1]
    merged = Encoder(stored)(pixels).coarse
    torch.testing.assert_close(merged, learner.steps[128].encoder(pixels).coarse, rtol=0, atol=3e-3)
    assert (merged - Encoder(shipped)(pixels).coarse).abs().max() > 0.01
    name = "memory_attention.layers.0.linear1.weight"
    torch.testing.assert_close(
        stored.get_parameter(name), learner.network.get_parameter(name), rtol=0, atol=5e-4
    )


def test_a_batch_of_smaller_pictures_has_more_episodes():
    batches = Batches([ClipSource(simulated(frames=2))], [1], [128, 64, 256], episodes=1, seed=0)
    assert [len(batches[step].pixels) for step in range(3)] == [1, 4, 1]


def test_training_recalls_what_the_frame_loop_recalls():
    learner = Learner(Weights.find("tiny"), [128], Recipe(), torch.device("cpu"))
    model = Model(learner.network, ModelInfo("tiny", "", 128, "cpu", "float32", ""))
    loss = BatchLoss(learner, Batches([ClipSource(simulated(frames=2))], [1], [128], 1, 0)[0], SETTINGS)
    torch.manual_seed(0)
    logits, pointers = torch.full((32, 32), -1.0).index_fill(1, torch.tensor(0), 1), torch.randn(4, 256)
    memories = [Memory.whole(torch.randn(64, 64)) for _ in range(3)]
    bank, thinned = MemoryBank(model), [memory.thinned(logits, torch.clone) for memory in memories]
    for time in (1, 2):
        bank.add(time, thinned[time], pointers[time])
    weights, kept = thinning_weights(logits).view(1, -1), torch.tensor([True])
    batched = [
        ((m.values.float()[None], weights), pointers[[t]], torch.tensor([t]), kept)
        for t, m in enumerate(memories)
    ]
    theirs = bank.recall(3, [Anchor(0, thinned[0], pointers[0])], pointers[3])
    for ours, expected in zip(loss._recall(batched, torch.tensor([3]), pointers[[3]]), theirs, strict=True):
        torch.testing.assert_close(ours.view_as(expected), expected)


def test_runs_from_sparse_labels_start_and_end_on_a_label():
    clip = simulated(frames=200)
    source = ClipSource(replace(clip, reference={frame: clip.reference[frame] for frame in (0, 90, 199)}))
    for seed in range(8):
        run = source.run(128, np.random.default_rng(seed))
        assert None not in (run.masks[0], run.masks[-1])
        assert (len(run.frames), run.masks[1]) == (6, None)


def test_stills_are_set_in_motion_with_masks_that_stay_on_the_lesion(tmp_path):
    disc = np.hypot(*np.ogrid[-60:68, -70:90]) < 22
    for part, picture in (("images", np.where(disc, 20, 160)), ("masks", 255 * disc)):
        (tmp_path / part).mkdir()
        Image.fromarray(picture.astype(np.uint8)).save(tmp_path / part / "a.png")
    (still,) = read_stills(tmp_path)
    target = Target(still.image, still.mask)
    warp = Warp(target, np.ones(2), 96, np.random.default_rng(0))
    drawn = [
        (warp.sample(target.image, target.mask, at, True), warp.coverage(target, at))
        for at in map(warp.places, (0, 2))
    ]
    assert all(picture[inside > 250].max() < 30 for picture, inside in drawn)
    assert (drawn[0][1] != drawn[1][1]).mean() > 0.01
    episode = make_episode(StillSource([Scan.of(still)]), 96, np.random.default_rng(0))
    assert (episode.pixels.shape, episode.visibility[0]) == ((8, 96, 96, 3), 1)
    (tmp_path / "masks" / "a.png").rename(tmp_path / "masks" / "b.png")
    with pytest.raises(EmasamError, match=r"a\.png has no mask"):
        read_stills(tmp_path)


def test_a_second_lesion_of_a_validation_video_is_not_trained_on(clips, tmp_path):
    for name in ("nodule", "vessel"):
        shutil.copytree(clips / "patient 0", tmp_path / name)
    with pytest.raises(EmasamError, match="at least two videos"):
        emasam.finetune(tmp_path, tmp_path / "a.safetensors", validate_on=[tmp_path / "vessel"])


def test_weights_are_never_overwritten(clips, tuning):
    with pytest.raises(EmasamError, match="choose another name"):
        emasam.finetune(clips, tuning[0])


def test_each_way_of_being_worse_is_named():
    before = Scores(dice=0.8, missed=0.01, false_masks=None, brier=0.02)
    assert Scores(0.9, 0.0, None, 0.02).worse_than(before) == []
    assert Scores(0.7, 0.01, 0.1, 0.1).worse_than(before) == ["a lower Dice", "more false masks"]
