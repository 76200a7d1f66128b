"""Where nnU-Net, COCO's readers and YOLO look for pictures and labels, and how they spell them."""

import json
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.spatial import KDTree

from emasam import __version__
from emasam.core.errors import EmasamError
from emasam.core.masks import Mask
from emasam.datasets.pictures import save_png
from emasam.datasets.training_sets.examples import Example
from emasam.io.writers.label_maps import label_map

_DESCRIPTION = f"Lesion outlines from emasam {__version__}. outlines.csv says who vouches for each."


class Layout(Protocol):
    def __init__(self, folder: Path, categories: Sequence[str]) -> None: ...

    def add(self, example: Example, fold: int | None) -> None:
        """Fold 0 is for validation. None is for a set that cannot be split. Any thread may call it."""

    def finish(self) -> None: ...


class NnUNet:
    """Version 2's raw data set, of 2D PNG files."""

    def __init__(self, folder: Path, categories: Sequence[str]) -> None:
        if reserved := {"background", "ignore"} & set(categories):
            raise EmasamError(f"nnU-Net keeps the name {min(reserved)!r} for itself. Rename that lesion.")
        self._folder, self._values = folder, {name: value for value, name in enumerate(categories, start=1)}
        self._folds: dict[str, int | None] = {}
        self._grey: list[Path] = []

    def add(self, example: Example, fold: int | None) -> None:
        file = save_png(example.picture, self._folder / "imagesTr" / f"{example.name}_0000.png")
        masks = [(self._values[one.category], one.mask) for one in example.instances]
        save_png(
            label_map(masks, *example.picture.shape[:2]), self._folder / "labelsTr" / f"{example.name}.png"
        )
        self._folds[example.name] = fold
        if example.picture.ndim == 2:
            self._grey.append(file)

    def finish(self) -> None:
        has_colour = len(self._grey) < len(self._folds)
        for file in self._grey if has_colour else ():  # all cases need the same channels
            with Image.open(file) as image:
                pixels = np.asarray(image.convert("RGB"))
            save_png(pixels, file)
        description = {
            "description": _DESCRIPTION,
            "channel_names": dict(enumerate("RGB" if has_colour else ["ultrasound"])),
            "labels": {"background": 0} | self._values,
            "numTraining": len(self._folds),
            "file_ending": ".png",
            "overwrite_image_reader_writer": "NaturalImage2DIO",
        }
        _write_json(self._folder / "dataset.json", description)
        folds = sorted(self._folds.items())
        splits = [
            {
                "train": [name for name, own in folds if own != fold],
                "val": [name for name, own in folds if own == fold],
            }
            for fold in sorted(set(self._folds.values()) - {None}, key=lambda fold: fold or 0)
        ]
        if splits:
            _write_json(self._folder / "splits_final.json", splits)


class Coco:
    """Masks are run lengths, which unlike polygons keep every pixel."""

    def __init__(self, folder: Path, categories: Sequence[str]) -> None:
        self._folder, self._ids = folder, {name: number for number, name in enumerate(categories, start=1)}
        self._records: dict[str, tuple[str, dict[str, Any], list[dict[str, Any]]]] = {}

    def add(self, example: Example, fold: int | None) -> None:
        part, file, (height, width) = part_of(fold), f"{example.name}.png", example.picture.shape[:2]
        save_png(example.picture, self._folder / "images" / part / file)
        annotations = [
            {
                "category_id": self._ids[one.category],
                "segmentation": {"size": [height, width], "counts": _run_lengths(one.mask, height, width)},
                "bbox": [one.mask.x, one.mask.y, *one.mask.pixels.shape[::-1]],
                "area": one.mask.area,
                "iscrowd": 0,
                "author": one.status.author,
            }
            for one in example.instances
        ]
        self._records[file] = part, {"file_name": file, "width": width, "height": height}, annotations

    def finish(self) -> None:
        parts: dict[str, dict[str, list[dict[str, Any]]]] = {}
        numbers = count(1)
        for image_id, (_, (part, image, annotations)) in enumerate(sorted(self._records.items()), start=1):
            records = parts.setdefault(part, {"images": [], "annotations": []})
            records["images"].append({"id": image_id} | image)
            records["annotations"] += [{"id": next(numbers), "image_id": image_id} | a for a in annotations]
        categories = [{"id": number, "name": name} for name, number in self._ids.items()]
        shared = {"info": {"description": _DESCRIPTION}, "licenses": [], "categories": categories}
        for part, records in parts.items():
            _write_json(
                self._folder / "annotations" / f"instances_{part}.json", shared | records, indent=None
            )


class Yolo:
    """Ultralytics' layout for segmentation: a line with one polygon for each lesion."""

    def __init__(self, folder: Path, categories: Sequence[str]) -> None:
        self._folder, self._categories = folder, list(categories)

    def add(self, example: Example, fold: int | None) -> None:
        part, (height, width) = part_of(fold), example.picture.shape[:2]
        save_png(example.picture, self._folder / "images" / part / f"{example.name}.png")
        lines = [
            f"{self._categories.index(one.category)} "
            + " ".join(f"{share:.6f}" for share in (_polygon(one.mask) / (width, height)).ravel())
            for one in example.instances
        ]
        (self._folder / "labels" / part).mkdir(parents=True, exist_ok=True)
        (self._folder / "labels" / part / f"{example.name}.txt").write_text("\n".join(lines) + "\n")

    def finish(self) -> None:
        # With no `path`, Ultralytics looks beside this file, so the folder can be moved. It insists on `val`.
        held_out = "val" if (self._folder / "images" / "val").exists() else "train"
        lines = ["train: images/train", f"val: images/{held_out}", "names:"]
        lines += [f"  {n}: {json.dumps(name, ensure_ascii=False)}" for n, name in enumerate(self._categories)]
        (self._folder / "data.yaml").write_text("\n".join(lines) + "\n", "utf-8")


def part_of(fold: int | None) -> str:
    return "val" if fold == 0 else "train"


def _write_json(path: Path, value: object, indent: int | None = 2) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(value, indent=indent))


def _run_lengths(mask: Mask, height: int, width: int) -> list[int]:
    """Down each column in turn, starting with background."""
    columns = mask.within((mask.x, 0, mask.box[2], height)).ravel("F")
    changes = mask.x * height + np.flatnonzero(np.diff(columns, prepend=False, append=False))
    return np.trim_zeros(np.diff([0, *changes, height * width]), "b").tolist()


def _polygon(mask: Mask) -> NDArray[np.float64]:
    """Through the centres of the edge's pixels. Pieces and holes are joined by a line there and back."""
    import cv2

    def corners(path: NDArray[Any]) -> NDArray[Any]:
        turns = (path - np.roll(path, 1, axis=0) != np.roll(path, -1, axis=0) - path).any(axis=1)
        return path[turns] if turns.any() else path

    contours, _ = cv2.findContours(mask.pixels.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    path, *others = (contour[:, 0] for contour in sorted(contours, key=len, reverse=True))
    for other in others:
        distances, nearest = KDTree(path).query(other)
        start, at = distances.argmin(), nearest[distances.argmin()]
        path = np.concatenate([path[: at + 1], other[start:], other[: start + 1], path[at:]])
    path = corners(path)
    return np.resize(path, (max(3, len(path)), 2)) + np.array([mask.x + 0.5, mask.y + 0.5])
