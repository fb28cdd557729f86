"""A file that is no model gets one clear message, from Python and from the command alike."""

import io
import re
import zipfile

import numpy as np
import onnx
import pytest

import linnet
from small_models import DIGITS, SEVEN, convolution_tflite, from_text


def archive():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as file:
        file.writestr("data.pkl", "weights")
    return content.getvalue()


FILES = {
    "empty": (b"", "empty"),
    "pointer": (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "LFS"),
    "page": (b"<!DOCTYPE html>\n<html><body>Sign in</body></html>\n", "HTML|web page"),
    "archive": (archive(), "(?i)zip"),
    "array": (SEVEN.read_bytes(), "not a|no model|NumPy"),
    "noise": (np.random.default_rng(0).bytes(1000), "not a|no model"),
    "cut": (DIGITS.read_bytes()[:10_000], "cut|truncated"),
}


@pytest.mark.parametrize(("content", "message"), FILES.values(), ids=FILES)
def test_foreign_file(tmp_path, cli, content, message):
    path = tmp_path / "model.onnx"
    path.write_bytes(content)
    with pytest.raises(linnet.ModelError, match=message):
        linnet.Session(content)
    with pytest.raises(linnet.ModelError, match=re.escape(str(path))) as raised:
        linnet.Session(path)
    result = cli("inspect", path, status=1)
    assert (result.stdout, result.stderr) == ("", f"linnet: {raised.value}\n")
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("name", "message"), [("absent", "No such file"), (".", "directory|folder")]
)
def test_unreadable_path(tmp_path, cli, name, message):
    with pytest.raises(linnet.FileError, match=message):
        linnet.Session(tmp_path / name)
    assert re.search(message, cli("run", tmp_path / name, "--random", status=1).stderr)


@pytest.mark.parametrize("source", ["", "a\0b", None, 3])
def test_no_path_at_all(source):
    with pytest.raises(linnet.Error):
        linnet.Session(source)


def test_format_is_told_by_content(tmp_path):
    path = tmp_path / "digits.tflite"
    path.write_bytes(DIGITS.read_bytes())
    assert linnet.Model(path).format == "onnx"


def test_every_cut_is_refused_or_harmless(tmp_path):
    path, x = convolution_tflite(tmp_path)
    onnx_model = from_text("(float[1, 4, 4, 2] x) => (float[1, 4, 4, 2] y) { y = Softmax(x) }")
    inputs = [x]
    for content in (path.read_bytes(), onnx_model):
        expected = linnet.Session(content).run(inputs)
        for size in range(len(content)):
            try:
                session = linnet.Session(content[:size])
            except linnet.Error:
                continue
            np.testing.assert_array_equal(session.run(inputs), expected)


def test_all_unsupported_operators_are_listed():
    model = from_text("""(float[2] x) => (float[2] y) {
        a = com.acme.Warp(x)
        b = com.acme.Warp(a)
        c = Relu(b)
        y = com.acme.Blend(c)
    }""")
    with pytest.raises(linnet.UnsupportedError, match=r"(?s)com.acme.Warp +2 nodes") as raised:
        linnet.Session(model)
    assert "com.acme.Blend" in str(raised.value)


def test_a_model_may_hold_a_foreign_magic_number():
    model = onnx.load(DIGITS)
    model.producer_name = "-" * 300
    content = bytearray(model.SerializeToString())
    content[257:262] = b"ustar"
    assert linnet.Model(content).format == "onnx"
