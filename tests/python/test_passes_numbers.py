"""Rewrites of quantized and half-precision arithmetic. Every case also checks the results."""

import numpy as np
import pytest

from rewriting import Case, operators

ROWS = (3, 8)
IMAGE = (1, 4, 6, 8)
FILTER = (4, 4, 3, 3)
QUANTIZED = {
    "x": np.arange(-96, 96, dtype=np.int8).reshape(IMAGE),
    "w": np.random.default_rng(0).integers(-9, 9, FILTER, np.int8),
    "scales": np.array([0.011, 0.013, 0.017, 0.019], "f"),
    "scale": 0.0731,
    "other": 0.1137,
}


def quantized(text, zero_point=3):
    text = f"a = DequantizeLinear(x, scale, zero); {text}; y = QuantizeLinear(b, other, zero)"
    return Case(text, **QUANTIZED, zero=np.int8(zero_point))


def integer_operators(case):
    case.becomes(" ".join(operators(case.model)), tolerance=1 / 100)
    return " ".join(op for op in operators(case.model) if op not in ("reinterpret", "transpose"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("f = DequantizeLinear<axis=0>(w, scales); b = Conv(a, f)", "convolution"),
        ("f = DequantizeLinear<axis=1>(w, scales); b = Conv(a, f)", "cast convolution cast"),
        ("b = Add(a, a)", "add"),
        ("b = Add(a, scale)", "cast add cast"),
        ("b = Sigmoid(a)", "sigmoid"),
        ("b = Softmax(a)", "softmax"),
        ("b = AveragePool<kernel_shape=[2,2]>(a)", "pool"),
        ("b = GlobalAveragePool(a)", "reduce"),
        ("b = Flatten(a)", "cast reshape"),
    ],
)
def test_operators_between_casts_take_integers(text, expected):
    assert integer_operators(quantized(text)) == expected


@pytest.mark.parametrize(("zero_point", "expected"), [(-128, ""), (3, " clamp")])
def test_a_relu_stays_unless_the_range_implies_it(zero_point, expected):
    case = quantized("f = DequantizeLinear(w, scale); c = Conv(a, f); b = Relu(c)", zero_point)
    assert integer_operators(case) == f"convolution{expected}"


def test_quantizing_and_dequantizing_keeps_its_rounding():
    text = "a = QuantizeLinear(x, scale); y = DequantizeLinear(a, scale)"
    Case(text, x=ROWS, scale=0.37).becomes("cast cast")


def test_half_precision_is_widened_between_the_edges():
    half = np.linspace(-1, 1, 64, dtype=np.float16).reshape(8, 8)
    case = Case("a = MatMul(x, w); b = Transpose(a); y = Add(a, b)", x=half, w=half)
    case.becomes("cast matmul transpose add cast", tolerance=1e-2)


def test_a_cast_to_half_precision_keeps_its_rounding():
    text = "a = Cast<to=10>(x); b = Abs(a); y = Cast<to=1>(b)"
    Case(text, x=ROWS).becomes("cast cast abs", tolerance=0)
