"""TFLite's operators that have weights, state or subgraphs."""

from functools import partial

import numpy as np

from bench.operators.operands import Shapes, data
from bench.operators.tflite_plain import ALL, BOTH, FLOAT, Table, for_each_type, image, on_pair
from onnx_cases import rng
from tflite_writer import Model, Subgraph, Tensor, constant, fed, options, single, typed

TANH = 4
SUM_TYPES = {"float32": "float32", "int8": "int32", "uint8": "int32", "int16": "int64"}


def filters(dtype: str, *shape: int) -> Tensor:
    if dtype == "float32":
        return constant(data(dtype, *shape) - 0.5)
    if dtype == "uint8":
        return constant(data(dtype, *shape), scale=0.002, zero_point=50)
    return constant(data("int8", *shape) - 50, scale=0.002)


def weighted(name: str, table: str, kernel: tuple[int, ...], dtype: str, s: Shapes) -> Model:
    is_dense, is_depthwise = not kernel, name.startswith("DEPTHWISE")
    x = image("float32" if dtype == "hybrid" else dtype, s)
    w = filters(dtype, 1 if is_depthwise else s.channels, *kernel, s.channels)
    bias = constant(np.zeros(s.channels), SUM_TYPES[x.dtype])
    bias.scale = x.scale and x.scale * w.scale
    fields = {} if is_dense else {"strideH": 1, "strideW": 1}
    fields |= {"depthMultiplier": 1} if is_depthwise else {}
    return single(name, [x, w, bias], typed(x.dtype, 30, ()), options(table, **fields))


def transposed(dtype: str, s: Shapes) -> Model:
    shape = [1, 2 * s.height, 2 * s.width, s.channels]
    operands = [shape, filters(dtype, s.channels, 2, 2, s.channels), image(dtype, s)]
    settings = options("TransposeConv", strideH=2, strideW=2)
    return single("TRANSPOSE_CONV", operands, typed(dtype, 30, ()), settings)


def transposed_with_bias(dtype: str, s: Shapes) -> Model:
    operands = [image(dtype, s), filters(dtype, 2, 2, 2, s.channels), filters(dtype, 2)]
    result = Tensor((1, 2 * s.height, 2 * s.width, 2))
    return single(
        "Convolution2DTransposeBias", operands, result, np.array([1, 2, 2], np.int32).tobytes()
    )


def volume(name: str, stride: int, dtype: str, s: Shapes) -> Model:
    sizes, channels = (4, s.height // 2, s.width // 2), s.channels // 3
    x, w = Tensor((1, *sizes, channels)), filters(dtype, *[4 - stride] * 3, channels, channels)
    grown = [1, *(stride * size for size in sizes), channels]
    settings = options("Conv3D", **{f"stride{axis}": stride for axis in "DHW"})
    return single(name, [x, w] if name == "CONV_3D" else [grown, w, x], Tensor(), settings)


def embedding(dtype: str, s: Shapes) -> Model:
    rows = Tensor((s.tokens,), "int32", sample=(0, 998))
    return single("EMBEDDING_LOOKUP", [rows, filters(dtype, 999, s.features)], Tensor())


def sparse_embedding(dtype: str, s: Shapes) -> Model:
    count = 3 * s.tokens
    places = fed(np.stack(np.divmod(np.arange(count), 3), axis=1), "int32")
    operands = [Tensor((count,), "int32", sample=(0, 998)), places, fed([s.tokens, 3])]
    operands += [Tensor((count,)), filters(dtype, 999, s.features)]
    return single("EMBEDDING_LOOKUP_SPARSE", operands, Tensor(), options("EmbeddingLookupSparse"))


def hashtable(dtype: str, s: Shapes) -> Model:
    keys = constant(np.arange(0, 1998, 2), "int32")
    operands = [
        fed(rng.integers(0, 1998, s.tokens), "int32"),
        keys,
        filters(dtype, 999, s.features),
    ]
    return single("HASHTABLE_LOOKUP", operands, [Tensor(), Tensor((), "uint8")])


def projection(dtype: str, s: Shapes) -> Model:
    operands = [filters("float32", s.channels, 4), Tensor((s.tokens, 2), dtype)]
    return single("LSH_PROJECTION", operands, Tensor((), dtype), options("LSHProjection", type=1))


def lstm_operands(features: str, dtype: str, s: Shapes) -> list[Tensor | None]:
    """One direction's weights, its two states, and the weights of its normalization."""
    units, coupled = 3 * s.channels, "coupled" in features
    width = s.channels if "projection" in features else units

    def gates(*shape: int) -> list[Tensor | None]:
        arrays = [(data(dtype, *shape) - 0.5) / 4 for _ in range(4)]
        return [None if coupled and gate == 0 else constant(x) for gate, x in enumerate(arrays)]

    operands = [*gates(units, s.channels), *gates(units, width)]
    operands += (
        [None] * 3 + gates(units) + [gates(width, units)[1] if width < units else None, None]
    )
    operands += [Tensor((1, size), is_variable=True) for size in (width, units)]
    return operands + (gates(units) if "norm" in features else [None] * 4)


def lstm(features: str, dtype: str, s: Shapes) -> Model:
    operands = [Tensor((1, s.height, s.channels)), *lstm_operands(features, dtype, s)]
    settings = options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH)
    return single("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, Tensor(), settings)


def lstm_step(dtype: str, s: Shapes) -> Model:
    operands = [Tensor((1, s.channels)), *lstm_operands("", dtype, s)]
    return single("LSTM", operands, Tensor(), options("LSTM", fusedActivationFunction=TANH))


def rnn_operands(dtype: str, s: Shapes) -> list[Tensor]:
    units = 3 * s.channels
    shapes = (units, s.channels), (units, units), (units,)
    state = Tensor((1, units), is_variable=True)
    return [*(constant((data(dtype, *shape) - 0.5) / 8) for shape in shapes), state]


def rnn(name: str, table: str, dtype: str, s: Shapes) -> Model:
    x = Tensor((1, s.channels) if name == "RNN" else (1, s.height, s.channels))
    settings = options(table, fusedActivationFunction=TANH)
    return single(name, [x, *rnn_operands(dtype, s)], None, settings)


def bidirectional(cell: str, dtype: str, s: Shapes) -> Model:
    if cell == "LSTM":
        forth, back = (lstm_operands("", dtype, s) for _ in range(2))
        operands = forth[:17] + back[:17] + forth[17:19] + back[17:19] + [None] * 9
    else:
        operands = [*rnn_operands(dtype, s), *rnn_operands(dtype, s), *[None] * 3]
    fields = {"fusedActivationFunction": TANH, "timeMajor": True, "mergeOutputs": True}
    x, settings = (
        Tensor((s.height, 1, s.channels)),
        options(f"BidirectionalSequence{cell}", **fields),
    )
    return single(f"BIDIRECTIONAL_SEQUENCE_{cell}", [x, *operands], None, settings)


def svdf(dtype: str, s: Shapes) -> Model:
    units, memory = s.features, 8
    operands = [Tensor((1, s.channels)), filters(dtype, units, s.channels)]
    operands += [filters(dtype, units, memory), filters(dtype, units)]
    operands += [Tensor((1, units * memory), is_variable=True)]
    return single("SVDF", operands, None, options("SVDF", rank=1, fusedActivationFunction=1))


def variable(dtype: str, s: Shapes) -> Model:
    model, x = Model(), image(dtype, s)
    settings = options("VarHandle", container="", sharedName="kept")
    handle = model.add("VAR_HANDLE", [], Tensor((), "resource"), settings)
    model.add("ASSIGN_VARIABLE", [handle, x], [])
    model.add("READ_VARIABLE", [handle], x.like())
    return model


def branch(dtype: str, s: Shapes) -> Model:
    model, x = Model(), image(dtype, s)
    for name in ("RELU", "NEG"):
        Subgraph(model).add(name, [x.like()], x.like())
    settings = options("If", thenSubgraphIndex=1, elseSubgraphIndex=2)
    model.add("IF", [fed([True]), x], x.like(), settings)
    return model


def loop(dtype: str, s: Shapes) -> Model:
    model, carried = Model(), [fed(s.tokens), Tensor((s.features,), dtype)]
    test, body = (Subgraph(model, [tensor.like() for tensor in carried]) for _ in range(2))
    test.add("GREATER", [test.inputs[0], 0], Tensor((), "bool"))
    fewer = body.add("SUB", [body.inputs[0], 1], carried[0].like(), options("Sub"))
    body.outputs = [fewer, body.add("TANH", body.inputs[1:], carried[1].like())]
    settings = options("While", condSubgraphIndex=test.index, bodySubgraphIndex=body.index)
    model.add("WHILE", carried, [tensor.like() for tensor in carried], settings)
    return model


WEIGHTED = [*ALL, "hybrid"]
TYPED: Table = {
    "BATCH_MATMUL": (BOTH, on_pair("BATCH_MATMUL", settings=options("BatchMatMul", adjY=True))),
    "FULLY_CONNECTED": (WEIGHTED, partial(weighted, "FULLY_CONNECTED", "FullyConnected", ())),
    "CONV_2D": (WEIGHTED, partial(weighted, "CONV_2D", "Conv2D", (3, 3))),
    "DEPTHWISE_CONV_2D": (ALL, partial(weighted, "DEPTHWISE_CONV_2D", "DepthwiseConv2D", (5, 5))),
    "TRANSPOSE_CONV": (BOTH, transposed),
    "Convolution2DTransposeBias": (FLOAT, transposed_with_bias),
    "CONV_3D": (FLOAT, partial(volume, "CONV_3D", 1)),
    "CONV_3D_TRANSPOSE": (FLOAT, partial(volume, "CONV_3D_TRANSPOSE", 2)),
    "EMBEDDING_LOOKUP": (BOTH, embedding),
    "EMBEDDING_LOOKUP_SPARSE": (FLOAT, sparse_embedding),
    "HASHTABLE_LOOKUP": (FLOAT, hashtable),
    "LSH_PROJECTION": (["int32"], projection),
    **{f"LSTM {f}": (FLOAT, partial(lstm, f)) for f in ("plain", "projection", "coupled norm")},
    "LSTM step": (FLOAT, lstm_step),
    "RNN step": (FLOAT, partial(rnn, "RNN", "RNN")),
    "RNN": (FLOAT, partial(rnn, "UNIDIRECTIONAL_SEQUENCE_RNN", "SequenceRNN")),
    **{f"{cell} both ways": (FLOAT, partial(bidirectional, cell)) for cell in ("LSTM", "RNN")},
    "SVDF": (FLOAT, svdf),
    "READ_VARIABLE": (FLOAT, variable),
    "IF": (FLOAT, branch),
    "WHILE": (FLOAT, loop),
}
OPERATORS = for_each_type(TYPED)
