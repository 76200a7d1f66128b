"""Reads SAM 2.1 weights into the `sam2` package's modules, with every tensor accounted for."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from emasam.core.errors import EmasamError
from emasam.model.catalog import RELEASES, Release
from emasam.model.sam2_package import SAM2Base, build_network

# From the names in the safetensors releases, which are transformers', to the `sam2` package's. In order.
_RENAMES = (
    (r"^vision_encoder\.backbone\.", "image_encoder.trunk."),
    (r"^vision_encoder\.neck\.convs\.(\d)\.", r"image_encoder.neck.convs.\1.conv."),
    (r"patch_embed\.projection\.", "patch_embed.proj."),
    (r"^mask_decoder\.", "sam_mask_decoder."),
    (r"^prompt_encoder\.", "sam_prompt_encoder."),
    (r"^object_pointer_proj\.", "obj_ptr_proj."),
    (r"^temporal_positional_encoding_projection_layer\.", "obj_ptr_tpos_proj."),
    (r"^memory_temporal_positional_encoding$", "maskmem_tpos_enc"),
    (r"^no_memory_embedding$", "no_mem_embed"),
    (r"^no_memory_positional_encoding$", "no_mem_pos_enc"),
    (r"^no_object_pointer$", "no_obj_ptr"),
    (r"^occlusion_spatial_embedding_parameter$", "no_obj_embed_spatial"),
    (r"(_head|_mlps\.\d|obj_ptr_proj)\.layers\.0\.", r"\1.layers.1."),
    (r"\.mlp\.proj_out\.", ".mlp.layers.1."),
    (r"\.proj_out\.", ".layers.2."),
    (r"\.proj_in\.", ".layers.0."),
    (r"\.o_proj\.", ".out_proj."),
    (r"upscale_conv1\.", "output_upscaling.0."),
    (r"upscale_layer_norm\.", "output_upscaling.1."),
    (r"upscale_conv2\.", "output_upscaling.3."),
    (r"\.mask_embed\.conv1\.", ".mask_downscaling.0."),
    (r"\.mask_embed\.layer_norm1\.", ".mask_downscaling.1."),
    (r"\.mask_embed\.conv2\.", ".mask_downscaling.3."),
    (r"\.mask_embed\.layer_norm2\.", ".mask_downscaling.4."),
    (r"\.mask_embed\.conv3\.", ".mask_downscaling.6."),
    (r"shared_embedding\.positional_embedding$", "pe_layer.positional_encoding_gaussian_matrix"),
    *((rf"downsampler\.layers\.{n}\.conv\.", f"downsampler.encoder.{3 * n}.") for n in range(4)),
    *((rf"downsampler\.layers\.{n}\.layer_norm\.", f"downsampler.encoder.{3 * n + 1}.") for n in range(4)),
    (r"downsampler\.final_conv\.", "downsampler.encoder.12."),
    (r"^memory_encoder\.feature_projection\.", "memory_encoder.pix_feat_proj."),
    (r"^memory_encoder\.projection\.", "memory_encoder.out_proj."),
    (r"\.memory_fuser\.", ".fuser."),
    (r"\.depthwise_conv\.", ".dwconv."),
    (r"\.pointwise_conv", ".pwconv"),
    (r"\.scale$", ".gamma"),
    (r"\.layer_norm", ".norm"),
)
_POINT_TYPES = "prompt_encoder.point_embed.weight"
_DUPLICATE = "shared_image_embedding.positional_embedding"
_NO_MEMORY = re.compile("allocate memory|not enough memory|bad.alloc|paging file is too small", re.IGNORECASE)
_LAST_BLOCK = {"large": 47, "base-plus": 23, "small": 15, "tiny": 11}


def load_network(path: Path, size: int) -> SAM2Base:
    """The network in `path`, set up for inputs of `size` pixels a side."""
    with _naming_lack_of_memory(path):
        tensors = read_tensors(path)
        network = build_network(_architecture(path, tensors).config, size)
        _check_names_and_shapes(path, tensors, network.state_dict())
        network.load_state_dict({name: tensor.float() for name, tensor in tensors.items()}, assign=True)
    return network.eval().requires_grad_(False)


def read_tensors(path: Path) -> dict[str, Tensor]:
    """A file's tensors under the `sam2` package's names, from the safetensors layout or Meta's."""
    try:
        if path.suffix.lower() == ".safetensors":
            tensors = load_file(path)
        else:
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
            tensors = {name: torch.as_tensor(t) for name, t in checkpoint.get("model", checkpoint).items()}
    except Exception as error:  # each library has its own errors for a file that is not what it reads
        if _is_lack_of_memory(error):
            raise
        raise EmasamError(f"{path} is cut short, or is not a file of weights alone. Get it again.") from error
    return _with_package_names(tensors) if _POINT_TYPES in tensors else tensors


@contextmanager
def _naming_lack_of_memory(path: Path) -> Iterator[None]:
    """Running out of memory while the weights in `path` are loaded becomes a message that says so."""
    try:
        yield
    except Exception as error:
        if not _is_lack_of_memory(error):
            raise
        raise EmasamError(
            f"There is too little free memory to load {path}. Close other programs, and try again."
        ) from error


def _is_lack_of_memory(error: BaseException | None) -> bool:
    """Torch has only a RuntimeError for it, and Hydra wraps that in an error of its own."""
    return error is not None and (
        isinstance(error, MemoryError)
        or bool(_NO_MEMORY.search(str(error)))
        or _is_lack_of_memory(error.__cause__)
    )


def _with_package_names(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    tensors.pop(_DUPLICATE, None)
    renamed = {
        f"sam_prompt_encoder.point_embeddings.{row}.weight": embedding[None]
        for row, embedding in enumerate(tensors.pop(_POINT_TYPES))
    }
    for name, tensor in tensors.items():
        new_name = name
        for pattern, replacement in _RENAMES:
            new_name = re.sub(pattern, replacement, new_name)
        renamed[new_name] = tensor
    return renamed


def _architecture(path: Path, tensors: Mapping[str, Tensor]) -> Release:
    for name, block in _LAST_BLOCK.items():
        if f"image_encoder.trunk.blocks.{block}.norm1.weight" in tensors:
            return RELEASES[name]
    raise EmasamError(f"{path} does not hold SAM 2.1 weights: it has no Hiera image encoder.")


def _check_names_and_shapes(path: Path, found: Mapping[str, Tensor], expected: Mapping[str, Tensor]) -> None:
    faults = {
        "missing": expected.keys() - found.keys(),
        "unknown": found.keys() - expected.keys(),
        "of another shape": {
            name for name in found.keys() & expected.keys() if found[name].shape != expected[name].shape
        },
    }
    for fault, names in faults.items():
        if names:
            raise EmasamError(
                f"{path} does not hold SAM 2.1 weights: "
                f"{len(names)} tensors are {fault}, such as {min(names)}."
            )
