"""TFLite's elementwise operators and conversions, against LiteRT's reference kernels."""

import math

import numpy as np
import pytest

import linnet
from tflite_writer import (
    SHAPE,
    ZERO_POINTS,
    Model,
    Tensor,
    check,
    constant,
    fed,
    options,
    single,
    typed,
)

ACTIVATIONS = range(4)


FLOAT_UNARY = """ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOGISTIC NEG RELU RELU6 RELU_0_TO_1
    RELU_N1_TO_1 ROUND SIGN SIN SQUARE TANH ZEROS_LIKE"""


@pytest.mark.parametrize("name", FLOAT_UNARY.split())
def test_float_unary(name):
    check(name, [Tensor(SHAPE, sample=(-8, 8))])
    check(name, [fed([-2.5, -1.5, -0.5, 0.0, 0.5, 1.5, 2.5])])


@pytest.mark.parametrize("name", ["LOG", "RSQRT", "SQRT"])
def test_positive_unary(name):
    check(name, [Tensor(SHAPE, sample=(0.01, 9))])


@pytest.mark.parametrize("name", ["LOGISTIC", "TANH", "ELU", "SOFTMAX"])
def test_huge_inputs_give_no_nan(name):
    x = fed([[sign * 10.0**power for sign in (-1, 1) for power in range(0, 31, 3)]])
    check(name, [x], settings=options("Softmax", beta=1.0) if name == "SOFTMAX" else None)


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
def test_unary_with_options(dtype):
    x, y = typed(dtype, 9), typed(dtype, 7)
    check("LEAKY_RELU", [x], y, options("LeakyRelu", alpha=0.3))
    for approximate in (False, True):
        check("GELU", [x], y, options("Gelu", approximate=approximate))


@pytest.mark.parametrize(
    ("name", "dtypes"),
    [
        ("ABS", "int8 int16 int32"),
        ("ELU", "int8"),
        ("EXP", "int8"),
        ("HARD_SWISH", "int8 uint8"),
        ("NEG", "int32 int64"),
        ("RELU", "int8 uint8 int16"),
        ("RELU6", "int8 uint8"),
        ("RELU_0_TO_1", "int8 uint8"),
        ("RELU_N1_TO_1", "int8 uint8"),
        ("SIGN", "int32"),
    ],
)
def test_integer_unary(name, dtypes):
    for dtype in dtypes.split():
        check(name, [typed(dtype, 15)], typed(dtype, 13))


@pytest.mark.parametrize(("dtype", "lowest"), [("int8", -128), ("uint8", 0)])
def test_quantized_squashing(dtype, lowest):
    check("LOGISTIC", [typed(dtype, 16)], Tensor(SHAPE, dtype, 1 / 256, lowest))
    check("TANH", [typed(dtype, 8)], Tensor(SHAPE, dtype, 1 / 128, lowest + 128))


def test_16x8_activations():
    x = typed("int16", 16)
    for name in ("LOGISTIC", "TANH"):
        check(name, [x], Tensor(SHAPE, "int16", 2**-15))
    check("LEAKY_RELU", [x], typed("int16", 13), options("LeakyRelu", alpha=0.2))
    check("PRELU", [x, Tensor(SHAPE[-1:], "int8", 1 / 128)])


@pytest.mark.parametrize(
    ("name", "span", "true_value"),
    [
        ("EXP", 64, np.exp),
        ("GELU", 4, lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2),
        ("LOG", 10, np.log),
        ("RSQRT", 128, lambda x: x**-0.5),
        ("SOFTMAX", 1, lambda x: np.exp(x) / np.exp(x).sum(axis=-1, keepdims=True)),
    ],
)
def test_16x8_functions_round_the_true_value(name, span, true_value):
    """LiteRT interpolates in a table here, and so is no oracle."""
    x, y = Tensor((512, 64), "int16", 2**-13), Tensor((), "int16", span * 2**-15)
    stored = np.random.default_rng(0).permutation(np.arange(-32767, 32768, 2, np.int16))
    stored = (abs(stored) if name in ("LOG", "RSQRT") else stored).reshape(x.shape)
    expected = np.clip(true_value(stored * x.scale) / y.scale, -32768, 32767)
    settings = options("Softmax", beta=1.0) if name == "SOFTMAX" else None
    for backend in ("cpu", "reference"):
        session = linnet.Session(single(name, [x], y, settings).content(), 1, [backend])
        np.testing.assert_allclose(session.run([stored])[0], expected, 0, 0.51)


def test_quantized_rsqrt():
    x = Tensor(SHAPE, "int8", 0.05, -128, sample=(-120, 127))
    check("RSQRT", [x], Tensor(SHAPE, "int8", 0.008, -128))


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int16", "int32"])
@pytest.mark.parametrize("name", ["Add", "Sub", "Mul"])
def test_arithmetic(name, dtype, activation):
    inputs = [typed(dtype, 9, (2, 1, 19)), typed(dtype, 5, (3, 1))]
    check(name.upper(), inputs, typed(dtype, 14), options(name, fusedActivationFunction=activation))


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("dtype", ["float32", "int32", "uint8"])
def test_division(dtype, activation):
    divisor = typed(dtype, 9, (19,), sample=(150, 255) if dtype == "uint8" else (1, 3))
    settings = options("Div", fusedActivationFunction=activation)
    check("DIV", [typed(dtype, 9), divisor], typed(dtype, 12), settings)


@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize("name", ["FLOOR_DIV", "FLOOR_MOD"])
def test_floored_division(name, dtype):
    check(name, [Tensor((9, 1), dtype, sample=(-20, 20)), constant([-7, -2, 3, 4], dtype)])


@pytest.mark.parametrize(
    ("name", "dtypes"),
    [
        ("ATAN2", "float32"),
        ("BITWISE_XOR", "int32 uint32"),
        ("LOGICAL_AND", "bool"),
        ("LOGICAL_OR", "bool"),
        ("MAXIMUM", "float32 int8 uint8 int16 int32 int64"),
        ("MINIMUM", "float32 int8 uint8 int16 int32 int64"),
        ("PRELU", "float32 int8 uint8"),
        ("SQUARED_DIFFERENCE", "float32 int8 int32"),
    ],
)
def test_binary(name, dtypes):
    for dtype in dtypes.split():
        other = SHAPE if name == "ATAN2" else (3, 1)
        check(name, [typed(dtype), typed(dtype, 3, other)], typed(dtype, 5))


def test_power_and_shift():
    check("POW", [Tensor(SHAPE, sample=(0.1, 3)), Tensor((19,))])
    check("POW", [Tensor(SHAPE, "int32"), Tensor((19,), "int32", sample=(0, 4))])
    check("RIGHT_SHIFT", [fed([-999, 999] * 4), fed([0, 1, 5, 5, 31, 32, 40, -1])])


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64", "int8", "uint8"])
@pytest.mark.parametrize(
    "name", ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]
)
def test_comparison_of_mixed_ranks(name, dtype):
    check(name, [typed(dtype, 4, (2, 3, 1, 9)), typed(dtype, 8, (7, 1))], Tensor((), "bool"))


def test_logic_and_selection():
    x, y = typed("int8"), typed("int8")
    check("LOGICAL_NOT", [Tensor(SHAPE, "bool")])
    check("SELECT", [Tensor(SHAPE, "bool"), x, y], x.like())
    check("SELECT", [fed([True, False]), x, y], x.like())
    check("SELECT_V2", [Tensor((19,), "bool"), Tensor((3, 1)), Tensor((2, 1, 1))], Tensor())
    check("ADD_N", [Tensor(SHAPE) for _ in range(3)])


@pytest.mark.parametrize("boundaries", [[0], [-1, 0, 3], [-5, 0, 0, 1, 2.5, 9]])
def test_bucketize(boundaries):
    settings = options("Bucketize", boundaries=boundaries)
    for dtype in ("float32", "int32"):
        check("BUCKETIZE", [fed([[-5, -1, 0], [1, 3, 9]], dtype)], Tensor((), "int32"), settings)


@pytest.mark.parametrize("target", ["float32", "int32", "int64", "uint8", "int16", "bool"])
@pytest.mark.parametrize("source", ["float32", "float16", "int32", "int64", "uint8", "bool"])
def test_cast(source, target):
    check("CAST", [Tensor(SHAPE, source, sample=(0, 9))], Tensor(SHAPE, target))


def test_cast_ignores_quantization():
    check("CAST", [typed("uint8")], Tensor(SHAPE))


@pytest.mark.parametrize("dtype", ZERO_POINTS)
def test_quantize_and_dequantize(dtype):
    check("QUANTIZE", [Tensor(SHAPE)], typed(dtype, 3))
    check("QUANTIZE", [typed("int8" if dtype == "int16" else dtype)], typed(dtype, 3))
    check("QUANTIZE", [typed(dtype)], typed("int8", 3))
    check("DEQUANTIZE", [typed(dtype)], Tensor(SHAPE))


def test_quantize_per_axis():
    quantized = Tensor(SHAPE, "int8", [0.01, 0.1, 0.03], [3, -5, 0], axis=1)
    check("QUANTIZE", [Tensor(SHAPE)], quantized)
    check("DEQUANTIZE", [quantized], Tensor(SHAPE))


@pytest.mark.parametrize("bits", [3, 8, 16])
def test_fake_quant(bits):
    check(
        "FAKE_QUANT", [Tensor(SHAPE)], None, options("FakeQuant", min=-0.7, max=1.3, numBits=bits)
    )


@pytest.mark.parametrize(
    ("source", "target", "shape"),
    [("float32", "int32", (5,)), ("int32", "uint8", (5,)), ("int8", "int32", (3, 4))],
)
def test_bitcast(source, target, shape):
    check("BITCAST", [Tensor(shape, source)], Tensor((), target), tolerance=0)


@pytest.mark.parametrize("lengths", [(1, 16), (4, 8), (8, 4)])
@pytest.mark.parametrize("reader", ["REAL", "IMAG", "COMPLEX_ABS"])
def test_fourier_transform(reader, lengths):
    model = Model()
    spectrum = model.add("RFFT2D", [Tensor((2, 5, 7)), lengths], Tensor((), "complex64"))
    rows = model.add("RESHAPE", [spectrum, [2, -1]], spectrum.like())
    factors = constant(np.array([[1 + 2j], [0.5 - 1j]], "complex64"))
    model.add(reader, [model.add("MUL", [rows, factors], rows.like(), options("Mul"))], Tensor())
    model.check()


@pytest.mark.parametrize("name", ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"])
def test_seeded_random_numbers(name):
    check(name, [fed([3, 5])], Tensor(), options("Random", seed=2**60 + 1, seed2=-7), runs=3)
