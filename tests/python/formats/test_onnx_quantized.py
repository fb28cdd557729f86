"""Quantized ONNX operators, and the files of ONNX Runtime's quantizer in each of its modes."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import helper

import linnet
from onnx_cases import MICROSOFT, Case, fixed, floats, integers, model_of, weights
from oracle import COARSE_SLACK, Expectation

# isort: split
# This comes after `oracle`, which turns off its telemetry.
from onnxruntime import quantization

F32 = np.float32


def operators(dtype):
    limits = np.iinfo(dtype)

    def stored(*shape):
        return integers(limits.min, limits.max + 1, *shape, dtype=dtype)

    def scaling(scale, offset):
        return fixed(scale, F32), fixed(limits.min + offset, dtype)

    def case(name, *operands, **options):
        return Case(f"{MICROSOFT}.{name}", *operands, tolerance=1, **options)

    x, y = (stored(2, 3, 6, 5), *scaling(0.05, 120)), (stored(2, 3, 6, 5), *scaling(0.03, 70))
    result = scaling(0.06, 110)
    yield case("QLinearAdd", *x, y[0][0, :, :1], *y[1:], *result)
    yield case("QLinearMul", *x, *y, *result)
    yield case("QLinearConcat", *result, *x, *y, axis=1)
    yield case("QLinearWhere", y[0] > 50, *x, *y, *result)
    yield case("QLinearLeakyRelu", *x, *result, alpha=0.3)
    yield case("QLinearSigmoid", *x, *scaling(1 / 256, 0))
    for opset in [11, 13]:
        yield case("QLinearSoftmax", *x, *scaling(1 / 256, 0), axis=2, opset_=opset)
    for last in [0, 1]:
        yield case("QLinearGlobalAveragePool", *x, *result, channels_last=last)
        window = {"kernel_shape": [2, 3], "pads": [1, 0, 0, 1], "channels_last": last}
        yield case("QLinearAveragePool", *x, *result, **window)

    # Weights of seven bits keep ONNX Runtime's sums from saturating on any processor.
    matrix = fixed(integers(-64, 64, 5, 4), np.int8)
    per_column = fixed([0.01, 0.002, 0.02, 0.005], F32), fixed([0] * 4, np.int8)
    bias = fixed(integers(-900, 900, 4), np.int32)
    yield case("QGemm", x[0][0, 0], *x[1:], matrix, *per_column, bias, *result, alpha=0.5)
    yield Case(f"{MICROSOFT}.QGemm", x[0][0, 0], *x[1:], matrix, *per_column, bias)
    yield Case("QLinearMatMul", *x, matrix, *per_column, *result, tolerance=1)
    filters = fixed(integers(-64, 64, 4, 3, 3, 3), np.int8)
    yield Case("QLinearConv", *x, filters, *per_column, *result, bias, pads=[1] * 4, tolerance=1)
    yield Case("MatMulInteger", x[0], matrix, x[2], fixed([1, -2, 3, 0], np.int8), tolerance=0)
    yield Case("MatMulInteger", x[0], matrix, x[2].array, np.int8(3), tolerance=0)
    operands = x[0], matrix, x[1].array, per_column[0], x[2].array, per_column[1], weights(4)
    yield Case(f"{MICROSOFT}.MatMulIntegerToFloat", *operands)
    yield Case("QuantizeLinear", floats(2, 4, 3), per_column[0], fixed(stored(4)), axis=-2)
    yield Case("DequantizeLinear", stored(3, 7), weights(3, 2), fixed(stored(3, 2)), block_size=4)


def near_ties():
    """The division is in float32, which decides the values that lie about halfway."""
    halves = ((np.arange(-100, 100) + 0.5) * 0.1).astype(F32)
    for scale in [F32(0.1), fixed(0.1, F32)]:
        yield Case("QuantizeLinear", halves, scale, fixed(3, np.int8), tolerance=0)


def dynamic_operators():
    matrix, scales = fixed(integers(-64, 64, 8, 24), np.int8), fixed(abs(floats(24)) / 200)
    name = f"{MICROSOFT}.DynamicQuantizeMatMul"
    yield Case(name, floats(2, 3, 8), matrix, scales, None, weights(24))
    yield Case(name, floats(3, 8), matrix.array, F32(0.01), np.int8(2))
    yield Case("DynamicQuantizeLinear", np.zeros(4, F32), outputs=3)
    x = integers(0, 256, 2, 3, 8, dtype=np.uint8)
    operands = x, matrix, weights(24), F32(0.02), scales, np.int32([2, 3]), np.uint8(128)
    yield Case(f"{MICROSOFT}.QAttention", *operands, num_heads=2)
    layer = [fixed(integers(-64, 64, 1, size, 16), np.int8) for size in (8, 4)]
    scaling = fixed([0.004], F32), fixed([0], np.int8)
    operands = floats(3, 2, 8), *layer, weights(1, 32), *[None] * 4, *scaling, *scaling
    # ONNX Runtime rounds the activations too.
    yield Case(f"{MICROSOFT}.DynamicQuantizeLSTM", *operands, hidden_size=4, tolerance=5e-3)
    layer = [fixed(integers(64, 192, 2, size, 16), np.uint8) for size in (8, 4)]
    scaling = fixed(abs(floats(2, 16)) / 300), fixed(np.full((2, 16), 125), np.uint8)
    operands = floats(3, 2, 8), *layer, weights(2, 32), *[None] * 4, *scaling, *scaling
    options = {"hidden_size": 4, "direction": "bidirectional", "tolerance": 5e-3}
    yield Case(f"{MICROSOFT}.DynamicQuantizeLSTM", *operands, **options)


@pytest.mark.parametrize(
    "case", [*operators(np.uint8), *operators(np.int8), *near_ties(), *dynamic_operators()], ids=str
)
def test_operator(case):
    case.check()


RUNS = [[floats(1, 3, 12, 12)] for _ in range(3)]


@pytest.fixture(scope="module")
def float_file(tmp_path_factory):
    node = helper.make_node
    nodes = [
        node("Conv", ["x", "w1", "b1"], ["c1"], pads=[1] * 4),
        node("Relu", ["c1"], ["r1"]),
        node("Conv", ["r1", "w2"], ["c2"], group=8, pads=[1] * 4),
        node("LeakyRelu", ["c2"], ["r2"], alpha=0.1),
        node("Add", ["r1", "r2"], ["sum"]),
        node("Sigmoid", ["sum"], ["gate"]),
        node("Mul", ["sum", "gate"], ["gated"]),
        node("MaxPool", ["gated"], ["high"], kernel_shape=[2, 2], strides=[2, 2]),
        node("AveragePool", ["r1"], ["mean"], kernel_shape=[2, 2], strides=[2, 2]),
        node("Concat", ["high", "mean"], ["both"], axis=1),
        node("Resize", ["both", "", "twice"], ["large"]),
        node("GlobalAveragePool", ["large"], ["pooled"]),
        node("Flatten", ["pooled"], ["flat"]),
        node("MatMul", ["flat", "w3"], ["inner"]),
        node("Gemm", ["inner", "w4", "b4"], ["y"], transB=1),
    ]
    shapes = {"w1": (8, 3, 3, 3), "b1": (8,), "w2": (8, 1, 3, 3), "w3": (16, 32), "w4": (10, 32)}
    constants = {name: floats(*shape) / 4 for name, shape in {**shapes, "b4": (10,)}.items()}
    model = model_of(nodes, {"x": RUNS[0][0]}, ["y"], {**constants, "twice": F32([1, 1, 2, 2])})
    path = tmp_path_factory.mktemp("quantizer") / "float.onnx"
    onnx.save(onnx.shape_inference.infer_shapes(model), path)
    return path


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.rest = iter(RUNS)

    def get_next(self):
        return next(({"x": x} for (x,) in self.rest), None)


def products(path, oracle_path):
    """Checks the answers, and gives the convolutions and matrix products after the passes."""
    expected = Expectation(oracle_path, RUNS, COARSE_SLACK)
    expected.check(linnet.Session(path).run)
    expected.check(linnet.Session(path, optimize=False, backends=["reference"]).run)
    found = [n for n in linnet.Model(path).nodes() if n.op in ("convolution", "matmul")]
    assert len(found) == 4
    return found


@pytest.mark.parametrize(
    ("form", "activations", "filters", "per_channel"),
    [
        *itertools.product(["QDQ", "QOperator"], ["QInt8", "QUInt8"], ["QInt8"], [False, True]),
        ("QDQ", "QUInt8", "QUInt8", False),
        ("QOperator", "QUInt8", "QUInt8", True),
        ("QDQ", "QInt16", "QInt8", True),
        ("QDQ", "QUInt16", "QInt16", False),
        ("QDQ", "QUInt8", "QInt4", True),
    ],
)
def test_static_quantizer(float_file, tmp_path, form, activations, filters, per_channel):
    def quantized(activation_type):
        quantization.quantize_static(
            float_file,
            tmp_path / f"{activation_type}.onnx",
            Samples(),
            quant_format=quantization.QuantFormat[form],
            activation_type=quantization.QuantType[activation_type],
            weight_type=quantization.QuantType[filters],
            per_channel=per_channel,
        )
        return tmp_path / f"{activation_type}.onnx"

    # Set to avoid saturation, ONNX Runtime cannot load its own QGemm on signed activations. The
    # unsigned file has the same scales, which the QDQ one has not.
    path = quantized(activations)
    is_signed_gemm = (form, activations) == ("QOperator", "QInt8")
    found = products(path, quantized("QUInt8") if is_signed_gemm else path)
    if filters != "QInt16":
        assert all(x.quantization for n in found for x in [*n.inputs[:2], n.outputs[0]]), found


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("filters", ["QInt8", "QUInt8"])
def test_dynamic_quantizer(float_file, tmp_path, filters, per_channel):
    path, weight_type = tmp_path / "dynamic.onnx", quantization.QuantType[filters]
    quantization.quantize_dynamic(
        float_file, path, weight_type=weight_type, per_channel=per_channel
    )
    assert all("quantize_input=tensor" in product.fields for product in products(path, path))
