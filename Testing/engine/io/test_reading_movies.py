from fractions import Fraction

import av
import numpy as np
import pytest

from emasam.core.errors import EmasamError
from emasam.io.readers import movies
from emasam.io.readers.opening import open_video
from support.clip_files import HEIGHT, WIDTH, noise, number_on, numbered, read_all, save_movie

COUNT = 70
B_FRAMES = {"x264-params": "keyint=12:scenecut=0:bframes=3:b-adapt=0"}
OPEN_GROUPS = {"x264-params": "keyint=10:scenecut=0:bframes=3:b-adapt=0:open-gop=1"}
INTRA_REFRESH = {"x264-params": "keyint=8:scenecut=0:intra-refresh=1:bframes=0"}
KINDS = [
    *((suffix, "libx264", INTRA_REFRESH) for suffix in ("mp4", "mkv", "avi", "ts", "h264")),
    *((suffix, "libx264", {"x264-params": "keyint=8:intra-refresh=1"}) for suffix in ("mp4", "avi")),
    ("mp4", "libx265", {"x265-params": "keyint=8:intra-refresh=1:bframes=0:log-level=none"}),
    *((suffix, "libx264", B_FRAMES) for suffix in ("mp4", "mov", "mkv", "avi", "ts", "h264")),
    *((suffix, "libx264", OPEN_GROUPS) for suffix in ("mp4", "mkv", "avi")),
    ("mp4", "libx264", {"x264-params": "keyint=1000:scenecut=0"}),
    ("mp4", "libx265", {"x265-params": "keyint=12:log-level=none"}),
    ("avi", "mpeg4", {"bf": "2"}),
    ("avi", "mjpeg", None),
    ("avi", "rawvideo", None),
    ("mpg", "mpeg2video", {"bf": "2"}),
    ("wmv", "wmv2", None),
    ("webm", "libvpx-vp9", {"g": "20", "cpu-used": "8"}),
    ("gif", "gif", None),
]


@pytest.fixture(autouse=True)
def _decoding_in_several_threads_on_any_machine(monkeypatch):
    monkeypatch.setattr("emasam.io.readers.movies.usable_cores", lambda: 4)


@pytest.mark.parametrize(("suffix", "codec", "options"), KINDS)
def test_a_short_clip_that_is_kept_whole_gives_the_same_pictures(tmp_path, suffix, codec, options):
    path = save_movie(tmp_path / f"clip.{suffix}", numbered(COUNT), codec, options)
    with open_video(path) as in_order, open_video(path) as at_random:
        forward = [in_order.read(index) for index in range(COUNT)]
        for index in np.random.default_rng(0).permutation(COUNT):
            assert np.array_equal(at_random.read(index), forward[index]), index


@pytest.mark.parametrize(("suffix", "codec", "options"), KINDS)
def test_frame_n_is_the_same_picture_however_it_is_reached(tmp_path, monkeypatch, suffix, codec, options):
    monkeypatch.setattr(movies, "BACKWARD_BUFFER_BYTES", 40_000)
    path = save_movie(tmp_path / f"clip.{suffix}", numbered(COUNT), codec, options)
    with open_video(path) as video:
        assert (video.info.frames, video.info.fps) == (COUNT, 25)
        forward = [video.read(index) for index in range(COUNT)]
        assert [number_on(frame) for frame in forward] == list(range(COUNT))
        for index in [*reversed(range(COUNT)), *np.random.default_rng(0).permutation(COUNT)]:
            assert np.array_equal(video.read(index), forward[index]), index


def test_going_backward_decodes_each_frame_once(tmp_path, monkeypatch):
    decoded, original = [], movies.Movie._decoded

    def counting(self, start):
        for picture in original(self, start):
            decoded.append(picture.pts)
            yield picture

    monkeypatch.setattr(movies.Movie, "_decoded", counting)
    with open_video(save_movie(tmp_path / "clip.mp4", numbered(COUNT), options=B_FRAMES)) as video:
        for index in reversed(range(COUNT)):
            video.read(index)
    assert len(decoded) <= COUNT + 12  # the jump to the last frame keeps nothing of its group


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_variable_frame_rate_keeps_every_frame_and_its_time(tmp_path, suffix):
    milliseconds = [0, 30, 100, 110, 400, 440]
    with open_video(save_movie(tmp_path / f"clip.{suffix}", numbered(6), milliseconds=milliseconds)) as video:
        assert [number_on(video.read(index)) for index in range(len(video))] == list(range(6))
        assert [1000 * video.seconds(index) for index in range(6)] == pytest.approx(milliseconds)


def with_display_matrix(path, a, b, c, d):
    data = bytearray(path.read_bytes())
    matrix = data.index(b"tkhd") + 44
    data[matrix : matrix + 20] = (np.array([a, b, 0, c, d]) << 16).astype(">i4").tobytes()
    path.write_bytes(data)
    return path


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((0, 1, -1, 0), lambda stored: np.rot90(stored, -1)),
        ((-1, 0, 0, -1), lambda stored: np.rot90(stored, 2)),
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((0, 1, 1, 0), np.transpose),
        ((0, -1, -1, 0), lambda stored: np.rot90(stored, 2).T),
    ],
)
def test_a_turned_or_mirrored_video_is_read_as_players_show_it(tmp_path, matrix, shown):
    path = save_movie(tmp_path / "clip.mp4", noise(2))
    stored = read_all(open_video(path))[1]
    assert np.array_equal(read_all(open_video(with_display_matrix(path, *matrix)))[1], shown(stored))


def test_a_slanted_video_is_refused(tmp_path):
    with pytest.raises(EmasamError, match="display matrix"):
        open_video(with_display_matrix(save_movie(tmp_path / "clip.mp4", noise(2)), 1, 1, -1, 1))


@pytest.mark.parametrize(
    ("suffix", "codec", "options"), [("ts", "libx264", B_FRAMES), ("mpg", "mpeg2video", {"bf": "2"})]
)
def test_recordings_joined_end_to_end_play_in_order_on_one_clock(tmp_path, suffix, codec, options):
    path, parts = tmp_path / f"joined.{suffix}", np.split(numbered(60), [25, 40])
    path.write_bytes(b"".join(save_movie(path, part, codec, options).read_bytes() for part in parts))
    with open_video(path) as video:
        # An MPEG program stream stamps few of its frames, and FFmpeg may guess the last one's a frame late.
        assert (len(video), video.seconds(50)) == (60, pytest.approx(2, abs=0.041 if suffix == "mpg" else 0))
        order = np.random.default_rng(0).permutation(60).tolist()
        assert [number_on(video.read(index)) for index in order] == order


def test_a_title_that_is_not_utf_8_does_no_harm(tmp_path):
    def entitle(stream):
        stream.metadata["title"] = "Mueller"

    path = save_movie(tmp_path / "clip.avi", numbered(3), "mpeg4", prepare=entitle)
    path.write_bytes(path.read_bytes().replace(b"Mueller", "Müllers".encode("latin-1")))
    assert len(read_all(open_video(path))) == 3


def test_non_square_pixels_stay_as_stored_and_shape_the_spacing(tmp_path, caplog):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    with open_video(save_movie(tmp_path / "clip.mp4", numbered(3), prepare=widen), spacing_mm=0.2) as video:
        assert (video.info.width, video.info.height, video.info.spacing_mm) == (WIDTH, HEIGHT, (0.2, 0.1))
    assert "2 times as wide" in caplog.text


@pytest.mark.parametrize("stated", [0, 5, 500])
def test_a_wrong_frame_count_in_the_header_is_ignored(tmp_path, stated):
    path = save_movie(tmp_path / "clip.avi", numbered(20), "mpeg4")
    data = bytearray(path.read_bytes())
    for place in (data.index(b"avih") + 24, data.index(b"strh") + 40):
        data[place : place + 4] = stated.to_bytes(4, "little")
    path.write_bytes(data)
    assert [number_on(frame) for frame in read_all(open_video(path))] == list(range(20))


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_video_trimmed_without_encoding_starts_where_players_start(tmp_path, suffix):
    source = save_movie(tmp_path / "whole.mp4", numbered(40), options=B_FRAMES)
    path = tmp_path / f"trimmed.{suffix}"
    with av.open(source) as whole, av.open(path, "w") as trimmed:
        stream = trimmed.add_stream_from_template(whole.streams.video[0])
        for packet in [packet for packet in whole.demux() if packet.size][5 if suffix == "mkv" else 0 :]:
            shift = int(Fraction(5, 25) / packet.time_base) if suffix == "mp4" else 0
            packet.pts, packet.dts, packet.stream = packet.pts - shift, packet.dts - shift, stream
            trimmed.mux(packet)
    first = 5 if suffix == "mp4" else 12
    assert [number_on(frame) for frame in read_all(open_video(path))] == list(range(first, 40))


@pytest.mark.parametrize(
    ("name", "codec", "muxing"),
    [
        ("a.mp4", "libx264", None),
        ("b.mp4", "mpeg4", {"movflags": "faststart"}),
        ("c.mkv", "mpeg4", None),
        ("d.avi", "mpeg4", None),
        ("e.wmv", "wmv2", None),
        ("f.gif", "gif", None),
    ],
)
@pytest.mark.parametrize("share", [0.6, 0.75, 0.95, 0.999])
def test_a_video_that_is_cut_short_is_refused(tmp_path, name, codec, muxing, share):
    path = save_movie(tmp_path / name, numbered(200), codec, muxing=muxing)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(EmasamError, match=f"{name}: .*cut short"):
        open_video(path)
