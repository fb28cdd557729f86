"""The linnet command."""

import io
import json
import os
import threading

import numpy as np
import pytest

import linnet
from small_models import (
    DIGITS,
    ENDLESS_LOOP,
    LABELS,
    SEVEN,
    SUM_AND_DIFFERENCE,
    convolution_tflite,
    from_text,
    identity,
    parse,
)

COMMANDS = [
    "run",
    "inspect",
    "bench",
    "verify",
    "convert",
    "devices",
    "execute-network",
    "generate",
]


def test_help_and_version(cli):
    assert all(name in cli("--help").stdout for name in COMMANDS)
    assert cli("--version").stdout == f"linnet {linnet.__version__}\n"
    for name in COMMANDS:
        assert f"examples:\n  linnet {name}" in cli(name, "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no command"),
        (["walk"], "no command 'walk'"),
        (["run"], "no model"),
        (["run", DIGITS], "-i FILE or --random"),
        (["run", DIGITS, SEVEN], "unexpected argument"),
        (["run", DIGITS, "--profile"], "--profile"),
        (["run", DIGITS, "--random", "--top", "0"], "positive whole number"),
        (["run", DIGITS, "--random", "--threads", "1.5"], "positive whole number"),
        (["run", DIGITS, "--random", "--shape", "picture=1xWx8"], "not a shape"),
        (["run", DIGITS, "-i", f"image={SEVEN}"], "inputs are 'picture'"),
        (["run", DIGITS, "-i", SEVEN, "-i", SEVEN], "matches no input"),
    ],
)
def test_usage_mistakes_exit_with_2(cli, arguments, message):
    result = cli(*arguments, status=2)
    assert message in result.stderr and not result.stdout


def test_top_classes_with_labels(cli, put):
    labels = put(b"\xef\xbb\xbf" + LABELS.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    result = cli("run", DIGITS, "-i", SEVEN, "--top", 20, "--labels", labels)
    rows = [line.split() for line in result.stdout.splitlines()[1:]]
    (scores,) = linnet.Session(DIGITS).run([np.load(SEVEN)])
    names = LABELS.read_text().split()
    assert [(int(row[0]), row[2]) for row in rows] == [
        (i, names[i]) for i in np.argsort(-scores[0])
    ]
    assert rows[0][2] == "seven" and "ran in" in result.stderr


def test_labels_that_are_off_by_one_are_refused(cli, put):
    labels = put(b"background\n" + LABELS.read_bytes())
    assert "11 labels" in cli("run", DIGITS, "-i", SEVEN, "--labels", labels, status=1).stderr


def test_named_and_unnamed_inputs(cli, put, tmp_path):
    a, b = np.random.default_rng(0).random((2, 2, 3), np.float32)
    folder = tmp_path / "new/results"
    cli("run", put(SUM_AND_DIFFERENCE), "-i", put(b), "-i", f"a={put(a)}", "-o", folder)
    outputs = [np.load(folder / f"output_{index}.npy") for index in range(2)]
    np.testing.assert_array_equal(outputs, [a + b, a - b])


@pytest.mark.parametrize("version", [(1, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("element", "dtype"),
    [("float", "<f4"), ("float", ">f4"), ("int64", ">i8"), ("uint8", "u1"), ("bool", "?")],
)
def test_npy_round_trip(cli, put, tmp_path, element, dtype, order, version):
    x = np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    content = io.BytesIO()
    np.lib.format.write_array(content, x, version)
    cli("run", put(identity(element)), "-i", put(content.getvalue()), "-o", tmp_path)
    native = x.astype(x.dtype.newbyteorder("="))
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), native, strict=True)


@pytest.mark.parametrize(
    ("shape", "x"), [("", np.float64(2.5)), ("[n]", np.zeros(0)), ("[n]", np.array([0.1, np.inf]))]
)
def test_float64_scalars_and_empty_arrays(cli, put, tmp_path, shape, x):
    cli("run", put(identity(shape=shape)), "-i", put(x), "-o", tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), np.float32(x), strict=True)


@pytest.mark.parametrize("real", [False, True])
def test_floats_are_quantized_for_the_model(cli, put, tmp_path, real):
    path, x = convolution_tflite(tmp_path, int8=True)
    cli("run", path, "-i", put(x), "-o", tmp_path, *["--real"] * real)
    (expected,) = linnet.Session(path, real_inputs=True, real_outputs=real).run([x])
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), expected, strict=True)
    assert "zero point" in cli("inspect", path).stdout


def test_inner_tensor_is_saved(cli, tmp_path):
    cli("run", DIGITS, "-i", SEVEN, "--tensor", "hidden", "-o", tmp_path)
    _, expected = linnet.Session(DIGITS, extra_outputs=["hidden"]).run([np.load(SEVEN)])
    np.testing.assert_array_equal(np.load(tmp_path / "output_1.npy"), expected)


def test_outputs_of_two_runs_are_never_mixed(cli, tmp_path):
    def contents():
        return {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    (tmp_path / "output_notes.npy").write_text("mine")
    line = "run", DIGITS, "--random", "-o", tmp_path, "--tensor", "hidden"
    cli(*line, "--shape", "9x8x8", "--png")
    before = contents()
    assert "output_0.png" in cli(*line, status=1).stderr
    assert contents() == before
    for picture in tmp_path.glob("*.png"):
        picture.unlink()
    assert "output_1.npy" in cli(*line[:-2], status=1).stderr
    cli(*line)
    assert len(np.load(tmp_path / "output_1.npy")) == 1
    assert contents()["output_notes.npy"] == b"mine"


@pytest.mark.parametrize("top", [1, 3, 40, 300])
def test_best_classes_keep_ties_in_order_and_nan_last(cli, put, top):
    x = np.random.default_rng(0).choice(np.float32([np.nan, -np.inf, *range(30)]), (2, 3, 200))
    x[0, 0], x[0, 1, :190] = np.arange(200), np.nan
    answer = json.loads(cli("run", put(identity()), "-i", put(x), "--top", top, "--json").stdout)
    indices = [[entry["index"] for entry in row] for row in answer["outputs"][0]["top"]]
    assert indices == np.argsort(-x.reshape(6, 200), kind="stable")[:, :top].tolist()


def test_a_long_pipe_is_read_whole(cli, put, tmp_path):
    x, pipe = np.arange(60_000, dtype=np.float32).reshape(2, 3, -1), tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[put(x).read_bytes()], daemon=True).start()
    cli("run", put(identity()), "-i", pipe, "-o", tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), x)


def test_narrow_types_travel_as_float32(cli, put, tmp_path):
    cli("run", put(identity("bfloat16", "[2]")), "-i", put(np.float32([1.5, -3])), "-o", tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), [1.5, -3])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"GIF89a\0\0", "none of JPEG"),
        (SEVEN.read_bytes()[:40], "cut short"),
        (SEVEN.read_bytes()[:-1], "cut short"),
        (SEVEN.read_bytes().replace(b"(1, 8, 8)", b"(-1,8, 8)"), "bad shape"),
        (SEVEN.read_bytes().replace(b"8), }" + b" " * 20, b"9" * 21 + b"), }"), "cut short"),
        (np.zeros((1, 8, 8), np.complex64), "c8"),
        (np.zeros((1, 8, 8), np.uint8), "float32"),
        (np.zeros((1, 8, 9), np.float32), "9"),
    ],
    ids=range(8),
)
def test_bad_input_file(cli, put, content, message):
    assert message in cli("run", DIGITS, "-i", put(content), status=1).stderr


def test_json_values_are_exact(cli, put):
    def values(element, x):
        answer = cli("run", put(identity(element, "[n]")), "-i", put(x), "--json").stdout
        return json.loads(answer)["outputs"][0]["values"]

    assert values("int64", np.array([2**63 - 1, -5])) == [2**63 - 1, -5]
    floats = np.random.default_rng(0).standard_normal(100, np.float32)
    np.testing.assert_array_equal(np.float32(values("float", floats)), floats)
    assert values("float", np.float32([np.nan, np.inf])) == [None, None]


def test_random_inputs_are_seeded_and_take_a_shape(cli):
    first, second = (cli("run", DIGITS, "--random", "--shape", "5x8x8").stdout for _ in range(2))
    assert first == second and "float32 [5, 10]" in first


def test_dynamic_size_that_cannot_be_1_gets_advice(cli, put):
    model = put(
        from_text("""(float[n] x) => (float[2, m] y) <int64[2] shape = {2, -1}> {
            y = Reshape(x, shape)
        }""")
    )
    assert "--shape" in cli("run", model, "--random", status=1).stderr
    assert "[2, 3]" in cli("run", model, "--random", "--shape", "x=6").stdout


def test_names_stay_text(cli, put, tmp_path):
    name = '../"é\\\x1b[2J\n\t%s'
    model = parse("(float[2] x) => (float[2] y) { y = Sigmoid(x) }")
    model.graph.output[0].name = model.graph.node[0].output[0] = model.graph.node[0].name = name
    path = put(model.SerializeToString())
    answer = json.loads(cli("run", path, "--random", "--json", "-o", tmp_path / "out").stdout)
    assert answer["outputs"][0]["name"] == name
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["output_0.npy"]
    for arguments in (
        ["run", "--random"],
        ["inspect", "--nodes"],
        ["bench", "--runs=1", "--profile"],
    ):
        assert '../"é\\?[2J??%s' in cli(*arguments, path).stdout

    invalid = put(path.read_bytes().replace("é".encode(), b"\xff\xc3"))
    answer = json.loads(cli("inspect", invalid, "--json", "--nodes").stdout)
    assert answer["signatures"][0]["outputs"][0]["name"] == name.replace("é", "\ufffd" * 2)


def test_inspect(cli):
    text = cli("inspect", DIGITS).stdout
    assert "picture" in text and "float32 [?, 8, 8]" in text and "softmax" in text
    answer = json.loads(cli("inspect", DIGITS, "--json").stdout)
    assert answer["format"] == "onnx"
    assert answer["signatures"][0]["inputs"][0]["shape"] == [None, 8, 8]
    assert sum(answer["operators"].values()) == len(linnet.Model(DIGITS).nodes())


def test_bench(cli):
    text = cli("bench", DIGITS, "--runs", 5, "--profile").stdout
    assert all(part in text for part in ("load", "first run", "steady state", "floor"))
    answer = json.loads(cli("bench", DIGITS, "--runs=5", "-t2", "--profile", "--json").stdout)
    assert (answer["runs"], answer["threads"]) == (5, 2)
    assert 0 < answer["min_ms"] <= answer["median_ms"] <= answer["upper_quartile_ms"]
    steps = linnet.Session(DIGITS).profile([np.load(SEVEN)])
    assert [step["kernel"] for step in answer["steps"]] == [step.kernel for step in steps]


def test_verify(cli):
    assert "agree with the reference" in cli("verify", DIGITS, "-i", SEVEN).stdout


def test_timeout(cli, put):
    assert (
        "deadline" in cli("run", put(ENDLESS_LOOP), "--random", "--timeout=0.01", status=1).stderr
    )


def test_devices(cli):
    isa = linnet.measure_machine().isa
    assert isa in cli("devices").stdout
    assert json.loads(cli("devices", "--json").stdout)["cpu"]["isa"] == isa


def test_unwritable_output_folder(cli, put):
    assert "cannot" in cli("run", DIGITS, "--random", "-o", put(b"a file"), status=1).stderr
