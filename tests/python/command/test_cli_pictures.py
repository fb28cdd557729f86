"""Pictures into and out of `linnet run`, against Pillow. The models return their inputs."""

import io
import json
import os
import pty
import shutil
import struct
import subprocess
import zlib

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from PIL import Image, ImageOps

import linnet
from small_models import DIGITS, LABELS, SEVEN, SUM_AND_DIFFERENCE, identity
from tflite_writer import Tensor, add_buffer, pack, single

PIXELS = np.random.default_rng(0).integers(0, 256, (12, 20, 3), np.uint8)
PHOTO = Image.fromarray(PIXELS)
ANY_SIZE = identity("float", "[1, h, w, 3]")


def encoded(picture, kind="png", **settings):
    content = io.BytesIO()
    picture.save(content, kind, **settings)
    return content.getvalue()


@pytest.fixture
def seen(cli, put, tmp_path):
    """The input that a model gets from a picture."""

    def run(content, *options, model=ANY_SIZE):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        cli("run", put(model), "-i", put(content), "-o", tmp_path / "out", *options)
        return np.load(tmp_path / "out/output_0.npy")

    return run


def assert_near(actual, expected, tolerance=1e-3):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(np.float64(actual), expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("kind", "mode", "settings"),
    [
        *[("png", mode, {}) for mode in ("RGB", "L", "1", "P")],
        ("png", "P", {"bits": 4}),
        *[("jpeg", mode, {}) for mode in ("RGB", "L", "CMYK")],
        ("jpeg", "RGB", {"progressive": True}),
        *[("ppm", mode, {}) for mode in ("RGB", "L")],
    ],
)
def test_formats(seen, kind, mode, settings):
    content = encoded(PHOTO.convert(mode), kind, **settings)
    expected = Image.open(io.BytesIO(content)).convert("RGB")
    assert_near(seen(content, "--range=0..255")[0], expected, 1 if kind == "jpeg" else 1e-3)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_is_white(seen, mode):
    picture = PHOTO.copy()
    picture.putalpha(Image.fromarray(PIXELS[::-1, :, 0]))
    content = encoded(picture.convert(mode))
    white = Image.new("RGBA", picture.size, "white")
    expected = Image.alpha_composite(white, Image.open(io.BytesIO(content)).convert("RGBA"))
    assert_near(seen(content, "--range=0..255")[0], expected.convert("RGB"), 1)


@pytest.mark.parametrize("kind", ["png", "ppm"])
def test_sixteen_bits(seen, kind):
    levels = np.random.default_rng(1).integers(0, 2**16, (5, 7), np.uint16)
    actual = seen(encoded(Image.fromarray(levels), kind), "--range=0..255")
    assert_near(actual[0, :, :, 1], levels / 257, 0.51)


def test_interlaced_png_of_sixteen_bit_colours(seen):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    levels = (PIXELS * np.uint16(257)).astype(">u2")
    passes = zip(
        [0, 0, 4, 0, 2, 0, 1],
        [8, 8, 8, 4, 4, 2, 2],
        [0, 4, 0, 2, 0, 1, 0],
        [8, 8, 4, 4, 2, 2, 1],
        strict=True,
    )
    rows = [
        b"\0" + row.tobytes() for y, down, x, across in passes for row in levels[y::down, x::across]
    ]
    header = b"IHDR" + struct.pack(">IIBBBBB", PHOTO.width, PHOTO.height, 16, 2, 0, 0, 1)
    chunks = map(chunk, [header, b"IDAT" + zlib.compress(b"".join(rows)), b"IEND"])
    assert_near(seen(b"\x89PNG\r\n\x1a\n" + b"".join(chunks), "--range=0..255")[0], PIXELS)


def test_ppm_as_text_and_from_windows(seen):
    plain = seen(b"P3 # by hand\n2 1\n# white:\n15\n0 5 15  15 10 0\n", "--range=0..255")
    assert_near(plain, [[[[0, 85, 255], [255, 170, 0]]]])
    assert_near(seen(b"P5\r\n2 1\r\n255\r\n\n\x07", "--range=0..255")[0, 0, :, 0], [10, 7])


@pytest.mark.parametrize("kind", ["jpeg", "png"])
@pytest.mark.parametrize("orientation", range(10))
def test_exif_orientation(seen, kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = encoded(PHOTO, kind, exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    assert_near(seen(content, "--range=0..255")[0], expected, 1)


@pytest.mark.parametrize(
    ("shape", "arrange"),
    [
        ("[n, 6, 8, 3]", lambda x: x[None]),
        ("[1, 3, 6, 8]", lambda x: x.transpose(2, 0, 1)[None]),
        ("[3, 6, 8]", lambda x: x.transpose(2, 0, 1)),
        ("[6, 8, 3]", lambda x: x),
        ("[1, 1, 6, 8]", lambda x: (x @ [0.299, 0.587, 0.114])[None, None]),
        ("[n, 6, 8]", lambda x: (x @ [0.299, 0.587, 0.114])[None]),
    ],
)
def test_layouts_are_resized_as_pillow_does(seen, shape, arrange):
    smooth = PHOTO.resize((60, 36), Image.Resampling.BICUBIC)
    expected = np.asarray(smooth.resize((8, 6), Image.Resampling.BILINEAR))
    actual = seen(encoded(smooth), "--range=0..255", model=identity("float", shape))
    assert_near(actual, arrange(expected), 1.01)


def test_one_open_side_keeps_the_proportions(seen):
    model = identity("float", "[1, 3, 6, w]")
    assert seen(encoded(PHOTO), "--range=0..1", model=model).shape == (1, 3, 6, 10)


def test_fits(seen):
    square = "--range=0..255", "--shape"
    assert_near(seen(encoded(PHOTO), *square, "1x12x12x3", "--fit=cover")[0], PIXELS[:, 4:16])
    framed = np.pad(PIXELS, [(4, 4), (0, 0), (0, 0)])
    assert_near(seen(encoded(PHOTO), *square, "1x20x20x3", "--fit=letterbox")[0], framed)


IMAGENET = (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--range 0..1", PIXELS / 255),
        ("--range -1..1", PIXELS / 127.5 - 1),
        ("--range imagenet", IMAGENET),
        ("--range imagenet --bgr", IMAGENET[..., ::-1]),
        ("--range 0..1 --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225", IMAGENET),
        ("--mean 104,117,123 --bgr", PIXELS[..., ::-1] - [104, 117, 123]),
        ("--mean 127 --std 128", (PIXELS - 127.0) / 128),
    ],
)
def test_normalization_options(seen, options, expected):
    assert_near(seen(encoded(PHOTO), *options.split())[0], expected)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (ANY_SIZE, "", "--range 0..1"),
        (ANY_SIZE, "--mean 0.5 --std 0.5", "add --range 0..1"),
        (ANY_SIZE, "--mean 1,2", "one for each"),
        (ANY_SIZE, "--std 0", "cannot be 0"),
        (ANY_SIZE, "--range 0-1", "0..1 or -1..1"),
        (identity("float", "[1, 64]"), "--range 0..1", "not one picture"),
        (identity("float", "[2, 8, 8, 3]"), "--range 0..1", "not one picture"),
        (identity("float", "[n, c, h, w]"), "--range 0..1", "--shape"),
    ],
    ids=range(8),
)
def test_what_is_unknown_is_asked_for(cli, put, model, options, message):
    result = cli("run", put(model), "-i", put(encoded(PHOTO)), *options.split(), status=2)
    assert message in result.stderr


@pytest.mark.parametrize("element", ["uint8", "float16", "double", "int32"])
def test_input_types(seen, element):
    options = ["--range=0..255"] * (element != "uint8")
    assert_near(seen(encoded(PHOTO), *options, model=identity(element, "[h, w, 3]")), PIXELS)


def description(mean, deviation):
    """The TFLITE_METADATA flatbuffer of a model with one input."""
    builder = flatbuffers.Builder()

    def table(fields, kind=0):
        builder.StartObject(5)
        for number, offset in fields.items():
            builder.PrependUOffsetTRelativeSlot(number, offset, 0)
        builder.PrependUint8Slot(0, kind, 0)
        return builder.EndObject()

    def listed(item):
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(item)
        return builder.EndVector()

    vectors = [builder.CreateNumpyVector(np.float32(values)) for values in (mean, deviation)]
    unit = table({1: table(dict(enumerate(vectors)))}, kind=1)
    builder.Finish(table({3: listed(table({2: listed(table({4: listed(unit)}))}))}), b"M001")
    return bytes(builder.Output())


def passing_tflite(dtype="float32", scale=None, zero_point=0, metadata=None):
    x = Tensor((1, *PIXELS.shape), dtype, scale=scale, zero_point=zero_point, name="x")
    table = single("MAXIMUM", [x, x]).table()
    if metadata:
        table.metadata = [schema.MetadataT("TFLITE_METADATA", add_buffer(table.buffers, metadata))]
    return pack(table)


def test_normalization_from_metadata(seen):
    model = passing_tflite(metadata=description([10, 20.5, 30], [2]))
    assert linnet.Model(model).metadata["mean:x"] == b"10 20.5 30"
    expected = (PIXELS - [10, 20.5, 30]) / 2
    assert_near(seen(encoded(PHOTO), model=model)[0], expected)
    assert_near(seen(encoded(PHOTO), model=linnet.Model(model).to_bytes())[0], expected)
    assert_near(seen(encoded(PHOTO), "--range=0..1", model=model)[0], PIXELS / 255)


def test_damaged_metadata_only_goes_unread():
    whole = description([127.5], [127.5])
    for size in range(1, len(whole)):
        assert "mean:x" not in linnet.Model(passing_tflite(metadata=whole[:size])).metadata
        linnet.Model(passing_tflite(metadata=whole[:size] + b"\xff" + whole[size + 1 :]))


@pytest.mark.parametrize(
    ("dtype", "scale", "zero_point"),
    [
        ("uint8", 1 / 128, 128),
        ("uint8", 1 / 127.5, 127),
        ("int8", 1 / 255, -128),
        ("int8", 1, -128),
    ],
)
def test_normalization_from_quantization(seen, dtype, scale, zero_point):
    stored = seen(encoded(PHOTO), model=passing_tflite(dtype, scale, zero_point))
    assert_near(stored[0], PIXELS + np.float64(np.iinfo(dtype).min), 1)


@pytest.mark.parametrize(("dtype", "scale"), [("int8", 0.0186), ("int16", 2**-15)])
def test_other_quantization_tells_nothing(cli, put, dtype, scale):
    cli("run", put(passing_tflite(dtype, scale)), "-i", put(encoded(PHOTO)), status=2)


@pytest.mark.parametrize("kind", ["jpeg", "png", "ppm"])
def test_damaged_pictures_are_refused(cli, put, tmp_path, kind):
    whole = encoded(PHOTO, kind)
    (folder := tmp_path / "cut").mkdir()
    for size in range(4, len(whole) - 2, 7):
        (folder / f"{size}.{kind}").write_bytes(whole[:size])
    result = cli("run", put(ANY_SIZE), "-i", folder, "--range=0..1", "--json", status=1)
    assert all(row["file"] in row["error"] for row in json.loads(result.stdout)["results"])


def test_absurd_size_is_refused(cli, put):
    huge = put(b"P6 99999999999 99999999999 255 ")
    assert "pixels" in cli("run", put(ANY_SIZE), "-i", huge, "--range=0..1", status=1).stderr


@pytest.mark.parametrize("shape", ["[1, h, w, 3]", "[1, 3, h, w]"])
@pytest.mark.parametrize("order", [[], ["--bgr"]])
def test_png_output_round_trip(seen, tmp_path, shape, order):
    options = "--range=-1..1", "--png", "--png-range=-1..1", *order
    seen(encoded(PHOTO), *options, model=identity("float", shape))
    assert_near(Image.open(tmp_path / "out/output_0.png"), PIXELS)


def test_png_of_levels_and_of_classes(seen, cli, tmp_path):
    ramp = np.linspace(-3, 5, 64).reshape(8, 8)
    seen(np.float32([ramp, -ramp]), "--png", model=identity())
    assert_near(Image.open(tmp_path / "out/output_0_1.png"), (5 - ramp) * 255 / 8, 0.51)

    classes = np.arange(64).reshape(1, 8, 8) % 5
    colours = np.array([[0, 0, 0], [128, 0, 0], [0, 128, 0], [128, 128, 0], [0, 0, 128]])
    scores = np.eye(5, dtype=np.float32)[classes]
    for x, model in [
        (classes, identity("int64")),
        (scores, identity("float", "[a, b, c, d]")),
        (scores.transpose(0, 3, 1, 2), identity("float", "[a, b, c, d]")),
    ]:
        seen(x, "--png", model=model)
        assert_near(Image.open(tmp_path / "out/output_0.png"), colours[classes[0]])
    assert "no output" in cli("run", DIGITS, "--random", "--png", "-o", tmp_path, status=1).stderr


@pytest.fixture
def album(tmp_path):
    folder = tmp_path / "album"
    for name in ("10.PNG", "9.jpg", 'sub/"\x1b[2J.ppm', ".hidden/1.png"):
        (folder / name).parent.mkdir(exist_ok=True)
        Image.open(SEVEN.with_suffix(".png")).save(folder / name)
    (folder / "notes.txt").write_text("three sevens")
    return folder


def test_folder(cli, album):
    line = "run", DIGITS, "-i", album, "--range=0..1", "--labels", LABELS, "-o", album / "results"
    text = cli(*line)
    assert text.stdout.count("seven") == 3 and "\x1b" not in text.stdout + text.stderr
    assert np.load(album / "results/9.jpg/output_0.npy").argmax() == 7

    (album / "0.png").write_bytes(b"\x89PNG")
    result = cli(*line, "--json", status=1)
    broken, *rows = json.loads(result.stdout)["results"]
    assert "cut short" in broken["error"] and "1 of 4 files failed" in result.stderr
    assert [row["file"] for row in rows] == ["9.jpg", "10.PNG", 'sub/"\x1b[2J.ppm']
    assert all(row["outputs"][0]["top"][0][0]["label"] == "seven" for row in rows)
    assert "this run's outputs" not in result.stderr

    (album / "9.jpg").write_bytes(b"")
    assert "9.jpg does not hold this run's outputs" in cli(*line, status=1).stderr


def test_folders_go_together_by_name(cli, put, tmp_path):
    for folder, value in (("a", 10), ("b", 1)):
        (tmp_path / folder).mkdir()
        for index in (1, 2):
            (tmp_path / folder / f"{index}.txt").write_text(f"{value * index} 0 0")
    line = "run", put(SUM_AND_DIFFERENCE), "-i", tmp_path / "a", "-i", tmp_path / "b", "--json"
    rows = json.loads(cli(*line).stdout)["results"]
    assert [row["outputs"][0]["values"][0] for row in rows] == [11, 22]
    (tmp_path / "b/2.txt").rename(tmp_path / "b/3.txt")
    assert "same name" in cli(*line, status=1).stderr


def test_progress_bar_on_a_terminal(build_folder, album):
    screen, terminal = pty.openpty()
    line = [build_folder / "cli/linnet", "run", DIGITS, "-i", album, "--range=0..1"]
    subprocess.run(line, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        text = b""
        while b"ran 3 files" not in text:
            text += shown.read(4096)
    assert b"[####################          ] 2/3" in text
