"""Single ONNX operators against ONNX Runtime: old opsets, and what ONNX's own cases leave out."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

from onnx_cases import Case, assert_matches, fixed, floats, integers, load, model_of, parse, weights
from oracle import assert_close

IMAGE = floats(2, 4, 7, 6)
CUBE = floats(2, 3, 5)
EMPTY = floats(0, 3, 5)
EXTREMES = np.float32([-1e30, -200, -20, -0.5, 0, 0.5, 20, 200, 1e30])
F32 = np.float32


def old_opsets():
    for name, axis in itertools.product(["Softmax", "LogSoftmax", "Hardmax"], [None, 0, -2, 2]):
        yield Case(name, CUBE, opset=11, axis=axis)
    for name in ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSumExp", "SumSquare"]:
        yield Case(f"Reduce{name}", CUBE, opset=11, axes=[0, -1], keepdims=0)
        yield Case(f"Reduce{name}", CUBE, opset=7)
    yield Case("Clip", CUBE, opset=7, min=-0.5)
    yield Case("Pad", CUBE, opset=7, pads=[0, 1, 2, 1, 0, -1], value=1.5)
    yield Case("Slice", CUBE, opset=9, starts=[1, -4], ends=[1000, -1], axes=[1, 2])
    yield Case("Split", CUBE, opset=11, axis=-1, split=[2, 3], outputs=2)
    yield Case("Squeeze", CUBE[:1, :, :1], opset=11, axes=[-1])
    yield Case("Squeeze", CUBE[:1, :, :1], opset=11)
    yield Case("Unsqueeze", CUBE, opset=11, axes=[4, 0])
    yield Case("TopK", CUBE, opset=9, k=2, axis=1, outputs=2)
    yield Case("Scatter", CUBE, integers(0, 3, 2, 1, 5), floats(2, 1, 5), opset=9, axis=1)
    yield Case("OneHot", np.int64([0, 2, 5]), fixed(3), fixed([2, 7], F32), opset=9, axis=0)
    yield Case("Gemm", floats(3, 4), weights(5, 4), weights(1, 5), opset=7, transB=1, beta=0.5)
    yield Case("BatchNormalization", IMAGE, *[fixed(abs(floats(4, 7, 6)))] * 4, opset=7, spatial=0)
    for mode, scales in itertools.product(["nearest", "linear"], [(2, 3), (1.5, 2.25)]):
        yield Case("Upsample", IMAGE, opset=7, mode=mode, scales=[1.0, 1.0, *map(float, scales)])
        yield Case("Upsample", IMAGE, fixed([1, 1, *scales], F32), opset=9, mode=mode)
    for mode in ["nearest", "linear"]:
        yield Case("Resize", IMAGE, fixed([1, 1, 0.6, 1.7], F32), opset=10, mode=mode)


def windows():
    for mode, stride in itertools.product(["SAME_UPPER", "SAME_LOWER", "VALID"], [1, 2, 3]):
        window = {"auto_pad": mode, "strides": [stride, stride]}
        yield Case("Conv", IMAGE, weights(6, 2, 3, 4), weights(6), group=2, **window)
        yield Case("ConvTranspose", IMAGE, weights(4, 3, 3, 4), weights(6), group=2, **window)
        yield Case("MaxPool", IMAGE, kernel_shape=[3, 4], outputs=2, **window)
        yield Case("AveragePool", IMAGE, kernel_shape=[3, 4], count_include_pad=1, **window)
    for name in ["MaxPool", "AveragePool", "LpPool"]:
        window = {"kernel_shape": [3, 2], "strides": [3, 2], "pads": [1, 1, 0, 1], "ceil_mode": 1}
        yield Case(name, IMAGE, **window)
    yield Case("MaxPool", floats(2, 2, 4, 3, 5), kernel_shape=[2, 2, 3], storage_order=1, outputs=2)
    yield Case("ConvTranspose", IMAGE, weights(4, 2, 3, 3), strides=[2, 2], output_shape=[14, 12])
    yield Case("ConvTranspose", CUBE, floats(3, 1, 3), group=3, dilations=[2], pads=[1, 2])
    yield Case("Conv", CUBE, floats(2, 3, 2), floats(2), dilations=[2], pads=[3, 0])
    yield Case("GlobalLpPool", IMAGE, p=3)
    yield Case("GlobalMaxPool", CUBE)
    yield Case("LRN", IMAGE, size=3, alpha=0.5)
    block = [fixed([5, 4]), fixed([2, 3])]
    yield Case("Col2Im", floats(2, 12, 12), *block, strides=[2, 1], pads=[1, 1, 0, 1])
    moves = [floats(2, 24, 4, 4) * 2, weights(6), floats(2, 12, 4, 4)]
    window = {"group": 2, "offset_group": 2, "strides": [2, 1], "pads": [1, 0, 0, 0]}
    yield Case("DeformConv", IMAGE, weights(6, 2, 2, 3), *moves, opset=19, **window)


def resampling():
    modes = ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
    for mode, method in itertools.product(modes, ["nearest", "linear", "cubic"]):
        options = {"mode": method, "coordinate_transformation_mode": mode, "tolerance": 1e-4}
        yield Case("Resize", IMAGE, None, None, np.int64([2, 4, 1, 13]), **options)
        nothing = fixed([], F32)
        yield Case("Resize", IMAGE, nothing, fixed([1, 1, 2, 0.5], F32), opset=11, **options)
    boxes = np.float32([[0, 0, 11, 13], [-6, 3, 4, 30], [5, 5, 5, 5], [2.5, 1, 7, 3]])
    for opset, mode, samples in [(10, "avg", 0), (16, "avg", 0), (16, "avg", 2), (16, "max", 1)]:
        options = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5, "mode": mode}
        images = np.int64([1, 0, 0, 1])
        yield Case("RoiAlign", IMAGE, boxes, images, opset=opset, sampling_ratio=samples, **options)
    yield Case("RoiAlign", IMAGE, boxes[:0], np.int64([]), output_height=2)
    yield Case("DepthToSpace", IMAGE, blocksize=2, mode="CRD")


def recurrent():
    for (name, gates), direction in itertools.product(
        [("LSTM", 4), ("GRU", 3), ("RNN", 1)], ["forward", "reverse", "bidirectional"]
    ):
        ways = 2 if direction == "bidirectional" else 1
        operands = [floats(5, 3, 4), weights(ways, gates * 6, 4), weights(ways, gates * 6, 6)]
        operands += [weights(ways, gates * 12), np.int32([5, 2, 3]), floats(ways, 3, 6)]
        options = {"direction": direction, "hidden_size": 6, "outputs": 2, "opset": 14}
        if name == "LSTM":
            operands += [floats(ways, 3, 6), weights(ways, 18)]
            options["outputs"] = 3
            yield Case(name, *operands, input_forget=1, **options)
        if name == "GRU":
            yield Case(name, *operands, linear_before_reset=1, **options)
        yield Case(name, *operands, clip=0.7, **options)
        count = min(gates, 4) - 1 or 1
        functions = ["HardSigmoid", "LeakyRelu", "Tanh"][:count] * ways
        parameters = {
            "activation_alpha": [0.3, 0.1][:count] * ways,
            "activation_beta": [0.4] * ways,
        }
        yield Case(name, *operands[:4], activations=functions, **parameters, **options)


def einsums():
    for equation, *shapes in [
        ("bhqd,bhkd->bhqk", (2, 3, 4, 5), (2, 3, 6, 5)),
        ("ij,jk,kl", (2, 3), (3, 4), (4, 5)),
        ("i,j->ji", (3,), (4,)),
        ("...ij,...jk->...ik", (2, 1, 3, 4), (2, 5, 4, 2)),
        ("iij,jb->b", (3, 3, 4), (4, 2)),
        ("ba", (2, 3)),
        ("a b, a b ->", (2, 3), (2, 3)),
    ]:
        yield Case("Einsum", *(floats(*shape) for shape in shapes), equation=equation)


def edges():
    for name in ["Sigmoid", "Tanh", "Softplus", "Softsign", "Elu", "Selu", "Celu", "Mish", "Erf"]:
        yield Case(name, EXTREMES)
    yield Case("ReduceLogSumExp", EXTREMES)
    for name in ["Min", "Max"]:
        yield Case(name, CUBE, fixed(np.nan, F32), CUBE[0])
    yield Case("Clip", integers(-9, 9, 7), fixed(-(2**62) - 1), fixed(3))
    yield Case("Clip", CUBE, fixed(1, F32), fixed(-1, F32))
    yield Case("Mod", integers(-9, 9, 8), fixed([-4]))
    yield Case("Div", integers(-9, 9, 8), fixed([-4]))
    yield Case("Pow", CUBE, fixed(3))
    yield Case("Cast", np.float32([-1.7, 0, 0.4, 2.5]), to=TensorProto.BOOL)
    yield Case("Trilu", CUBE, fixed(-1), upper=0)
    yield Case("CumSum", CUBE, np.int32(-2), exclusive=1, reverse=1)
    yield Case("ReverseSequence", CUBE, np.int64([3, 1]), batch_axis=0, time_axis=1)
    yield Case("Unique", integers(0, 2, 2, 6, 1), axis=1, sorted=0, outputs=4)
    yield Case("Pad", CUBE, np.int64([1, 2, 0, 1]), None, np.int64([-1, 1]), mode="reflect")
    yield Case("GroupNormalization", IMAGE, weights(4), weights(4), num_groups=2)
    yield Case("InstanceNormalization", CUBE + 100, weights(3), weights(3), tolerance=1e-3)
    yield Case("LayerNormalization", CUBE, weights(3, 5), axis=1, outputs=3)
    yield Case("STFT", floats(2, 40, 1), fixed(6), weights(12), tolerance=1e-4)
    yield Case("DFT", floats(2, 9, 3, 2), fixed(12), fixed(1), tolerance=1e-4)
    for name in ["Flatten", "Softmax", "Transpose", "NonZero", "Size", "ReduceSum"]:
        yield Case(name, EMPTY)
    yield Case("Flatten", EMPTY, axis=2)
    yield Case("Conv", EMPTY, weights(2, 3, 2))
    yield Case("MatMul", floats(3, 0), floats(0, 2))
    yield Case("Concat", EMPTY, CUBE, axis=0)
    yield Case("Gather", CUBE, np.int64([]), axis=1)
    for bounds in [(), (fixed(0, F32),), (None, F32(1))]:
        yield Case("Clip", np.float32([-np.inf, -2, np.nan, 2, np.inf]), *bounds)
    yield Case("Hardmax", EMPTY, axis=0)
    yield Case("Hardmax", np.full((2, 3), -np.inf, F32))
    state = floats(1, 3, 2)
    cell = weights(1, 8, 5), weights(1, 8, 2), None, np.int32([2, 0, 1]), state, state
    yield Case("LSTM", CUBE, *cell, hidden_size=2, outputs=3)
    singular, shuffle = np.ones((3, 3), F32), np.eye(4, dtype=F32)[[1, 2, 3, 0]]
    for matrices in (floats(2, 3, 5, 5), floats(1, 1), floats(0, 2, 2), singular, shuffle):
        yield Case("Det", matrices)


CASES = [*old_opsets(), *windows(), *resampling(), *recurrent(), *einsums(), *edges()]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_operator(case):
    case.check()


@pytest.mark.parametrize(("length", "real_bins"), [(20, [0, 10]), (16, [0, 8]), (9, [0])])
def test_a_real_signal_has_exactly_real_bins(length, real_bins):
    signal = np.random.default_rng(length).standard_normal((50, length, 1), np.float32)
    (spectrum,) = load(Case("DFT", signal, onesided=1).model()).run([signal])
    assert np.flatnonzero(~spectrum[..., 1].any(axis=0)).tolist() == real_bins


@pytest.mark.parametrize(
    "case",
    [
        Case("DFT", floats(2, 4, 2), fixed(7), inverse=1, onesided=1),
        Case("DFT", floats(2, 6, 2), fixed(6), inverse=1, onesided=1),
        Case("AffineGrid", floats(2, 2, 3), fixed([2, 1, 3, 4]), align_corners=1),
        Case("ReduceL2", CUBE, noop_with_empty_axes=1),
    ],
    ids=str,
)
def test_operator_against_the_specification(case):
    (expected,) = ReferenceEvaluator(case.model()).run(None, case.inputs)
    (actual,) = load(case.model()).run(case.inputs)
    assert_close(actual, expected, 1e-5)


def test_group_norm_has_parameters_per_group_before_opset_21():
    scale, bias = floats(2), floats(2)
    old = Case("GroupNormalization", IMAGE, fixed(scale), fixed(bias), num_groups=2, opset=18)
    repeated = [fixed(np.repeat(x, 2)) for x in (scale, bias)]
    new = Case("GroupNormalization", IMAGE, *repeated, num_groups=2)
    assert_close(load(old.model()).run([IMAGE])[0], load(new.model()).run([IMAGE])[0], 1e-6)


def test_group_norm_keeps_a_small_variance_beside_a_large_mean():
    x, parameters = np.round(floats(2, 4, 4, 8) * 8) / 4, [weights(4), weights(4)]
    session = load(Case("GroupNormalization", x, *parameters, num_groups=2).model())
    assert_close(session.run([x + 20000])[0], session.run([x])[0], 1e-2)


def test_pad_keeps_every_bit_of_an_int64_value():
    case = Case("Pad", np.int64([3, -1]), fixed([1, 0]), fixed(2**62 + 1))
    assert load(case.model()).run(case.inputs)[0].tolist() == [2**62 + 1, 3, -1]


def test_scan_has_a_batch_axis_in_opset_8():
    text = """g (float[3,2] start, float[3,4,2] x) => (float[3,2] last, float[3,4,2] each) {
      last, each = Scan("", start, x) <num_scan_inputs = 1, directions = [1],
          body = step (float[2] sum, float[2] item) => (float[2] next, float[2] seen) {
        next = Add(sum, item)
        seen = Neg(next)
      }>
    }"""
    assert_matches(parse(text, opset=8), [[floats(3, 2), floats(3, 4, 2)]])


def test_noise_is_normal_and_fresh_until_a_reset():
    x = floats(200, 100)
    session = load(Case("RandomNormalLike", x, mean=3.0, scale=2.0).model("dynamic"))
    first, second = session.run([x])[0], session.run([x])[0]
    quantiles = np.quantile(first, [0.0228, 0.1587, 0.5, 0.8413, 0.9772])
    np.testing.assert_allclose(quantiles, [-1, 1, 3, 5, 7], atol=0.15)
    for a, b in [(first, second), (first[:, 1:], first[:, :-1])]:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.03
    session.reset()
    np.testing.assert_array_equal(session.run([x])[0], first)


@pytest.mark.parametrize("softcap", [0.0, 2.0])
def test_attention_gives_zeros_for_a_query_that_sees_no_key(softcap):
    inputs = {name: floats(1, 2, 4, 8) for name in "qkv"} | {"seen": np.tri(4, k=-1, dtype=bool)}
    node = helper.make_node("Attention", list(inputs), ["y"], softcap=softcap)
    (y,) = load(model_of([node], inputs, ["y"], opset=23)).run(inputs)
    assert np.isfinite(y).all() and not y[:, :, 0].any()
    np.testing.assert_allclose(y[:, :, 1], inputs["v"][:, :, 0], 1e-6)
