"""Options that several commands share. Their help texts come from `Settings`."""

from typing import Annotated, Any

import typer

from emasam.core.settings import Device, Method, Precision, Quality, Settings, describe

DEFAULTS = Settings()


def _option(name: str, **extra: Any) -> Any:
    return typer.Option(f"--{name}", help=describe(name).help, **extra)


MethodOption = Annotated[Method, _option("method")]
Alpha0Option = Annotated[float, _option("alpha0")]
GammaOption = Annotated[float, _option("gamma")]
ThresholdOption = Annotated[float, _option("threshold")]
QualityOption = Annotated[Quality, _option("quality")]
ModelOption = Annotated[str | None, _option("model", metavar="NAME|PATH")]
SizeOption = Annotated[int | None, _option("size")]
DeviceOption = Annotated[Device, _option("device")]
PrecisionOption = Annotated[Precision, _option("precision")]

ExportOption = Annotated[
    list[str] | None,
    typer.Option(metavar="FORMAT,...", help="Also write png, nrrd, nifti, slicer, dicom-seg, csv or mp4."),
]
SoftOption = Annotated[bool, typer.Option("--soft", help="Keep each pixel's probability too, for compare.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace a different result in DIR.")]
SchedulerOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on this Dask cluster, whose workers must see the same files."),
]


def formats(export: list[str] | None) -> list[str]:
    """`--export` may repeat, and each may name several."""
    return ",".join(export or []).split(",")
