"""The tool, on the kinds of file that people have. ffmpeg makes them and judges the results."""

import subprocess

import cv2
import numpy as np
import pytest
from conftest import FLICKER, ffmpeg, jitter, probe, succeed

SOURCES = "-f lavfi -i testsrc2=size=160x120:duration=3 -f lavfi -i sine=duration=3"
PICTURE = "stream=width,height,pix_fmt,sample_aspect_ratio,nb_read_packets"
COLOUR = "stream=color_range,color_space,color_transfer,color_primaries"
BT709 = "-colorspace bt709 -color_primaries bt709 -color_trc bt709"


def make(path, options="", filters="null"):
    return ffmpeg(f"{SOURCES} -vf {FLICKER},{filters} {options} {{}}", path)


def clean(given, name, *flags):
    """The output, and what the tool said of it."""
    output = given.with_name(name)
    said = succeed("blazebvd", given, output, "--mode=fast", *flags).stderr
    assert jitter(output) < jitter(given) / 4
    return output, said


def decoded(path, options=""):
    words = ["ffmpeg", "-v", "error", "-i", f"file:{path}", *options.split(), "-vsync", "0", "-f", "rawvideo", "-"]
    return subprocess.run(words, capture_output=True, check=True).stdout


def times(path, stream="v"):
    return np.sort(np.array(probe(path, stream, "packet=pts_time"), float))


def same(entry, first, second, stream="v"):
    assert probe(second, stream, entry) == probe(first, stream, entry)[: len(probe(second, stream, entry))] != []


def test_a_rotated_phone_clip_with_a_variable_rate(tmp_path):
    upright = make(tmp_path / "a.mp4", "-vsync vfr", r"select=lt(mod(n\,7)\,5),drawbox=0:0:40:40:white:fill")
    given = ffmpeg("-i {} -c copy -metadata:s:v rotate=90 {}", upright, tmp_path / "phone.mp4")
    output, _ = clean(given, "out.mp4")
    assert probe(output, "v", "stream=width,height") == ["120", "160"]
    corners = [np.frombuffer(decoded(path, "-vf scale=3:4 -pix_fmt gray"), np.uint8) for path in (given, output)]
    assert corners[0][:12].argmax() == corners[1][:12].argmax() == 9
    assert times(output) == pytest.approx(times(given), abs=0.002)
    assert " ".join(probe(given, "a", "packet=size")[2:-2]) in " ".join(probe(output, "a", "packet=size"))


@pytest.mark.parametrize(
    ("name", "options", "extension"),
    [
        (
            "hlg.mp4",
            "-c:v libx265 -pix_fmt yuv420p10 -colorspace bt2020nc -color_primaries bt2020 -color_trc 18",
            "mp4",
        ),
        ("full.mp4", f"-pix_fmt yuvj420p {BT709} -color_range pc -movflags +write_colr", "mp4"),
        ("wide.mkv", f"-c:a aac -aspect 16:9 -pix_fmt yuv422p {BT709}", "mov"),
        ("web.webm", f"-deadline realtime -crf 12 {BT709}", "webm"),
        ("web.webm", f"-deadline realtime -crf 12 {BT709}", "mkv"),
    ],
)
def test_depth_colour_and_aspect_are_kept(tmp_path, name, options, extension):
    given = make(tmp_path / name, options)
    output, _ = clean(given, f"out.{extension}")
    same(PICTURE, given, output)
    same(COLOUR, given, output)
    same("stream=codec_name", given, output, "a")


def test_interlaced_mpeg2_in_a_transport_stream(tmp_path):
    given = make(tmp_path / "air.ts", "-flags +ildct+ilme -top 1 -q:v 2 -c:a aac")
    output, _ = clean(given, "out.mp4")
    assert set(probe(output, "v", "frame=interlaced_frame,top_field_first")) == {"1"}
    assert len(times(output)) == 75
    lead = [times(path)[-1] - times(path, "a")[-1] for path in (given, output)]
    assert lead[1] == pytest.approx(lead[0], abs=0.002)


@pytest.mark.parametrize(("extension", "codec"), [("mp4", "aac"), ("webm", "opus"), ("mkv", "pcm_s16be")])
def test_sound_is_converted_where_it_cannot_be_copied(tmp_path, extension, codec):
    output, said = clean(make(tmp_path / "in.mov", "-c:a pcm_s16be"), f"out.{extension}")
    assert probe(output, "a", "stream=codec_name") == [codec] and times(output, "a")[-1] > 2.9
    assert ("sound is encoded" in said) == (extension != "mkv")


@pytest.mark.parametrize("names", [("in.mkv", "out.mp4"), ("in.mp4", "out.mkv"), ("in.mkv", "out.mkv")])
def test_two_sound_tracks_and_subtitles(tmp_path, flickering, names):
    text = tmp_path / "text.srt"
    text.write_text("1\n00:00:01,000 --> 00:00:02,000\nTom & Jerry's café\n")
    codec = "srt" if names[0] == "in.mkv" else "mov_text"
    tracks = "-map 0 -map 0:a -map 1 -metadata:s:a:0 language=eng -metadata:s:a:1 language=fin"
    given = ffmpeg(f"-i {{}} -i {{}} {tracks} -c copy -c:s {codec} {{}}", flickering, text, tmp_path / names[0])
    output, _ = clean(given, names[1])
    assert probe(output, "a", "stream_tags=language") == ["eng", "fin"]
    assert "Tom & Jerry's café" in ffmpeg("-i {} {}", output, tmp_path / "out.srt").read_text()


def test_odd_sizes_are_padded_and_never_cropped(tmp_path):
    given = make(tmp_path / "odd.mkv", "-c:v ffv1", "scale=161:121")
    output, said = clean(given, "out.mp4")
    assert probe(output, "v", "stream=width,height,pix_fmt") == ["162", "122", "yuv420p"] and "padded" in said
    same(PICTURE, given, clean(given, "out.webm")[0])


def test_a_gif_ends_and_keeps_its_timing(tmp_path):
    given = make(tmp_path / "in.gif", "-vsync vfr", r"select=lt(mod(n\,7)\,5)")
    assert times(clean(given, "out.mp4")[0]) == pytest.approx(times(given), abs=0.002)


def test_alpha_is_kept_or_said_to_be_lost(tmp_path):
    given = make(tmp_path / "in.mkv", "-c:v ffv1", "format=yuva420p,lutyuv=a=100")
    for name in "out.mkv", "out.mov":
        assert set(decoded(clean(given, name)[0], "-vf format=rgba,alphaextract")) <= {99, 100, 101}
    assert "alpha is left out" in clean(given, "out.mp4")[1]


@pytest.mark.parametrize(("extension", "pixels"), [("mkv", "yuv422p10"), ("mp4", "yuv420p"), ("webm", "yuv420p")])
def test_lossless_is_exact(tmp_path, extension, pixels):
    given, output = make(tmp_path / "in.mkv", f"-c:v ffv1 -pix_fmt {pixels}"), tmp_path / f"out.{extension}"
    succeed("blazebvd", given, output, "--lossless", "--strength=0", "--mode=fast")
    assert decoded(output) == decoded(given)


@pytest.mark.parametrize(
    "pixels", ["yuv420p", "yuvj422p", "yuv411p", "gray", "gray10", "yuv420p10", "yuv420p16", "yuv422p9"]
)
def test_y4m_goes_through_a_pipe_at_any_depth(tmp_path, pixels):
    given = make(tmp_path / "in.y4m", f"-pix_fmt {pixels} -strict -1", "scale=162:121")
    words = ["blazebvd", "-", "-", "--strength=0", "--mode=fast"]
    assert subprocess.run(words, input=given.read_bytes(), capture_output=True, timeout=60).stdout == given.read_bytes()
    clean(given, "out.y4m")


def test_y4m_from_a_decoder_has_no_row_padding(tmp_path):
    given, output = make(tmp_path / "in.mkv", "-c:v ffv1", "scale=161:121"), tmp_path / "out.y4m"
    assert "sound is left out" in succeed("blazebvd", given, output, "--strength=0", "--mode=fast").stderr
    assert decoded(output) == decoded(given)


def test_sixteen_bit_stills_with_a_gap_keep_their_names_order_and_depth(tmp_path):
    rng, folder = np.random.default_rng(0), tmp_path / "100% é"
    scene = cv2.resize(rng.uniform(10000, 40000, (12, 16, 3)), (161, 121), interpolation=cv2.INTER_CUBIC)
    names = [f"shot {number}.png" for number in range(1, 32) if number != 6]
    folder.mkdir()
    (folder / "._shot 1.png").write_text("metadata")
    for name in names:
        cv2.imwrite(folder / name, (scene * rng.uniform(0.85, 1.15)).astype(np.uint16))

    def read(folder, names):
        return np.stack([cv2.imread(folder / name, cv2.IMREAD_UNCHANGED) for name in names])

    succeed("blazebvd", folder, tmp_path / "clean")
    given, output = read(folder, names), read(tmp_path / "clean", names)
    assert output.dtype == np.uint16 and output.mean((1, 2, 3)).std() < given.mean((1, 2, 3)).std() / 4
    succeed("blazebvd", folder / "shot %d.png", tmp_path / "%03d.tif", "--strength=0", "--mode=fast")
    assert (read(tmp_path, [f"{number:03}.tif" for number in range(1, 31)]) == given).all()


def test_jpeg_stills_become_a_video_and_back(tmp_path):
    make(tmp_path / "%02d.jpg", "-q:v 2")
    succeed("blazebvd", tmp_path / "*.jpg", tmp_path / "out.mp4", "--stills-rate=30000/1001", "--mode=fast")
    assert probe(tmp_path / "out.mp4", "v", "stream=pix_fmt,r_frame_rate,nb_frames") == ["yuv420p", "30000/1001", "75"]
    succeed("blazebvd", tmp_path / "out.mp4", tmp_path / "new/%d.jpg", "--mode=fast")
    assert jitter(tmp_path / "new/%d.jpg") < jitter(tmp_path / "%02d.jpg") / 4


def test_a_decoded_file_gives_the_same_pictures_as_its_raw_frames(tmp_path, flickering):
    for number, given in enumerate([flickering, ffmpeg("-i {} {}", flickering, tmp_path / "raw.y4m")]):
        succeed("blazebvd", given, tmp_path / f"{number}.y4m", "--mode=fast")
    assert decoded(tmp_path / "0.y4m") == decoded(tmp_path / "1.y4m")


def test_compare_has_the_input_on_the_left(tmp_path, flickering):
    succeed("blazebvd", flickering, tmp_path / "both.y4m", "--compare", "--mode=fast")
    succeed("blazebvd", flickering, tmp_path / "one.y4m", "--mode=fast")
    assert decoded(tmp_path / "both.y4m", "-vf crop=160:120:0:0") == decoded(flickering)
    assert decoded(tmp_path / "both.y4m", "-vf crop=160:120:160:0") == decoded(tmp_path / "one.y4m")


@pytest.mark.parametrize(("flags", "count", "sound"), [(["--slowdown=3"], 225, []), (["--rate=60"], 180, ["aac"])])
def test_slomo_stretches_time_or_raises_the_rate(tmp_path, flickering, flags, count, sound):
    succeed("blazebvd", "slomo", flickering, tmp_path / "out.mp4", *flags)
    assert len(times(tmp_path / "out.mp4")) == count and probe(tmp_path / "out.mp4", "a", "stream=codec_name") == sound
