"""TFLite's operators without weights. Each entry makes a model from a type and a set of shapes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from bench.operators.operands import Shapes, Trial, boxes, data
from onnx_cases import rng
from tflite_writer import Model, Tensor, constant, fed, options, single, typed

Maker = Callable[[Shapes], Model]
TypedMaker = Callable[[str, Shapes], Model]
Table = dict[str, tuple[list[str], TypedMaker]]


def trial(make: Maker, shapes: Shapes) -> Trial:
    model = make(shapes)
    return model.content(), [tensor.draw(rng) for tensor in model.main.inputs]


def for_each_type(table: Table) -> dict[str, Maker]:
    return {f"{n} {t}": partial(make, t) for n, (dtypes, make) in table.items() for t in dtypes}


def image(dtype: str, s: Shapes) -> Tensor:
    ranges = {"float32": (0.1, 2), "int8": (0, 127), "int16": (1, 32767), "int32": (1, 20)}
    return typed(dtype, 4, s.nhwc, sample=ranges.get(dtype))


def fraction(dtype: str) -> Tensor:
    """The type that a sigmoid or a softmax must give."""
    scales = {"int8": (1 / 256, -128), "uint8": (1 / 256, 0), "int16": (1 / 32768, 0)}
    return Tensor((), dtype, *scales.get(dtype, ()))


def on_image(name: str, *rest: Any, result: Any = None, settings: Any = None) -> TypedMaker:
    """`result` is a tensor, or a function of the input's type."""
    return lambda dtype, s: single(
        name, [image(dtype, s), *rest], result(dtype) if callable(result) else result, settings
    )


def on_pair(name: str, **how: Any) -> TypedMaker:
    return lambda dtype, s: on_image(name, image(dtype, s), **how)(dtype, s)


def per_channel(name: str, dtype: str, s: Shapes) -> Model:
    factors = typed(dtype, 4, (1, 1, s.channels))
    return single(name, [image(dtype, s), factors.like(data=factors.draw(rng))])


def pool(name: str, size: int, stride: int) -> TypedMaker:
    window = {"filterHeight": size, "filterWidth": size, "strideH": stride, "strideW": stride}
    return on_image(name, settings=options("Pool2D", **window))


def resize(name: str, table: str, dtype: str, s: Shapes) -> Model:
    size = [2 * s.height, 2 * s.width]
    return single(name, [image(dtype, s), size], None, options(table, halfPixelCenters=True))


def split(dtype: str, s: Shapes) -> Model:
    x = image(dtype, s)
    return single("SPLIT", [3, x], [x.like(), x.like()], options("Split", numSplits=2))


def unpack(dtype: str, s: Shapes) -> Model:
    x = typed(dtype, 4, (s.tokens, s.channels, 4))
    return single("UNPACK", [x], [x.like() for _ in range(4)], options("Unpack", num=4, axis=2))


def select(name: str, dtype: str, s: Shapes) -> Model:
    x = image(dtype, s)
    return single(name, [Tensor(s.nhwc, "bool"), x, x.like()], x.like())


def top_k(dtype: str, s: Shapes) -> Model:
    x = typed(dtype, 4, s.sequence)
    return single("TOPK_V2", [x, 5], [x.like(), Tensor((), "int32")])


def gather(dtype: str, s: Shapes) -> Model:
    rows = Tensor((s.tokens,), "int32", sample=(0, s.tokens - 1))
    return single("GATHER", [typed(dtype, 4, s.sequence), rows], None, options("Gather", axis=1))


def scatter(dtype: str, s: Shapes) -> Model:
    rows = Tensor((s.tokens, 1), "int32", sample=(0, s.tokens - 1))
    updates = Tensor((s.tokens, s.features), dtype)
    return single("SCATTER_ND", [rows, updates, list(updates.shape)], updates.like())


def suppression(version: int, dtype: str, s: Shapes) -> Model:
    operands = [fed(boxes(10 * s.tokens, 1)), fed(data(dtype, 10 * s.tokens)), 20, 0.45, 0.6]
    sigma, scores = ([0.5], [Tensor()]) if version == 5 else ([], [])
    results = [Tensor((), "int32"), *scores, Tensor((), "int32")]
    return single(f"NON_MAX_SUPPRESSION_V{version}", operands + sigma, results)


def detection(by_class: bool, dtype: str, s: Shapes) -> Model:
    count, classes = 6 * s.tokens, s.channels
    settings = {f"{name}_scale": 10.0 for name in "yxhw"} | {"nms_iou_threshold": 0.6}
    settings |= {"max_detections": 10, "max_classes_per_detection": 1, "num_classes": classes}
    settings |= {"nms_score_threshold": 0.3, "use_regular_nms": by_class}
    # About 100 scores pass. With fewer than 10, LiteRT would leave some results unwritten.
    scores = fed(rng.random((1, count, classes + 1)) ** (count * classes / 80), dtype)
    operands = [Tensor((1, count, 4)), scores, constant(boxes(count, 0.5))]
    results = [Tensor() for _ in range(4)]
    return single("TFLite_Detection_PostProcess", operands, results, flexbuffers.Dumps(settings))


def one_hot(dtype: str, s: Shapes) -> Model:
    operands = [Tensor((s.tokens,), "int32"), s.features, 1.0, 0.0]
    return single("ONE_HOT", operands, Tensor((), dtype), options("OneHot", axis=-1))


def split_unevenly(dtype: str, s: Shapes) -> Model:
    x = image(dtype, s)
    return single("SPLIT_V", [x, [4, -1], 3], [x.like(), x.like()], options("SplitV", numSplits=2))


def padding_with(name: str, widths: Any, dtype: str, s: Shapes) -> Model:
    x = image(dtype, s)
    return single(name, [x, widths, x.like(shape=(), data=np.ones((), dtype))])


def batch_to_space(dtype: str, s: Shapes) -> Model:
    x = typed(dtype, 4, (4, s.height // 2, s.width // 2, s.channels))
    return single("BATCH_TO_SPACE_ND", [x, [2, 2], [[0, 0], [0, 0]]])


def places(count: int, *sizes: int) -> Tensor:
    """Distinct positions in an array of those sizes, in order."""
    flat = np.sort(rng.choice(np.prod(sizes), count, replace=False))
    return fed(np.stack(np.unravel_index(flat, sizes), axis=1), "int32")


def segments(name: str, dtype: str, s: Shapes) -> Model:
    operands = [Tensor((s.tokens, s.features), dtype), fed(np.arange(s.tokens) // 3, "int32")]
    return single(name, operands + [(s.tokens + 2) // 3] * name.startswith("UNSORTED"))


def sparse_to_dense(dtype: str, s: Shapes) -> Model:
    sizes, values = [s.tokens, s.features], Tensor((s.tokens,), dtype)
    operands = [places(s.tokens, *sizes), sizes, values, constant(0, dtype)]
    return single("SPARSE_TO_DENSE", operands, values.like(), options("SparseToDense"))


def cache_update(dtype: str, s: Shapes) -> Model:
    cache, row = typed(dtype, 4, s.sequence), typed(dtype, 4, (1, 1, s.features))
    return single("DYNAMIC_UPDATE_SLICE", [cache, row, fed([0, s.tokens // 2, 0])])


def reverse_sequence(dtype: str, s: Shapes) -> Model:
    operands = [Tensor((3, s.tokens, s.features), dtype), fed([s.tokens, 2, s.tokens // 2])]
    return single("REVERSE_SEQUENCE", operands, None, options("ReverseSequence", seqDim=1))


def unique(dtype: str, s: Shapes) -> Model:
    results = [Tensor((), dtype), Tensor((), "int32")]
    return single("UNIQUE", [fed(data(dtype, 10 * s.tokens))], results, options("Unique"))


def spectrum(reader: str, dtype: str, s: Shapes) -> Model:
    """A complex tensor cannot be a model's output, so another operator reads it."""
    model = single("RFFT2D", [Tensor((s.height, 1, 400)), [1, 512]], Tensor((), "complex64"))
    model.add(reader, model.main.outputs, Tensor((), dtype))
    return model


def noise(name: str, dtype: str, s: Shapes) -> Model:
    return single(name, [s.sequence], Tensor((), dtype), options("Random", seed=1))


def multinomial(dtype: str, s: Shapes) -> Model:
    logits = Tensor((s.channels, 10 * s.features), dtype)
    return single("MULTINOMIAL", [logits, 1], Tensor((), "int64"), options("Random"))


def unpooling(dtype: str, s: Shapes) -> Model:
    """The positions have no fixed form outside a model, so both operators are timed together."""
    x, settings = image(dtype, s), np.array([2] * 5 + [0] * 5, np.int32).tobytes()
    pooled = [Tensor((1, s.height // 2, s.width // 2, s.channels)) for _ in range(2)]
    model = single("MaxPoolingWithArgmax2D", [x], pooled, settings)
    model.add("MaxUnpooling2D", pooled, x.like(), settings)
    return model


FLOAT, BOTH, BYTES = ["float32"], ["float32", "int8"], ["float32", "int8", "uint8"]
ALL, INDICES = [*BYTES, "int16"], ["float32", "int32"]
BOOL, BORDER = Tensor((), "bool"), [[0, 0], [1, 1], [1, 1], [0, 0]]
INDEX, BUCKETS = Tensor((), "int32"), options("Bucketize", boundaries=[0.2, 0.4, 0.8, 1.2, 1.6])
FLOAT_UNARY = "EXP LOG SQRT NEG SQUARE FLOOR CEIL ROUND SIGN SIN COS ELU ZEROS_LIKE"
BYTE_UNARY = "ABS RSQRT RELU6 RELU_0_TO_1 RELU_N1_TO_1 HARD_SWISH"
COMPARISONS = "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL"
WINDOW = [constant(sizes, "int64") for sizes in ([1, 2, 2, 1], [1, 2, 2, 1], [1] * 4)]
REDUCER = options("Reducer", keepDims=True)
LOCAL_RESPONSE = options("LocalResponseNormalization", radius=2, bias=1, alpha=1e-4, beta=0.75)

TYPED: Table = {
    **{name: (FLOAT, on_image(name)) for name in FLOAT_UNARY.split()},
    **{name: (BOTH, on_image(name)) for name in BYTE_UNARY.split()},
    **{
        n: ([*ALL, "int32"], on_pair(n, settings=options(n.title()))) for n in ("ADD", "SUB", "MUL")
    },
    **{name: ([*ALL, "int32"], on_pair(name)) for name in ("MAXIMUM", "MINIMUM")},
    **{name: (INDICES, on_pair(name)) for name in ("DIV", "FLOOR_DIV", "FLOOR_MOD", "ADD_N")},
    **{name: (FLOAT, on_pair(name)) for name in ("POW", "ATAN2")},
    **{name: (["int32"], on_pair(name)) for name in ("BITWISE_XOR", "RIGHT_SHIFT")},
    **{name: (["bool"], on_pair(name)) for name in ("LOGICAL_AND", "LOGICAL_OR")},
    **{name: ([*BOTH, "int32"], on_pair(name, result=BOOL)) for name in COMPARISONS.split()},
    **{f"{name} per channel": (BOTH, partial(per_channel, name)) for name in ("MUL", "PRELU")},
    **{
        f"{name} {over}": (ALL if name == "MEAN" else BOTH, on_image(name, axes, settings=REDUCER))
        for name in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")
        for over, axes in (("pixels", [1, 2]), ("channels", [3]))
    },
    "DETECTION": (FLOAT, partial(detection, False)),
    "DETECTION by class": (FLOAT, partial(detection, True)),
    "ONE_HOT": (FLOAT, one_hot),
    "SQUARED_DIFFERENCE": (BOTH, on_pair("SQUARED_DIFFERENCE")),
    "LOGICAL_NOT": (["bool"], on_image("LOGICAL_NOT")),
    "RELU": (ALL, on_image("RELU")),
    "FAKE_QUANT": (FLOAT, on_image("FAKE_QUANT", settings=options("FakeQuant", max=2, numBits=8))),
    "BITCAST": (FLOAT, on_image("BITCAST", result=INDEX)),
    "BUCKETIZE": (FLOAT, on_image("BUCKETIZE", result=INDEX, settings=BUCKETS)),
    "GELU": (BOTH, on_image("GELU", settings=options("Gelu"))),
    "LEAKY_RELU": (BOTH, on_image("LEAKY_RELU", settings=options("LeakyRelu", alpha=0.1))),
    "LOGISTIC": (ALL, on_image("LOGISTIC", result=fraction)),
    "TANH": (BOTH, on_image("TANH", result=lambda t: typed(t, 2, ()).like(zero_point=0))),
    "SOFTMAX": (ALL, on_image("SOFTMAX", result=fraction, settings=options("Softmax", beta=1))),
    "LOG_SOFTMAX": (FLOAT, on_image("LOG_SOFTMAX")),
    "L2_NORMALIZATION": (FLOAT, on_image("L2_NORMALIZATION", settings=options("L2Norm"))),
    "LOCAL_RESPONSE": (FLOAT, on_image("LOCAL_RESPONSE_NORMALIZATION", settings=LOCAL_RESPONSE)),
    "QUANTIZE": (ALL, on_image("QUANTIZE", result=Tensor((), "int8", 0.02, 5))),
    "DEQUANTIZE": ([*ALL[1:], "float16"], on_image("DEQUANTIZE", result=Tensor())),
    "CAST": (["int32", "int64", "bool"], on_image("CAST", result=Tensor())),
    **{n: ([*BOTH, "int32"], partial(select, n)) for n in ("SELECT", "SELECT_V2")},
    **{
        name: (BYTES, on_image(name, 3, result=INDEX, settings=options(table, outputType=2)))
        for name, table in (("ARG_MAX", "ArgMax"), ("ARG_MIN", "ArgMin"))
    },
    **{n: (["bool"], on_image(n, [3], settings=REDUCER)) for n in ("REDUCE_ANY", "REDUCE_ALL")},
    "REDUCE_PROD": (FLOAT, on_image("REDUCE_PROD", [3], settings=REDUCER)),
    "REDUCE_WINDOW": (
        FLOAT,
        on_image("REDUCE_WINDOW", 0.0, *WINDOW, settings=options("ReduceWindow", reduceFunction=4)),
    ),
    "CUMSUM": (INDICES, on_image("CUMSUM", 2, settings=options("Cumsum"))),
    "WHERE": (["bool"], on_image("WHERE", result=Tensor((), "int64"))),
    "TOPK_V2": (BOTH, top_k),
    **{f"NON_MAX_SUPPRESSION_V{v}": (FLOAT, partial(suppression, v)) for v in (4, 5)},
    "MAX_POOL_2D 2x2": (ALL, pool("MAX_POOL_2D", 2, 2)),
    "MAX_POOL_2D 3x3": (BYTES, pool("MAX_POOL_2D", 3, 2)),
    "AVERAGE_POOL_2D 2x2": (ALL, pool("AVERAGE_POOL_2D", 2, 2)),
    "AVERAGE_POOL_2D 3x3": (BYTES, pool("AVERAGE_POOL_2D", 3, 1)),
    "RESIZE_BILINEAR": (ALL, partial(resize, "RESIZE_BILINEAR", "ResizeBilinear")),
    "RESIZE_NEAREST": (BYTES, partial(resize, "RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor")),
    "PAD": (ALL, on_image("PAD", BORDER)),
    "PAD channels": (BOTH, on_image("PAD", [[0, 0], [0, 0], [0, 0], [0, 8]])),
    "MIRROR_PAD": (BOTH, on_image("MIRROR_PAD", BORDER, settings=options("MirrorPad"))),
    "CONCATENATION": (ALL, on_pair("CONCATENATION", settings=options("Concatenation", axis=3))),
    "PACK": (BOTH, on_pair("PACK", settings=options("Pack", valuesCount=2, axis=4))),
    "UNPACK": (BOTH, unpack),
    "SPLIT": (BOTH, split),
    "RESHAPE": (BOTH, on_image("RESHAPE", [2, -1])),
    "TRANSPOSE": ([*BOTH, "int16"], on_image("TRANSPOSE", [0, 3, 1, 2])),
    "SLICE": (BOTH, on_image("SLICE", [0, 1, 1, 2], [-1] * 4)),
    "STRIDED_SLICE": (
        BOTH,
        on_image(
            "STRIDED_SLICE", [0] * 4, [999] * 4, [1, 2, 2, 1], settings=options("StridedSlice")
        ),
    ),
    "REVERSE_V2": (FLOAT, on_image("REVERSE_V2", [3])),
    "TILE": (FLOAT, on_image("TILE", [1, 1, 2, 2])),
    "DEPTH_TO_SPACE": (
        BOTH,
        on_image("DEPTH_TO_SPACE", settings=options("DepthToSpace", blockSize=2)),
    ),
    "SPACE_TO_DEPTH": (
        BOTH,
        on_image("SPACE_TO_DEPTH", settings=options("SpaceToDepth", blockSize=2)),
    ),
    "SPACE_TO_BATCH_ND": (BOTH, on_image("SPACE_TO_BATCH_ND", [2, 2], [[2, 2], [2, 2]])),
    "GATHER": (BOTH, gather),
    "SCATTER_ND": (FLOAT, scatter),
    "GATHER_ND": (BOTH, lambda t, s: on_image("GATHER_ND", places(s.tokens, *s.nhwc[:3]))(t, s)),
    "BATCH_TO_SPACE_ND": (BOTH, batch_to_space),
    "SPLIT_V": (BOTH, split_unevenly),
    "SQUEEZE": (FLOAT, on_image("SQUEEZE", settings=options("Squeeze"))),
    "EXPAND_DIMS": (FLOAT, on_image("EXPAND_DIMS", 1)),
    "BROADCAST_TO": (BOTH, lambda t, s: single("BROADCAST_TO", [typed(t, 4, s.nhwc[3:]), s.nhwc])),
    "FILL": (FLOAT, lambda t, s: single("FILL", [s.nhwc, Tensor((), t)], Tensor((), t))),
    "RANGE": (["int32"], lambda t, s: single("RANGE", [0, fed(10 * s.tokens), 1], INDEX)),
    "PADV2": (BOTH, partial(padding_with, "PADV2", BORDER)),
    "DILATE": (FLOAT, partial(padding_with, "DILATE", [1, 2, 2, 1])),
    "MATRIX_DIAG": (FLOAT, lambda t, s: single("MATRIX_DIAG", [Tensor((s.tokens,), t)])),
    "MATRIX_SET_DIAG": (
        FLOAT,
        lambda t, s: single("MATRIX_SET_DIAG", [Tensor((s.tokens,) * n, t) for n in (2, 1)]),
    ),
    "REVERSE_SEQUENCE": (FLOAT, reverse_sequence),
    "DYNAMIC_UPDATE_SLICE": (BOTH, cache_update),
    "SPARSE_TO_DENSE": (FLOAT, sparse_to_dense),
    "SEGMENT_SUM": (FLOAT, partial(segments, "SEGMENT_SUM")),
    **{
        name: (FLOAT, partial(segments, name))
        for name in (f"UNSORTED_SEGMENT_{how}" for how in ("SUM", "PROD", "MAX", "MIN"))
    },
    "UNIQUE": (["int32"], unique),
    **{f"RFFT2D {n}": (FLOAT, partial(spectrum, n)) for n in ("REAL", "IMAG", "COMPLEX_ABS")},
    **{n: (FLOAT, partial(noise, n)) for n in ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL")},
    "MULTINOMIAL": (FLOAT, multinomial),
    "L2_POOL_2D": (FLOAT, pool("L2_POOL_2D", 2, 2)),
    "MaxUnpooling2D": (FLOAT, unpooling),
}
OPERATORS = for_each_type(TYPED)
