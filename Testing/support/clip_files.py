"""Small clips in every kind of file, written by other people's libraries."""

from fractions import Fraction

import av
import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate

from emasam.core.job import Answer, Job
from emasam.core.outlines import Outline, State
from emasam.core.pixels import to_rgb
from emasam.core.prompts import Lesion, Prompt, default_color
from emasam.store.result import Result

WIDTH, HEIGHT = 64, 48
PATIENT = "Müller^Zoë", "ID-770214"


def noise(count=5, channels=(), width=WIDTH, height=HEIGHT):
    return np.random.default_rng(0).integers(0, 256, (count, height, width, *channels), np.uint8)


def numbered(count):
    """Frames that show their own number in binary, as stripes that survive any codec."""
    bits = (np.arange(count)[:, None] >> np.arange(8)) & 1
    stripes = (40 + 160 * bits).astype(np.uint8).repeat(WIDTH // 8, axis=1)
    return stripes[:, None].repeat(HEIGHT, axis=1) + noise(1) // 16


def number_on(frame):
    bits = np.atleast_3d(frame)[..., 0].mean(axis=0).reshape(8, -1).mean(axis=1) > 128
    return int(bits @ (1 << np.arange(8)))


def read_all(video):
    with video:
        frames = [video.read(index) for index in range(len(video))]
    return np.array(frames if all(frame.ndim == 2 for frame in frames) else list(map(to_rgb, frames)))


def save_images(folder, frames, names=None):
    folder.mkdir(parents=True, exist_ok=True)
    for name, frame in zip(names or [f"{n:05d}.png" for n in range(len(frames))], frames, strict=True):
        Image.fromarray(frame).save(folder / name)
    return folder


def save_movie(path, frames, codec="libx264", options=None, milliseconds=None, muxing=None, prepare=None):
    with av.open(str(path), "w", options=muxing) as container:
        stream = container.add_stream(codec, 25, options)
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
        stream.codec_context.pix_fmt = {"gif": "gray", "mjpeg": "yuvj420p", "rawvideo": "bgr24"}.get(
            codec, "yuv420p"
        )
        if milliseconds:
            stream.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for index, frame in enumerate(frames):
            picture = av.VideoFrame.from_ndarray(frame, format="gray" if frame.ndim == 2 else "rgb24")
            picture.pts = milliseconds[index] if milliseconds else index
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


def cine(frames, colors=None, **elements):
    """An ultrasound DICOM data set."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SpecificCharacterSet = "ISO_IR 100"
    dataset.SOPClassUID = (
        uid.UltrasoundMultiFrameImageStorage if len(frames) > 1 else uid.UltrasoundImageStorage
    )
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID, dataset.Modality = "1.2.3", "1.2.3.4", "US"
    dataset.PatientName, dataset.PatientID = PATIENT
    colors = colors or ("RGB" if frames.ndim == 4 else "MONOCHROME2")
    dataset.set_pixel_data(frames if len(frames) > 1 else frames[0], colors, 8 * frames.itemsize)
    dataset.update(elements)
    return dataset


def region(cm=0.02, **changes):
    item = Dataset()
    item.RegionSpatialFormat = item.RegionDataType = 1
    item.PhysicalUnitsXDirection = item.PhysicalUnitsYDirection = 3
    item.PhysicalDeltaX = item.PhysicalDeltaY = cm
    item.RegionLocationMaxX1, item.RegionLocationMaxY1 = WIDTH, HEIGHT
    item.update(changes)
    return item


def with_codestreams(dataset, syntax, streams, **layout):
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.PixelData = encapsulate(streams, **layout)
    dataset["PixelData"].VR = "OB"
    return dataset


def save_dicom(path, dataset):
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def result_of(video, masks, names=None, scan_area=None):
    """`masks` has each label's masks by frame."""
    lesions = {
        label: Lesion(
            (Prompt(0, box=(1, 1, 9, 9)),), (names or {}).get(label, f"Lesion {label}"), default_color(label)
        )
        for label in masks
    }
    result = Result.create(Job(video.info, lesions, scan_area=scan_area))
    for label, by_frame in masks.items():
        for frame, mask in by_frame.items():
            state, confidence = (State.VISIBLE, 0.875) if mask else (State.HIDDEN, 0.125)
            result.add(Answer((Outline(label, frame, mask, confidence, state, prompted=frame == 0),)))
    return result
