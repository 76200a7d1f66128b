"""Choosing a device that works, and its fastest safe precision."""

import torch

from emasam.core.listener import Listener
from emasam.core.settings import Device, Precision


def choose_device(wanted: Device, listener: Listener) -> torch.device:
    if wanted is Device.AUTO:
        wanted = (
            Device.CUDA
            if torch.cuda.is_available()
            else Device.MPS
            if torch.backends.mps.is_available()
            else Device.CPU
        )
    try:
        # A driver can report a card that this build of torch has no kernels for.
        image = torch.ones(1, 1, 4, 4, device=str(wanted))
        (torch.conv2d(image, image) @ image[..., :1, :]).cpu()
    except (RuntimeError, AssertionError) as error:
        listener.notice(f"The {wanted} device failed ({first_line(error)}), so the CPU is used.")
        return torch.device("cpu")
    return torch.device(str(wanted))


def choose_precision(wanted: Precision, device: torch.device, listener: Listener) -> Precision:
    safe = _safe_precisions(device)
    if wanted not in (*safe, Precision.AUTO):
        listener.notice(f"This {device.type} has no fast {wanted}, so {safe[0]} is used.")
    return wanted if wanted in safe else safe[0]


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _safe_precisions(device: torch.device) -> tuple[Precision, ...]:
    """The default comes first."""
    if device.type == "cuda":
        generation, _ = torch.cuda.get_device_capability(device)
        if generation >= 8:
            return Precision.BFLOAT16, Precision.FLOAT16, Precision.FLOAT32
        return (
            (Precision.FLOAT16, Precision.FLOAT32)
            if generation == 7
            else (Precision.FLOAT32, Precision.FLOAT16)
        )
    if device.type == "mps":
        return Precision.FLOAT32, Precision.FLOAT16  # half precision is unproven there
    from emasam.model.cpu_runtime import has_bfloat16

    return *([Precision.BFLOAT16] if has_bfloat16() else []), Precision.FLOAT32, Precision.INT8
