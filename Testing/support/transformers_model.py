"""transformers' SAM 2 video model, as a second oracle and a baseline for speed."""

from collections.abc import Iterator

import torch
from transformers import Sam2VideoConfig, Sam2VideoInferenceSession, Sam2VideoModel

from emasam.core.prompts import Box
from emasam.core.video import Video
from emasam.model import catalog
from emasam.tracking.view import View


def follow(
    clip: Video, box: Box, size: int, frames: int, device: str = "cpu", dtype: torch.dtype = torch.float32
) -> Iterator[torch.Tensor]:
    """The tiny model's logits on each frame, from a box on the first."""
    tiny, view = catalog.RELEASES["tiny"], View.of(clip.info, size)
    config = Sam2VideoConfig.from_pretrained(tiny.repository, revision=tiny.revision)
    config.image_size = config.prompt_encoder_config.image_size = size
    config.vision_config.backbone_feature_sizes = [[size // stride] * 2 for stride in (4, 8, 16)]
    config.memory_attention_rope_feat_sizes = [size // 16] * 2
    model = Sam2VideoModel.from_pretrained(tiny.repository, revision=tiny.revision, config=config)
    model.to(device, dtype).eval()
    pixels = torch.stack([view.pixels(clip.read(frame)) for frame in range(frames)]) / 255
    video = (pixels - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    places = dict.fromkeys(("inference_device", "inference_state_device", "video_storage_device"), device)
    session = Sam2VideoInferenceSession(video.permute(0, 3, 1, 2), size, size, dtype=dtype, **places)
    corners = view.points([box[:2], box[2:]])[None, None]
    marks = {"point_coords": corners, "point_labels": torch.tensor([[[2, 3]]])}
    session.add_point_inputs(session.obj_id_to_idx(1), 0, marks)
    session.obj_with_new_inputs = [1]
    for frame in range(frames):
        yield model(session, frame_idx=frame).pred_masks[0, 0].float().cpu()
