"""The cpu back end's elementwise formulas against the reference, on each instruction set."""

import numpy as np
import onnx
import pytest
from onnx import helper

import linnet
from step_graphs import SPECIAL, Graph, broadcast_shape, random_shape

pytestmark = pytest.mark.usefixtures("each_float_set")


def random_chain(g, x, shape, length):
    values = [x]
    for _ in range(length):
        last = values[-1]
        if g.random.random() < 0.5:
            other = str(g.random.choice(values))
        else:
            other = g.input(*broadcast_shape(g, shape))
        kind = g.random.integers(4)
        if kind == 0:
            op = g.random.choice(["Sigmoid", "Tanh", "Relu", "Neg", "HardSwish", "Gelu", "Erf"])
            values.append(getattr(g, op)(last))
        elif kind == 1:
            values.append(g.Where(g.Less(other, 0.0), last, g.Tanh(other)))
        else:
            op = g.random.choice(["Add", "Sub", "Mul", "Max", "Min"])
            values.append(getattr(g, op)(*g.random.permutation([last, other]).tolist()))
    return values


@pytest.mark.parametrize("seed", range(60))
def test_elementwise_chains(seed):
    g = Graph(seed)
    shape = random_shape(g, large=seed % 6 == 0)
    values = random_chain(g, g.input(*shape), shape, 40 if seed % 10 == 1 else 6)
    g.check(values[-1], *values[2 : 3 * (seed % 2)], tolerance=1e-4)


def test_a_chain_is_one_step():
    g = Graph()
    x = g.input(1, 9, 11, 3)
    gated = g.Mul(g.Tanh(g.Add(x, g.constant(3))), g.Sigmoid(g.Mul(x, g.input(1, 9, 1, 1))))
    assert g.check(g.Where(g.Greater(gated, 0.0), gated, x)) == ["elementwise"]


@pytest.mark.parametrize("columns", [1, 3, 8, 21, 80, 1100])
def test_followers_of_a_product(columns):
    g = Graph(columns)
    y = g.MatMul(g.input(2, 301, 5), g.constant(5, columns))
    y = g.Add(g.Mul(g.Mul(y, g.Sigmoid(y)), g.constant(columns)), g.input(2, 301, columns))
    assert len(g.check(g.Where(g.input(2, 301, 1, dtype=np.bool_), y, g.Tanh(y)))) == 1


@pytest.mark.parametrize("channels", [1, 2, 3, 8, 40])
def test_chains_read_and_write_parts_of_pixels(channels):
    g = Graph(channels)
    left, right = g.Split(g.input(2, 33, 19, 2 * channels), axis=3, num_outputs=2, outputs=2)
    parts = [g.Tanh(g.Mul(left, g.constant(channels))), g.Sub(right, left)]
    assert g.check(g.Concat(*parts, axis=3)) == ["elementwise"] * 2


FUNCTIONS = """Exp Log Sqrt Sigmoid Tanh Erf Softplus Relu Elu Sin Sign Tan Asin Acos Atan Sinh Cosh
    Asinh Acosh Atanh"""


@pytest.mark.parametrize("op", FUNCTIONS.split())
def test_special_values(op):
    g = Graph()
    y = getattr(g, op)(g.input(37, 53, special=True))
    g.check(y, g.Max(y, 0.5), g.Min(0.5, y), g.Clip(y, -1.0, 1.0), g.IsNaN(y))


@pytest.mark.parametrize("function", ["floor_divide", "modulo", "remainder"])
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_division_is_exact(function, dtype):
    g = Graph()
    if dtype == np.int32:
        x = y = np.int32([0, 1, -1, 7, -7, 2**31 - 1, -(2**31), *g.numbers(90, dtype) ** 3])
    else:
        y = np.float32([*SPECIAL, 0.1, -0.1, 1e-40, *g.numbers(60)])
        x = np.float32([*y, *range(-9, 9), *(y[-20:] * 3), *(y[-20:] * 2**23)])
    infos = [linnet.TensorInfo(array.shape, dtype) for array in (x[:, None], y)]
    fast, plain = (
        linnet.Operator("binary", infos, function=function, backends=[name])(x[:, None], y)
        for name in ("cpu", "reference")
    )
    np.testing.assert_array_equal(fast, plain)


def test_products_that_are_added_to():
    g = Graph()
    x, y = g.input(9, 70, special=True), g.input(70)
    product, twice = g.Mul(x, x), g.Mul(x, y)
    g.check(
        g.Add(g.Mul(x, g.constant(70)), g.input(9, 1)),
        g.Add(y, g.Mul(y, x)),
        g.Sub(g.Mul(x, g.constant(70)), y),
        g.Sub(y, g.Mul(x, g.constant(70))),
        g.Sub(g.Add(product, y), product),
        g.Add(twice, twice),
        tolerance=0,
    )


@pytest.mark.parametrize("shape", [(3, 5), (2, 7, 200)])
def test_logic_on_stored_and_on_computed_bools(shape):
    g = Graph()
    a, b = g.input(*shape, dtype=np.bool_), g.input(shape[-1], dtype=np.bool_)
    c, x = g.input(*shape[:-1], 1, dtype=np.bool_), g.input(*shape)
    stored = g.Equal(g.Xor(g.Or(g.And(a, g.Not(b)), c), b), a)
    mixed = g.Or(g.Not(g.And(g.Greater(x, 0.0), g.Not(a))), g.And(b, c))
    g.check(stored, g.Where(mixed, x, 1.0), g.Where(g.Xor(a, c), 1.0, x))


TYPES = [np.float32, np.float16, np.bool_, np.int8, np.uint8, np.int16, np.int32, np.int64]


@pytest.mark.parametrize("source", TYPES)
def test_casts(source):
    g = Graph()
    x = g.input(7, 45, dtype=source, special=True)
    if source == np.float32:
        x = g.Mul(x, 300.0)
    targets = [helper.np_dtype_to_tensor_dtype(np.dtype(t)) for t in TYPES if t != source]
    there_and_back = [g.Cast(g.Cast(x, to=to), to=onnx.TensorProto.FLOAT) for to in targets]
    g.check(*[g.Cast(x, to=to) for to in targets], tolerance=0)
    g.check(*there_and_back, tolerance=0)


@pytest.mark.parametrize(
    "dtype", [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64]
)
def test_integer_arithmetic_wraps_at_each_node(dtype):
    g = Graph()
    x, y = g.input(23, 19, dtype=dtype), g.input(19, dtype=dtype)
    z = g.Div(g.Mul(g.Add(x, y), x), y)
    g.check(g.Where(g.And(g.Less(z, x), g.Not(g.Equal(x, y))), g.Mod(z, y), g.Max(z, x)))
    g.check(g.Clip(z, dtype(3), dtype(90)), g.Min(g.Max(x, y), z), g.GreaterOrEqual(x, y))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint32, np.uint64])
def test_unsigned_bits(dtype):
    g = Graph()
    x, by = g.input(5, 71, dtype=dtype), np.arange(71, dtype=dtype)
    mixed = g.BitwiseXor(g.Mul(x, x), g.BitShift(x, by, direction="RIGHT"))
    narrowed = g.Cast(g.BitShift(mixed, by, direction="LEFT"), to=onnx.TensorProto.UINT32)
    g.check(mixed, g.Cast(narrowed, to=onnx.TensorProto.FLOAT), g.Equal(x, mixed), tolerance=0)
