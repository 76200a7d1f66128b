"""What is used of the `sam2` package. Import it from here, and Hydra is left to the application.

Importing `sam2` starts Hydra for the whole process, after which no application can start it.
"""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

from hydra.core.global_hydra import GlobalHydra
from hydra.utils import instantiate
from omegaconf import OmegaConf
from torch import Tensor
from torch.overrides import TorchFunctionMode


@contextmanager
def _leaving_hydra_alone() -> Iterator[None]:
    was_imported, was_started = "sam2" in sys.modules, GlobalHydra.instance().is_initialized()
    try:
        yield
    finally:
        if not was_imported and not was_started:
            GlobalHydra.instance().clear()
            # The package's own builders need Hydra, so an application that imports it must start it again.
            sys.modules.pop("sam2", None)


with _leaving_hydra_alone():
    from sam2.modeling.backbones.hieradet import MultiScaleBlock
    from sam2.modeling.sam2_base import SAM2Base
    from sam2.modeling.sam2_utils import get_1d_sine_pe

__all__ = ["MultiScaleBlock", "SAM2Base", "build_network", "get_1d_sine_pe"]


def build_network(config_name: str, size: int) -> SAM2Base:
    """An untrained network on the CPU, from the package's file `config_name`, for `size` pixels a side."""
    with _leaving_hydra_alone(), _OffTheGpu():
        config = OmegaConf.load(str(files("sam2") / "configs" / "sam2.1" / config_name)).model
        config.image_size = size
        for part in (config.image_encoder.neck, config.memory_encoder):
            part.position_encoding.warmup_cache = False  # on the GPU
        return instantiate(config)


class _OffTheGpu(TorchFunctionMode):
    """The package's rotary attention moves a table to any GPU that it sees, which may be full or broken."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        return args[0] if func is Tensor.to and args[1:] == ("cuda",) else func(*args, **(kwargs or {}))
