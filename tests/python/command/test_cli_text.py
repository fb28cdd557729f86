"""Numbers and labels as people write them, and arrays that are not quite the input's."""

import json

import numpy as np
import pytest

from small_models import DIGITS, LABELS, SEVEN, identity
from tflite_writer import Tensor, single

ROWS = identity("float", "[n, 3]")


@pytest.fixture
def run(cli, put):
    return lambda model, content, *options, status=0: cli(
        "run", put(model), "-i", put(content), "--json", *options, status=status
    )


def output(result):
    return json.loads(result.stdout)["outputs"][0]


@pytest.mark.parametrize(
    "content",
    [
        b"1 2.5 -3 4e2 5 6",
        b"1,2.5,-3\r\n4e2,5,6,\r\n,,\r\n",
        b"\xef\xbb\xbf1\t2.5\t-3\r400\t5\t+6\r",
        b"x;y;z\n1; 2.5; -3\n\n400; 5; 6\n",
        b'# 2 rows\n"1","2.5","-3"\n"400","5","6" # the last\n',
        b"```json\n[[1, 2.5, -3], [400, 5, 6]]\n```",
        b"[[  1.    2.5  -3. ]\n [400.    5.    6. ]]",
    ],
)
def test_spellings(run, content):
    answer = output(run(ROWS, content))
    assert (answer["shape"], answer["values"]) == ([2, 3], [1, 2.5, -3, 400, 5, 6])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "0 numbers"),
        (b"1 2 3 4", "4 numbers, which do not make float32 [?, 3]"),
        (b"1,2,3\n4,,5,6", "line 2: a number is missing"),
        (b"1\t\t3\n4\t\t6\n7\t\t9", "line 1: a number is missing"),
        (b"0,5;1,5;2,5", "decimals with a point"),
        (b"0,5 1,5 2,5", "decimals with a point"),
        (b'1,"2,5",3', "'\"2,5\"' is not a number"),
        (b"1,2,3\n#N/A,5,6", "line 2: '#N/A'"),
        (b"1 2 3%", "'3%'"),
        ("1 2 3".encode("utf-16"), "UTF-8"),
    ],
)
def test_refusals_name_the_cause(run, content, message):
    assert message in run(ROWS, content, status=1).stderr


def test_stdin(cli, put):
    assert output(cli("run", put(ROWS), "-i", "-", "--json", input="4 5 6"))["values"] == [4, 5, 6]


def test_shape_of_several_dynamic_sizes_is_asked_for(run):
    assert "--shape" in run(identity(), b"1 2 3 4", status=2).stderr
    assert output(run(identity(), b"1 2 3 4", "--shape=2x1x2"))["shape"] == [2, 1, 2]


def test_integers_are_exact_or_refused(run):
    values = [2**63 - 1, -(2**53) - 1]
    assert output(run(identity("int64", "[n]"), str(values).encode()))["values"] == values
    for content in (b"256", b"0.5", b"nan"):
        assert "uint8 cannot hold" in run(identity("uint8", "[n]"), content, status=1).stderr


def test_quantized_input_takes_the_one_reading_that_fits(run):
    x = Tensor((2,), "uint8", scale=0.125, zero_point=128)
    model = single("MAXIMUM", [x, x]).content()
    assert output(run(model, b"0.5 -2"))["values"] == [0.5, -2]
    assert output(run(model, b"0 136"))["values"] == [-16, 1]
    assert "--numbers" in run(model, b"0 8", status=1).stderr
    assert output(run(model, b"0 8", "--numbers=real"))["values"] == [0, 8]
    assert output(run(model, b"0 8", "--numbers=stored"))["values"] == [-16, -15]


def test_array_without_its_batch_or_of_wider_integers(run):
    assert output(run(ROWS, np.float32([1, 2, 3])))["shape"] == [1, 3]
    model = identity("int32", "[n]")
    assert output(run(model, np.int64([-7, 9])))["values"] == [-7, 9]
    assert "int32" in run(model, np.int64([2**31]), status=1).stderr
    assert "not the shape" in run(model, np.int32([1]), "--shape=2", status=1).stderr


@pytest.mark.parametrize("line_end", [b"\r", b"\r\r\n", b" \t\n", b"\n\n"])
def test_label_line_ends(run, put, line_end):
    labels = put(LABELS.read_bytes().replace(b"\n", line_end))
    best = output(run(DIGITS.read_bytes(), SEVEN.read_bytes(), "--labels", labels))["top"][0][0]
    assert best["label"] == "seven"
