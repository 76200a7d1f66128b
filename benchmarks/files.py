"""Time and memory of the readers and exports, on a ten-minute H.264 recording of the simulated clip.

python benchmarks/files.py [--frames 18000] [--group 250]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import av
import psutil

from emasam.core.job import Answer, Job
from emasam.core.outlines import Outline, State
from emasam.core.prompts import Lesion
from emasam.core.video import Video
from emasam.exporting.exports import FORMATS, export
from emasam.imaging.scan_area import find_scan_area
from emasam.io.readers.opening import open_video
from emasam.simulation import SimulatedClip
from emasam.store.result import Result

INFO_TARGET_SECONDS = 0.5
GROWTH_TARGET = 1.1
EXPORTED_FRAMES = 500


def record(clip: Video, path: Path, frames: int, group: int) -> None:
    """Encode one group of pictures, and repeat it."""
    with av.open(path, "w") as container:
        stream = container.add_stream(
            "libx264", 30, {"preset": "veryfast", "g": str(group), "sc_threshold": "0"}
        )
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = clip.info.width, clip.info.height, "yuv420p"
        pictures = islice(cycle([clip.read(index) for index in range(len(clip))]), group)
        packets = [
            p for picture in pictures for p in stream.encode(av.VideoFrame.from_ndarray(picture, "gray"))
        ]
        packets += stream.encode()
        stamps = [(bytes(packet), packet.pts or 0, packet.dts or 0, packet.is_keyframe) for packet in packets]
        for start in range(0, frames, group):
            for data, pts, dts, is_keyframe in stamps:
                packet = av.Packet(data)
                packet.stream, packet.time_base, packet.is_keyframe = (
                    stream,
                    packets[0].time_base,
                    is_keyframe,
                )
                packet.pts, packet.dts = start + pts, start + dts
                container.mux(packet)


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def read_through(path: Path, direction: str, order: Callable[[range], Iterable[int]]) -> bool:
    process, megabytes, start = psutil.Process(), [], time.process_time()
    with open_video(path) as video:
        for done, index in enumerate(order(range(len(video)))):
            video.read(index)
            if done % 50 == 0:
                megabytes.append(process.memory_info().rss / 1e6)
    early, peak = max(megabytes[: max(12, len(megabytes) // 10)]), max(megabytes)
    each = 1000 * (time.process_time() - start) / len(video)
    print(f"{direction}: {each:.2f} ms a frame; peak {early:.0f} MB early on, {peak:.0f} MB in all")
    return peak <= GROWTH_TARGET * early


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=18_000)
    parser.add_argument("--group", type=int, default=250, help="frames from one keyframe to the next")
    arguments = parser.parse_args()
    clip = SimulatedClip(50, 786, 532, ablation=False)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "recording.mp4"
        record(clip, path, arguments.frames, arguments.group)
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "emasam", "info", path], check=True, capture_output=True)
        info_seconds = time.perf_counter() - start
        print(f"emasam info: {info_seconds:.2f} s")
        flat = [read_through(path, "forward", iter), read_through(path, "backward", reversed)]
        with open_video(path) as video:
            print(f"scan area: {cpu_seconds(partial(find_scan_area, video)):.2f} s")
            result = Result.create(Job(video.info, {1: Lesion((clip.prompt,))}))
            masks, tracked = (
                [clip.truth(index) for index in range(len(clip))],
                min(EXPORTED_FRAMES, len(video)),
            )
            for frame, mask in zip(range(tracked), cycle(masks)):
                result.add(Answer((Outline(1, frame, mask, 1.0, State.VISIBLE),)))
            for name in (name for name in FORMATS if name != "dicom-seg"):
                seconds = cpu_seconds(partial(export, result, video, folder, [name]))
                written = len(video) if name in ("nrrd", "nifti") else tracked
                print(f"export {name}: {1000 * seconds / written:.2f} ms a frame")
    if info_seconds > INFO_TARGET_SECONDS or not all(flat):
        sys.exit("A target was missed.")


if __name__ == "__main__":
    main()
