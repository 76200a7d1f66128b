"""A .seq.mrb file: the bundle in which Slicer keeps a sequence of segmentations."""

import zipfile
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from PIL import ImageColor

from emasam.core.geometry import RAS_TO_LPS, Matrix
from emasam.core.listener import Listener
from emasam.core.masks import Mask
from emasam.core.video import Video
from emasam.io.writers.current_outlines import CurrentOutlines
from emasam.io.writers.nrrd_writer import placement, write_nrrd


def write_sequence(current: CurrentOutlines, video: Video, path: Path, listener: Listener) -> None:
    """One item for each tracked frame, with an empty segment where a lesion is hidden."""
    frames, info = current.frames(), current.info
    times = [video.seconds(frame) for frame in frames]
    # Slicer takes items less than a millisecond apart for one.
    timed = None not in times and bool((np.diff(np.array(times, float)) > 0.001).all())
    scene, items = Element("MRML"), []
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as bundle:
        for done, (frame, seconds) in enumerate(zip(frames, times, strict=True), start=1):
            name = f"Data/{frame:05d}.seg.nrrd"
            with bundle.open(f"segmentation/{name}", "w") as file:
                _write_segmentation(file, current, frame, placement(video, info, info.spacing(frame)))
            node, storage = f"vtkMRMLSegmentationNode{done}", f"vtkMRMLSegmentationStorageNode{done}"
            SubElement(scene, "Segmentation", id=node, name="Lesions", references=f"storage:{storage};")
            SubElement(scene, "SegmentationStorage", id=storage, name="Storage", fileName=name)
            items.append(f"{node}:{seconds:.6f}" if timed else f"{node}:{frame}")
            listener.progress(done, len(frames))
        SubElement(
            scene,
            "Sequence",
            id="vtkMRMLSequenceNodeSequenceIndex",
            name="Sequence",
            singletonTag="SequenceIndex",
            indexName="time" if timed else "frame",
            indexUnit="s" if timed else "",
            indexType="numeric",
            indexValues=";".join(items),
        )
        bundle.writestr("segmentation/segmentation.mrml", tostring(scene, "utf-8", xml_declaration=True))


def _write_segmentation(file: IO[bytes], current: CurrentOutlines, frame: int, ijk_to_lps: Matrix) -> None:
    """Cropped to the lesions, with a layer for each, so that they may overlap."""
    lesions, info = current.lesions, current.info
    masks = [outline.mask if (outline := current.outline(frame, label)) else Mask() for label in lesions]
    boxes = np.array([mask.box for mask in masks if mask] or [(0, 0, 1, 1)])
    (x0, y0), (x1, y1) = boxes[:, :2].min(axis=0).tolist(), boxes[:, 2:].max(axis=0).tolist()
    if x1 - x0 == 1:  # Slicer takes a file of one voxel for no image, and crashes on its segments
        x0, x1 = max(0, x0 - 1), max(2, x1)
    geometry = [*(RAS_TO_LPS @ ijk_to_lps).ravel().tolist(), 0, info.width - 1, 0, info.height - 1, 0, 0]
    fields = {
        "Segmentation_ContainedRepresentationNames:=": "Binary labelmap|",
        "Segmentation_ConversionParameters:=": f"Reference image geometry|{';'.join(map(str, geometry))};|&",
        "Segmentation_MasterRepresentation:=": "Binary labelmap",
        "Segmentation_ReferenceImageExtentOffset:=": f"{x0} {y0} 0",
    }
    for layer, (label, lesion) in enumerate(lesions.items()):
        details = {
            "ID": f"Lesion_{label}",
            "Name": lesion.name,
            "Color": " ".join(f"{level / 255:.6g}" for level in ImageColor.getrgb(lesion.color)),
            "Layer": str(layer),
            "LabelValue": "1",
            "Extent": f"0 {x1 - x0 - 1} 0 {y1 - y0 - 1} 0 0",
        }
        fields |= {f"Segment{layer}_{key}:=": value for key, value in details.items()}
    corner_to_lps = ijk_to_lps.copy()
    corner_to_lps[:, 3] = ijk_to_lps @ (x0, y0, 0, 1)
    layers = np.stack([mask.within((x0, y0, x1, y1)) for mask in masks], axis=-1).view(np.uint8)
    sizes, kinds = [len(masks), x1 - x0, y1 - y0, 1], ["list", "domain", "domain", "domain"]
    first_axis = 0 if len(masks) > 1 else 1
    write_nrrd(file, sizes[first_axis:], kinds[first_axis:], corner_to_lps, [layers], fields)
