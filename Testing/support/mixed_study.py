"""Ten short clips of eight patients, in five kinds of file."""

import nibabel
import numpy as np

from emasam.simulation import SimulatedClip
from support.clip_files import cine, region, save_dicom, save_images, save_movie

FILES = (
    *("P00/across.dcm", "P00/along.dcm", "P01/cine.mp4", "P02/cine.mp4", "P03/sweep.nii.gz"),
    *("P04/cine.avi", "P05/cine", "P05/later.mp4", "P06/sweep.nii.gz", "P07/cine.dcm"),
)
FRAMES, WIDTH, HEIGHT = 4, 160, 128


def write_clip(path, video):
    frames = np.array([video.read(frame) for frame in range(FRAMES)])
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".dcm":
        scale = region(RegionLocationMaxX1=WIDTH, RegionLocationMaxY1=HEIGHT)
        save_dicom(path, cine(frames, SequenceOfUltrasoundRegions=[scale]))
    elif path.suffix == ".gz":
        nibabel.save(nibabel.Nifti1Image(frames.T, np.diag([-0.2, -0.2, 1.5, 1])), path)
    elif path.suffix:
        save_movie(path, frames, options={"crf": "12"})
    else:
        save_images(path, frames)


def write_study(folder):
    """Gives each clip by its name."""
    videos = {}
    for seed, file in enumerate(FILES):
        video = videos[file.partition(".")[0]] = SimulatedClip(FRAMES, WIDTH, HEIGHT, seed, ablation=False)
        write_clip(folder / file, video)
    return videos
