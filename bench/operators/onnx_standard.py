"""ONNX's own operators. Each entry makes a model of one node from a set of shapes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto, parser

from bench.operators.operands import Shapes, Trial, boxes, data
from onnx_cases import Case, fixed, floats, integers, rng, weights

Maker = Callable[[Shapes], Case]


def trial(make: Maker, shapes: Shapes) -> Trial:
    case = make(shapes)
    return case.model().SerializeToString(), list(case.inputs.values())


def on_sequence(name: str, dtype: str, *rest: Any, **attributes: Any) -> Maker:
    return lambda s: Case(name, data(dtype, *s.sequence), *rest, **attributes)


def on_image(name: str, *rest: Any, dtype: str = "float32", **attributes: Any) -> Maker:
    return lambda s: Case(name, data(dtype, *s.nchw), *rest, **attributes)


def on_pair(name: str, dtype: str, **attributes: Any) -> Maker:
    return lambda s: on_sequence(name, dtype, data(dtype, *s.sequence), **attributes)(s)


def normalization(name: str, vectors: int, s: Shapes, **attributes: Any) -> Case:
    per_channel = [fixed(data("float32", s.channels)) for _ in range(vectors)]
    return Case(name, floats(*s.nchw), *per_channel, **attributes)


def where(dtype: str, s: Shapes) -> Case:
    return Case("Where", *(data(kind, *s.sequence) for kind in ("bool", dtype, dtype)))


def recurrent(name: str, gates: int, s: Shapes, peepholes: bool = False) -> Case:
    size = s.channels
    operands = [weights(1, gates * size, columns, scale=0.05) for columns in (s.features, size)]
    operands += [weights(1, 2 * gates * size), None, None, None, weights(1, 3 * size)]
    x = floats(s.height, 1, s.features)
    return Case(name, x, *operands[: 7 if peepholes else 3], hidden_size=size)


def convolution(name: str, kernel: tuple[int, ...], s: Shapes, **attributes: Any) -> Case:
    sizes = {1: (s.height * s.width,), 2: (s.height, s.width), 3: (4, s.height // 2, s.width // 2)}
    channels = s.channels // 3 if len(kernel) == 3 else s.channels
    filters = weights(channels, channels // attributes.get("group", 1), *kernel)
    return Case(name, floats(1, channels, *sizes[len(kernel)]), filters, **attributes)


def scatter(reduction: str, s: Shapes) -> Case:
    places = np.argsort(rng.random(s.sequence), axis=1)[:, : s.tokens // 2].copy()
    operands = floats(*s.sequence), places, floats(*places.shape)
    return Case("ScatterElements", *operands, axis=1, reduction=reduction)


def scatter_rows(reduction: str, s: Shapes) -> Case:
    places = rng.permutation(s.tokens)[: s.tokens // 2, None]
    operands = floats(s.tokens, s.features), places, floats(len(places), s.features)
    return Case("ScatterND", *operands, reduction=reduction)


def suppression(s: Shapes) -> Case:
    count = 10 * s.tokens
    limits = fixed([100]), fixed([0.45], "float32"), fixed([0.6], "float32")
    return Case("NonMaxSuppression", boxes(count, 1)[None], data("float32", 1, 5, count), *limits)


def roi_align(s: Shapes) -> Case:
    operands = floats(*s.nchw), boxes(s.height, s.height), np.zeros(s.height, np.int64)
    return Case("RoiAlign", *operands, output_height=7, output_width=7, sampling_ratio=2)


def grid_sample(channels: int, s: Shapes, **attributes: Any) -> Case:
    grid = data("float32", 1, s.height, s.width, 2) * 2.6 - 1.3
    x = floats(1, channels or s.channels, s.height, s.width)
    return Case("GridSample", x, grid, **attributes)


def short_time_transform(length: int, s: Shapes) -> Case:
    window = fixed(np.hanning(length), "float32")
    return Case("STFT", floats(1, 160 * s.height, 1), fixed(160), window, fixed(length))


def quantized_product(name: str, x: tuple[int, ...], w: tuple[int, ...]) -> Case:
    coding = SCALE, fixed(3, "uint8")
    filters = fixed(data("int8", *w) - 50), fixed(0.001, "float32"), fixed(0, "int8")
    return Case(name, data("uint8", *x), *coding, *filters, *coding)


def volume(name: str, *rest: Any, **attributes: Any) -> Maker:
    return lambda s: Case(name, floats(1, s.channels // 3, 4, *s.nchw[2:]), *rest, **attributes)


def attention(s: Shapes) -> Case:
    return Case("Attention", *(floats(1, 3, s.tokens, 40) for _ in "qkv"), is_causal=1, opset=23)


def rotation(s: Shapes) -> Case:
    operands = floats(1, 6, s.tokens, 40), weights(s.tokens, 20), weights(s.tokens, 20)
    return Case("RotaryEmbedding", *operands, np.arange(s.tokens)[None], opset=23)


def deformed(s: Shapes) -> Case:
    operands = floats(*s.nchw), weights(s.channels, s.channels, 3, 3), floats(1, 18, *s.nchw[2:])
    return Case("DeformConv", *operands, opset=19, **WINDOW)


def columns_to_image(s: Shapes) -> Case:
    columns = floats(1, 9 * s.channels, s.height * s.width)
    return Case("Col2Im", columns, fixed(s.nchw[2:]), fixed([3, 3]), pads=[1] * 4)


def unpooling(s: Shapes) -> Case:
    x = floats(*s.nchw)
    return Case("MaxUnpool", x, 4 * np.arange(x.size).reshape(x.shape), **HALVING)


def cache_update(s: Shapes) -> Case:
    operands = floats(1, 3, s.tokens, 40), floats(1, 3, 1, 40), np.array([s.tokens // 2])
    return Case("TensorScatter", *operands, opset=24)


def loss(name: str, s: Shapes) -> Case:
    return Case(name, floats(s.tokens, s.features), integers(0, s.features, s.tokens))


def branch(s: Shapes) -> Case:
    sides = {
        f"{side}_branch": parser.parse_graph(f"{side} () => (float[1,?,?] y) {{ y = {name}(x) }}")
        for side, name in (("then", "Relu"), ("else", "Neg"))
    }
    case = Case("If", np.array(True), **sides)
    case.inputs["x"] = floats(*s.sequence)
    return case


def loop(s: Shapes) -> Case:
    body = """body (int64 i, bool go, float[?] x) => (bool on, float[?] y) {
        on = Identity(go)
        y = Tanh(x) }"""
    return Case("Loop", fixed(s.tokens), None, floats(s.features), body=parser.parse_graph(body))


def scan(s: Shapes) -> Case:
    body = """body (float[?] old, float[?] x) => (float[?] new, float[?] y) {
        new = Add(old, x)
        y = Tanh(new) }"""
    operands = floats(s.features), floats(s.tokens, s.features)
    return Case("Scan", *operands, body=parser.parse_graph(body), num_scan_inputs=1, outputs=2)


UNARY = """Abs Ceil Cos Elu Erf Exp Floor Gelu HardSigmoid HardSwish IsNaN LeakyRelu Log Mish Neg
    Reciprocal Relu Round Selu Sigmoid Sign Sin Softplus Sqrt Tanh Atan Softmax LogSoftmax
    Acos Asin Asinh Atanh Celu Cosh Sinh Tan IsInf Shrink Softsign ThresholdedRelu Hardmax Dropout
    Identity Flatten Squeeze"""
OTHER_UNARY = {
    "float16": "Relu Sigmoid Tanh Softmax",
    "int32": "Abs Neg BitwiseNot",
    "int64": "Abs Neg",
    "bool": "Not",
}
BINARY = {
    "float32": "Add Sub Mul Div Pow Max Min Sum Mean Equal Greater Less GreaterOrEqual LessOrEqual",
    "float16": "Add Mul Div",
    "uint8": "Max Min BitwiseAnd",
    "int32": "Add Sub Mul Div Mod Max Equal Less BitwiseAnd BitwiseOr BitwiseXor",
    "int64": "Add Sub Mul Div Mod Min Equal Less",
    "bool": "And Or Xor Equal",
}
REDUCTIONS = {
    "float32": "Sum Mean Max Min Prod L1 L2 SumSquare LogSum LogSumExp",
    "float16": "Mean",
    "int32": "Sum Max",
    "int64": "Sum Max",
}
CASTS = """float32>float16 float16>float32 float32>int64 int64>float32 uint8>float32 float32>uint8
    bool>float32 int64>bool int64>int32 int32>int64 bool>int64 int32>float32
    float32>int32 float32>bool int16>float32"""
DOUBLE = fixed([1, 1, 2, 2], "float32")
SCALE = fixed(0.01, "float32")
WINDOW: dict[str, Any] = {"kernel_shape": [3, 3], "pads": [1] * 4}
HALVING: dict[str, Any] = {"kernel_shape": [2, 2], "strides": [2, 2]}

OPERATORS: dict[str, Maker] = {
    **{f"{name} float32": on_sequence(name, "float32") for name in UNARY.split()},
    **{f"{n} {t}": on_sequence(n, t) for t, names in OTHER_UNARY.items() for n in names.split()},
    **{f"{n} {t}": on_pair(n, t) for t, names in BINARY.items() for n in names.split()},
    **{
        f"Reduce{name} axis {axis} {dtype}": on_sequence(f"Reduce{name}", dtype, fixed([axis]))
        for dtype, names in REDUCTIONS.items()
        for name in names.split()
        for axis in (1, 2)
        if name != "Prod" or axis == 1
    },
    **{
        f"Cast {source} to {target}": on_sequence(
            "Cast", source, to=getattr(TensorProto, target.upper().replace("FLOAT32", "FLOAT"))
        )
        for source, target in (pair.split(">") for pair in CASTS.split())
    },
    **{f"Where {dtype}": partial(where, dtype) for dtype in ("float32", "float16", "int64")},
    **{f"CumSum {t}": on_sequence("CumSum", t, fixed(2)) for t in ("float32", "int64")},
    **{f"ArgMax last {t}": on_sequence("ArgMax", t, axis=2) for t in ("float32", "int32")},
    **{
        name: partial(loss, name)
        for name in ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
    },
    **{f"NonZero {t}": on_sequence("NonZero", t) for t in ("bool", "float32")},
    **{
        f"Pad {m}": on_image("Pad", fixed([0, 0, 2, 2] * 2), mode=m)
        for m in ("constant", "reflect")
    },
    **{
        f"Resize {mode}": on_image("Resize", None, DOUBLE, mode=mode)
        for mode in ("nearest", "linear", "cubic")
    },
    **{f"ScatterElements {how}": partial(scatter, how) for how in ("none", "add")},
    **{f"ScatterND {how}": partial(scatter_rows, how) for how in ("none", "add")},
    **{f"STFT {length}": partial(short_time_transform, length) for length in (400, 512)},
    "Acosh": lambda s: Case("Acosh", 1 + data("float32", *s.sequence)),
    "Swish": on_sequence("Swish", "float32", opset=24),
    "Mod float32": on_pair("Mod", "float32", fmod=1),
    "BitShift uint8": on_sequence("BitShift", "uint8", fixed(4, "uint8"), direction="RIGHT"),
    "BitCast": on_sequence("BitCast", "float32", to=TensorProto.INT32, opset=26),
    "CastLike": on_sequence("CastLike", "int32", SCALE),
    "CumProd": on_image("CumProd", fixed(2), opset=26),
    "ArgMin last": on_sequence("ArgMin", "float32", axis=2),
    "RandomNormal": lambda s: Case("RandomNormal", shape=s.sequence),
    "RandomNormalLike": on_sequence("RandomNormalLike", "float32"),
    "If": branch,
    "Loop": loop,
    "Scan": scan,
    "Clip": on_sequence("Clip", "float32", SCALE, fixed(0.5, "float32")),
    "Pow square": on_sequence("Pow", "float32", fixed(2, "float32")),
    "PRelu": lambda s: Case("PRelu", floats(*s.nchw), weights(s.channels, 1, 1)),
    "Mul per channel": lambda s: Case("Mul", floats(*s.nchw), floats(s.channels, 1, 1)),
    "QuantizeLinear": on_image("QuantizeLinear", SCALE, fixed(3, "uint8")),
    "DequantizeLinear": on_image("DequantizeLinear", SCALE, fixed(3, "uint8"), dtype="uint8"),
    "DynamicQuantizeLinear": on_image("DynamicQuantizeLinear", outputs=3),
    "ArgMax channels": on_image("ArgMax", axis=1),
    "Softmax channels": on_image("Softmax", axis=1),
    "TopK 5": on_sequence("TopK", "float32", fixed([5]), outputs=2),
    "TopK 100": lambda s: Case("TopK", floats(s.tokens * s.features), fixed([100]), outputs=2),
    "TopK all": lambda s: Case("TopK", floats(10 * s.tokens), fixed([10 * s.tokens]), outputs=2),
    "Unique int64": lambda s: Case("Unique", data("int64", 10 * s.tokens)),
    "NonMaxSuppression": suppression,
    "BatchNormalization": partial(normalization, "BatchNormalization", 4),
    "InstanceNormalization": partial(normalization, "InstanceNormalization", 2),
    "GroupNormalization": partial(normalization, "GroupNormalization", 2, num_groups=4),
    "LayerNormalization": lambda s: Case(
        "LayerNormalization", floats(*s.sequence), weights(s.features), weights(s.features)
    ),
    "RMSNormalization": lambda s: Case(
        "RMSNormalization", floats(*s.sequence), weights(s.features), opset=23
    ),
    "MeanVarianceNormalization": lambda s: Case(
        "MeanVarianceNormalization", floats(2, *s.nchw[1:])
    ),
    "Attention": attention,
    "RotaryEmbedding": rotation,
    "SimplifiedLayerNormalization": lambda s: Case(
        "SimplifiedLayerNormalization", floats(*s.sequence), weights(s.features)
    ),
    "LayerNormalization float16": lambda s: Case(
        "LayerNormalization", data("float16", *s.sequence), fixed(data("float16", s.features))
    ),
    "MatMul float16": lambda s: Case(
        "MatMul", data("float16", *s.sequence), fixed(data("float16", s.features, s.tokens))
    ),
    "Conv float16": lambda s: Case(
        "Conv", data("float16", *s.nchw), fixed(data("float16", s.channels, s.channels, 3, 3))
    ),
    "QLinearConv": lambda s: quantized_product("QLinearConv", s.nchw, (s.channels,) * 2 + (3, 3)),
    "QLinearMatMul": lambda s: quantized_product(
        "QLinearMatMul", s.sequence, (s.features, s.tokens)
    ),
    "ConvInteger": lambda s: Case(
        "ConvInteger", data("uint8", *s.nchw), fixed(data("uint8", s.channels, s.channels, 3, 3))
    ),
    "MaxPool 3-D": volume("MaxPool", kernel_shape=[2] * 3, strides=[2] * 3),
    "Resize 3-D": volume("Resize", None, fixed([1, 1, 2, 2, 2], "float32"), mode="linear"),
    "Resize 1-D": on_sequence(
        "Resize", "float32", None, fixed([1, 1, 3], "float32"), mode="linear"
    ),
    "Compress": lambda s: Case("Compress", floats(*s.sequence), data("bool", s.tokens), axis=1),
    "Range": lambda s: Case("Range", fixed(0), np.array(10 * s.tokens), fixed(1)),
    "ConstantOfShape": lambda s: Case("ConstantOfShape", np.array(s.sequence)),
    "LpNormalization": on_sequence("LpNormalization", "float32"),
    "LRN": on_image("LRN", size=5),
    "MaxPool 2x2": on_image("MaxPool", **HALVING),
    "MaxPool 3x3": on_image("MaxPool", **WINDOW),
    "MaxPool uint8": on_image("MaxPool", dtype="uint8", **HALVING),
    "MaxPool indices": on_image("MaxPool", outputs=2, **HALVING),
    "MaxPool one channel": lambda s: Case("MaxPool", floats(1, *s.sequence), **HALVING),
    "MaxPool 1-D": on_sequence("MaxPool", "float32", kernel_shape=[3], strides=[3]),
    "AveragePool 2x2": on_image("AveragePool", **HALVING),
    "AveragePool 3x3": on_image("AveragePool", **WINDOW),
    "GlobalAveragePool": on_image("GlobalAveragePool"),
    "GlobalMaxPool": on_image("GlobalMaxPool"),
    "LpPool": on_image("LpPool", **HALVING),
    "GlobalLpPool": on_image("GlobalLpPool"),
    "MaxUnpool": unpooling,
    "Col2Im": columns_to_image,
    "DeformConv": deformed,
    "Upsample": on_image("Upsample", DOUBLE, opset=9),
    "AffineGrid": lambda s: Case("AffineGrid", floats(1, 2, 3), fixed(s.nchw)),
    "GridSample features": partial(grid_sample, 0),
    "GridSample picture": partial(grid_sample, 3, padding_mode="border"),
    "RoiAlign": roi_align,
    "DFT": lambda s: Case("DFT", floats(s.height, 256, 2)),
    "Transpose to NHWC": on_image("Transpose", perm=[0, 2, 3, 1]),
    "Transpose heads": on_image("Transpose", perm=[0, 2, 1, 3]),
    "Transpose uint8": on_image("Transpose", dtype="uint8", perm=[0, 3, 1, 2]),
    "Transpose int64": on_sequence("Transpose", "int64", perm=[0, 2, 1]),
    "Reshape": on_image("Reshape", fixed([2, -1])),
    "Unsqueeze": on_image("Unsqueeze", fixed([1])),
    "CenterCropPad": lambda s: on_image("CenterCropPad", fixed([s.height - 2] * 2), axes=[2, 3])(s),
    "ReverseSequence": lambda s: Case(
        "ReverseSequence", floats(s.tokens, 3, s.features), integers(1, s.tokens, 3)
    ),
    "Scatter": lambda s: Case(
        "Scatter",
        floats(*s.sequence),
        integers(0, s.features, 1, s.tokens, 1),
        floats(1, s.tokens, 1),
        axis=2,
        opset=9,
    ),
    "TensorScatter": cache_update,
    "Det": lambda s: Case("Det", floats(s.tokens, 3, 3)),
    "Concat first": on_pair("Concat", "float32", axis=1),
    "Concat last": on_pair("Concat", "float32", axis=2),
    "Split": on_sequence("Split", "float32", axis=2, num_outputs=2, outputs=2),
    "Slice": on_image("Slice", fixed([1, 1]), fixed([-1, -1]), fixed([2, 3])),
    "Slice stepped": on_image("Slice", *map(fixed, ([0, 1], [999, 999], [2, 3], [2, 2]))),
    "Slice reversed": on_image("Slice", *map(fixed, ([-1], [-999], [3], [-1]))),
    "Tile": on_sequence("Tile", "float32", fixed([1, 2, 3])),
    "Expand": lambda s: Case("Expand", floats(s.tokens, 1), fixed(s.sequence)),
    "DepthToSpace": on_image("DepthToSpace", blocksize=2, mode="CRD"),
    "SpaceToDepth": on_image("SpaceToDepth", blocksize=2),
    "Trilu": on_sequence("Trilu", "float32"),
    "OneHot": lambda s: Case(
        "OneHot", integers(0, s.features, s.tokens), fixed(s.features), fixed([0, 1], "float32")
    ),
    "Gather rows": lambda s: Case("Gather", weights(999, s.features), integers(0, 999, s.tokens)),
    "Gather columns": lambda s: Case(
        "Gather", floats(*s.sequence), integers(0, s.features, s.channels), axis=2
    ),
    "GatherElements": lambda s: Case(
        "GatherElements", floats(*s.sequence), integers(0, s.features, *s.sequence), axis=2
    ),
    "GatherND": lambda s: Case(
        "GatherND", floats(*s.nhwc[1:]), integers(0, s.height, 10 * s.tokens, 2)
    ),
    "MatMul weights": lambda s: Case("MatMul", floats(*s.sequence), weights(s.features, s.tokens)),
    "MatMul batched": lambda s: Case("MatMul", floats(*s.nchw), floats(1, s.channels, s.width, 9)),
    "MatMulInteger": lambda s: Case(
        "MatMulInteger", data("uint8", *s.sequence), fixed(data("int8", s.features, s.tokens))
    ),
    "Gemm": lambda s: Case("Gemm", floats(1, s.features), weights(s.tokens, s.features), transB=1),
    "Einsum": on_pair("Einsum", "float32", equation="bic,bjc->bij"),
    "Conv 1-D": partial(convolution, "Conv", (5,)),
    "Conv 1x1": partial(convolution, "Conv", (1, 1)),
    "Conv 3x3": partial(convolution, "Conv", (3, 3)),
    "Conv grouped": partial(convolution, "Conv", (3, 3), group=3),
    "Conv 3-D": partial(convolution, "Conv", (3, 3, 3)),
    "ConvTranspose 1-D": partial(convolution, "ConvTranspose", (4,), strides=[2]),
    "ConvTranspose 2-D": partial(convolution, "ConvTranspose", (2, 2), strides=[2, 2]),
    "ConvTranspose 3-D": partial(convolution, "ConvTranspose", (2, 2, 2), strides=[2, 2, 2]),
    "LSTM": partial(recurrent, "LSTM", 4),
    "LSTM peepholes": partial(recurrent, "LSTM", 4, peepholes=True),
    "GRU": partial(recurrent, "GRU", 3),
    "RNN": partial(recurrent, "RNN", 1),
}
