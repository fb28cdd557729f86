"""The com.microsoft operators, which ONNX Runtime's optimizer and quantizer write."""

from functools import partial
from typing import Any

import numpy as np

from bench.operators.onnx_standard import HALVING, SCALE, Maker
from bench.operators.operands import Shapes, data
from onnx_cases import MICROSOFT, Case, Fixed, fixed, floats, integers, weights

HEADS, HEAD_SIZE = 6, 64
WIDTH = HEADS * HEAD_SIZE
CODING = SCALE, fixed(3, "uint8")
WIDER = fixed(0.02, "float32"), fixed(5, "uint8")
FRACTION = fixed(1 / 256, "float32"), fixed(0, "uint8")
SIGNED = fixed(0.001, "float32"), fixed(0, "int8")


def case(name: str, *operands: Any, **attributes: Any) -> Case:
    return Case(f"{MICROSOFT}.{name}", *operands, **attributes)


def signed(*shape: int) -> Fixed:
    return fixed(data("int8", *shape) - 50)


def coded(*shape: int) -> tuple[Any, ...]:
    return data("uint8", *shape), *CODING


def with_vectors(name: str, tensors: int, vectors: int, s: Shapes) -> Case:
    operands = [floats(*s.sequence) for _ in range(tensors)]
    return case(name, *operands, *(weights(s.features) for _ in range(vectors)))


def embedding(is_quantized: bool, s: Shapes) -> Case:
    words = [integers(0, top, 1, s.tokens, dtype=np.int32) for top in (999, 2)]
    shapes = [(999, s.features), (s.tokens, s.features), (2, s.features), *[(s.features,)] * 2]
    if not is_quantized:
        return case("EmbedLayerNormalization", *words, *(weights(*x) for x in shapes), outputs=2)
    rest = [fixed(data("uint8", *x)) for x in shapes] + [None] + [SCALE] * 5 + [CODING[1]] * 5
    return case("QEmbedLayerNormalization", *words, *rest, outputs=2)


def projected_attention(s: Shapes) -> Case:
    projection = weights(s.features, 3 * WIDTH, scale=0.05), weights(3 * WIDTH)
    return case("Attention", floats(*s.sequence), *projection, num_heads=HEADS)


def quantized_attention(s: Shapes) -> Case:
    operands = data("uint8", *s.sequence), signed(s.features, 3 * WIDTH), weights(3 * WIDTH)
    return case("QAttention", *operands, SCALE, SIGNED[0], num_heads=HEADS)


def grouped_attention(is_prompt: bool, s: Shapes) -> Case:
    length = s.tokens if is_prompt else 1
    parts = [floats(1, length, heads * HEAD_SIZE) for heads in (HEADS, 2, 2)]
    cache = floats(2, 1, 2, s.tokens - length, HEAD_SIZE)
    lengths = np.array([s.tokens - 1], np.int32), np.array(s.tokens, np.int32)
    heads = {"num_heads": HEADS, "kv_num_heads": 2}
    return case("GroupQueryAttention", *parts, *cache, *lengths, outputs=3, **heads)


def rotation(s: Shapes) -> Case:
    tables = [weights(s.tokens, HEAD_SIZE // 2) for _ in range(2)]
    return case("RotaryEmbedding", floats(1, s.tokens, WIDTH), np.arange(s.tokens)[None], *tables)


def block_product(is_prompt: bool, s: Shapes) -> Case:
    """4-bit weights, as in a language model."""
    blocks, columns = s.features // 8, 4 * s.features
    operands = fixed(integers(0, 256, columns, blocks, 16), "uint8"), weights(columns, blocks)
    x = floats(1, s.tokens if is_prompt else 1, 32 * blocks)
    return case("MatMulNBits", x, *operands, K=32 * blocks, N=columns, bits=4, block_size=32)


def block_rows(s: Shapes) -> Case:
    blocks = s.features // 8
    table = fixed(integers(0, 256, 999, 16 * blocks), "uint8")
    operands = table, integers(0, 999, s.tokens), weights(999, blocks)
    return case("GatherBlockQuantized", *operands, bits=4, block_size=32)


def quantized_lstm(s: Shapes) -> Case:
    size, coding = s.channels, (fixed([0.001], "float32"), fixed([0], "int8"))
    layer = signed(1, s.features, 4 * size), signed(1, size, 4 * size), weights(1, 8 * size)
    operands = floats(s.height, 1, s.features), *layer, *[None] * 4, *coding, *coding
    return case("DynamicQuantizeLSTM", *operands, hidden_size=size)


def quantized_convolution(s: Shapes) -> Case:
    filters = signed(s.channels, s.channels, 3, 3)
    return case("QLinearConv", *coded(*s.nhwc), filters, *SIGNED, *WIDER, channels_last=1)


def on_bytes(name: str, tensors: int, result: Any = WIDER, **attributes: Any) -> Maker:
    return lambda s: case(
        name, *(x for _ in range(tensors) for x in coded(*s.nhwc)), *result, **attributes
    )


OPERATORS: dict[str, Maker] = {
    **{name: partial(with_vectors, name, 1, 0) for name in ("Gelu", "QuickGelu")},
    **{name: partial(with_vectors, name, 1, 1) for name in ("BiasGelu", "FastGelu")},
    **{
        name: partial(with_vectors, name, 2, 2)
        for name in ("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
    },
    "EmbedLayerNormalization": partial(embedding, False),
    "QEmbedLayerNormalization": partial(embedding, True),
    "Attention": projected_attention,
    "QAttention": quantized_attention,
    "MultiHeadAttention": lambda s: case(
        "MultiHeadAttention", *floats(3, 1, s.tokens, WIDTH), num_heads=HEADS
    ),
    "GroupQueryAttention prompt": partial(grouped_attention, True),
    "GroupQueryAttention token": partial(grouped_attention, False),
    "RotaryEmbedding": rotation,
    "MatMulNBits prompt": partial(block_product, True),
    "MatMulNBits token": partial(block_product, False),
    "GatherBlockQuantized": block_rows,
    "FusedConv": lambda s: case(
        "FusedConv", floats(*s.nchw), weights(s.channels, s.channels, 3, 3), activation="Relu"
    ),
    "FusedGemm": lambda s: case(
        "FusedGemm", floats(s.tokens, s.features), weights(s.features, s.tokens), activation="Relu"
    ),
    "FusedMatMul": lambda s: case("FusedMatMul", *floats(2, *s.sequence), transB=1, alpha=0.5),
    "QuantizeLinear": lambda s: case("QuantizeLinear", floats(*s.nchw), SCALE, fixed(3, "int16")),
    "DequantizeLinear": lambda s: case(
        "DequantizeLinear", data("int16", *s.nchw), SCALE, fixed(3, "int16")
    ),
    "DynamicQuantizeMatMul": lambda s: case(
        "DynamicQuantizeMatMul", floats(*s.sequence), signed(s.features, s.tokens), SIGNED[0]
    ),
    "MatMulIntegerToFloat": lambda s: case(
        "MatMulIntegerToFloat",
        data("uint8", *s.sequence),
        signed(s.features, s.tokens),
        SCALE,
        SIGNED[0],
    ),
    "QGemm": lambda s: case(
        "QGemm", *coded(s.tokens, s.features), signed(s.features, s.tokens), *SIGNED, None, *WIDER
    ),
    "DynamicQuantizeLSTM": quantized_lstm,
    "QLinearConv": quantized_convolution,
    "QLinearAdd": on_bytes("QLinearAdd", 2),
    "QLinearMul": on_bytes("QLinearMul", 2),
    "QLinearLeakyRelu": on_bytes("QLinearLeakyRelu", 1),
    "QLinearSigmoid": on_bytes("QLinearSigmoid", 1, FRACTION),
    "QLinearSoftmax": on_bytes("QLinearSoftmax", 1, FRACTION, opset_=13),
    "QLinearAveragePool": on_bytes("QLinearAveragePool", 1, channels_last=1, **HALVING),
    "QLinearGlobalAveragePool": on_bytes("QLinearGlobalAveragePool", 1, channels_last=1),
    "QLinearConcat": lambda s: case(
        "QLinearConcat", *WIDER, *coded(*s.nchw), *coded(*s.nchw), axis=1
    ),
    "QLinearWhere": lambda s: case(
        "QLinearWhere", data("bool", *s.nchw), *coded(*s.nchw), *coded(*s.nchw), *WIDER
    ),
}
