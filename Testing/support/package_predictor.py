"""The `sam2` package's own video predictor, as an oracle and as the benchmarks' baseline."""

from pathlib import Path

import numpy as np
import torch
from sam2.build_sam import build_sam2_video_predictor

from emasam.core.prompts import Prompt
from emasam.model import catalog
from emasam.model.weights import read_tensors


def build_predictor(size: int, device: str = "cpu", name: str = "tiny", **options: bool) -> torch.nn.Module:
    release, grid = catalog.RELEASES[name], [size // 16] * 2
    predictor = build_sam2_video_predictor(
        f"configs/sam2.1/{release.config}",
        device=str(device),
        hydra_overrides_extra=[
            f"++model.image_size={size}",
            *(
                f"++model.memory_attention.layer.{kind}_attention.feat_sizes={grid}"
                for kind in ("self", "cross")
            ),
        ],
        **options,
    )
    predictor.load_state_dict(read_tensors(catalog.download(release)))
    predictor.fill_hole_area = 0
    return predictor


def add_prompt(predictor: torch.nn.Module, state: dict, prompt: Prompt, shape: tuple[int, int]) -> None:
    if prompt.mask:
        predictor.add_new_mask(state, prompt.frame, 1, prompt.mask.to_array(*shape))
        return
    points = [*prompt.include, *prompt.exclude] or None
    labels = [1] * len(prompt.include) + [0] * len(prompt.exclude) or None
    predictor.add_new_points_or_box(state, prompt.frame, 1, points, labels, box=prompt.box)


def predict(predictor: torch.nn.Module, folder: Path, prompts: list[Prompt]) -> dict[int, np.ndarray]:
    """Every frame's mask, with the state reset for each direction."""
    state = predictor.init_state(str(folder))
    masks = {}
    for reverse in (False, True):
        predictor.reset_state(state)
        for prompt in prompts:
            add_prompt(predictor, state, prompt, (state["video_height"], state["video_width"]))
        for frame, _, logits in predictor.propagate_in_video(state, prompts[0].frame, reverse=reverse):
            masks[frame] = (logits[0, 0] > 0).cpu().numpy()
    return masks
