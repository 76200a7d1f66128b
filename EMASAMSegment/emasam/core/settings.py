"""Every setting, with its default, range and help text. The command line and the panel read them here."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from enum import StrEnum
from numbers import Real
from typing import Any, Self

from emasam.core.errors import EmasamError


class Method(StrEnum):
    GUARDED = "guarded"
    PAPER = "paper"
    FIXED_MOMENTUM = "fixed-momentum"
    SAM2 = "sam2"


class Quality(StrEnum):
    AUTO = "auto"
    FAST = "fast"
    BALANCED = "balanced"
    BEST = "best"


class Picture(StrEnum):
    AUTO = "auto"
    ULTRASOUND = "ultrasound"
    CAMERA = "camera"


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"
    MPS = "mps"


class Precision(StrEnum):
    AUTO = "auto"
    FLOAT32 = "float32"
    BFLOAT16 = "bfloat16"
    FLOAT16 = "float16"
    INT8 = "int8"
    """For the widest layers of the encoder, on a CPU. The rest is in its fastest floating point."""


SIZE_STEP = 32  # the encoder's coarsest stride


@dataclass(frozen=True)
class Description:
    """How an interface presents one setting."""

    label: str
    help: str
    limits: tuple[float, float] | None = None


def _setting(default: Any, label: str, help_text: str, limits: tuple[float, float] | None = None) -> Any:
    return field(default=default, metadata={"description": Description(label, help_text, limits)})


@dataclass(frozen=True)
class Settings:
    """How to track. The defaults suit ultrasound."""

    method: Method = _setting(
        Method.GUARDED,
        "Method",
        "guarded draws no outline while the lesion is out of sight. The others are for comparison: "
        "the paper's equations, its ablation, and plain SAM 2.",
    )
    alpha0: float = _setting(
        0.9,
        "Momentum (alpha0)",
        "How long the lesion's earlier look is remembered. Lower it for a lesion that changes quickly.",
        (0.0, 0.999),
    )
    gamma: float = _setting(
        2.0,
        "Pointer weight (gamma)",
        "How much the lesion's remembered look counts against the last few frames.",
        (0.0, 100.0),
    )
    threshold: float = _setting(
        0.5,
        "Visibility threshold",
        "Below this confidence the lesion counts as hidden and gets no outline. "
        "Raise it if other tissue is outlined; lower it if a faint lesion is dropped.",
        (0.0, 1.0),
    )
    quality: Quality = _setting(
        Quality.AUTO,
        "Quality",
        "Speed against accuracy: best is the slowest. auto is balanced on a CPU and best on a GPU.",
    )
    model: str | None = _setting(
        None,
        "Model",
        "The weights: ultrasound, one of Meta's tiny, small, base-plus and large, or a file. The default is "
        "ultrasound, or small for a camera's picture and for the methods other than guarded.",
    )
    size: int | None = _setting(
        None,
        "Input size",
        f"The side of the picture that the network sees, in pixels. It is a multiple of {SIZE_STEP}.",
        (128, 2048),
    )
    device: Device = _setting(
        Device.AUTO,
        "Device",
        "Where the model runs. auto takes an NVIDIA card, else Apple's GPU, else the CPU.",
    )
    precision: Precision = _setting(
        Precision.AUTO, "Precision", "auto takes the fastest arithmetic that is safe on the device."
    )
    picture: Picture = _setting(
        Picture.AUTO,
        "Kind of picture",
        "Ultrasound, in any colours, or a camera's picture such as an endoscope's. auto looks at the clip.",
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            limits = describe(setting.name).limits
            if isinstance(setting.default, StrEnum):
                object.__setattr__(self, setting.name, _choice(setting.name, type(setting.default), value))
            elif limits and value is not None and not isinstance(value, Real):
                raise EmasamError(f"{setting.name} must be a number, not {value!r}.")
            elif limits and value is not None and not limits[0] <= float(value) <= limits[1]:
                raise EmasamError(f"{setting.name} must be from {limits[0]:g} to {limits[1]:g}, not {value}.")
            elif isinstance(setting.default, float):
                # 2 and 2.0 must give the same record, or equal settings would be tracked again.
                object.__setattr__(self, setting.name, float(value))
        if self.size is not None and self.size % SIZE_STEP:
            raise EmasamError(f"size must be a multiple of {SIZE_STEP}, not {self.size}.")

    def to_json(self) -> dict[str, Any]:
        record = asdict(self)
        if self.picture is Picture.AUTO:  # or results from before this setting would be out of date
            del record["picture"]
        return record

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        return cls(**record)


def describe(name: str) -> Description:
    """The label, help text and range of the setting called `name`."""
    return Settings.__dataclass_fields__[name].metadata["description"]


def _choice(name: str, choices: type[StrEnum], value: str) -> StrEnum:
    try:
        return choices(value)
    except ValueError:
        raise EmasamError(f"{name} must be one of {', '.join(choices)}, not {value!r}.") from None
