"""The com.microsoft operators against ONNX Runtime."""

import itertools

import numpy as np
import pytest

import linnet
from onnx_cases import MICROSOFT, Case, fixed, floats, integers, load, weights

HIDDEN = floats(2, 5, 32)
I32, U8 = np.int32, np.uint8
PADDING = I32([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]])


def case(name, *operands, **options):
    return Case(f"{MICROSOFT}.{name}", *operands, **options)


def fused():
    yield case("Gelu", HIDDEN)
    yield case("QuickGelu", HIDDEN)
    yield case("FastGelu", HIDDEN)
    for name in ["FastGelu", "BiasGelu"]:
        yield case(name, HIDDEN, weights(32))
    operands = floats(1, 3, 5, 5), weights(4, 3, 3, 3), weights(4)
    yield case("FusedConv", *operands, floats(1, 4, 3, 3), activation="Relu")
    for name in ["Clip", "HardSigmoid"]:
        yield case("FusedConv", *operands, activation=name, activation_params=[0.1, 0.6])
    operands = floats(2, 3), weights(3, 4), weights(4)
    yield case("FusedGemm", *operands, activation="LeakyRelu", activation_alpha=0.2)
    yield case("FusedMatMul", floats(2, 4, 3), floats(5, 4), transA=1, transB=1, alpha=0.5)
    yield case("FusedMatMul", floats(3, 2, 4), floats(4, 2, 5), transBatchA=1, transBatchB=1)


def normalizations():
    vectors = [weights(32) for _ in range(3)]
    yield Case("SimplifiedLayerNormalization", HIDDEN, vectors[0], epsilon=0.1)
    yield case("SkipLayerNormalization", HIDDEN, floats(1, 5, 32), vectors[0])
    yield case("SkipLayerNormalization", HIDDEN, floats(2, 5, 32), *vectors, outputs=[0, 3])
    yield case("SkipSimplifiedLayerNormalization", HIDDEN, HIDDEN, *vectors[:2], outputs=[0, 3])
    words, segments, places = (integers(0, top, 2, 5, dtype=I32) for top in (9, 2, 7))
    tables = weights(9, 32), weights(7, 32), weights(2, 32)
    name = "EmbedLayerNormalization"
    yield case(name, words, segments, *tables, *vectors[:2], PADDING, outputs=3)
    yield case(name, words, None, *tables[:2], None, *vectors[:2], None, places, outputs=2)
    shapes = [(9, 32), (7, 32), (2, 32), (32,), (32,)]
    stored = [fixed(integers(0, 256, *shape), U8) for shape in shapes]
    scales = [fixed(0.01 * (1 + i), np.float32) for i in range(5)]
    zero_points = [fixed(120 + i, U8) for i in range(5)]
    yield case(f"Q{name}", words, segments, *stored, PADDING, *scales, *zero_points, outputs=2)


def attentions():
    projection = weights(32, 96, scale=0.2), weights(96)
    masks = [None, PADDING, I32([3, 5]), I32([4, 5, 1, 0]), np.tril(np.ones((2, 5, 5), I32))]
    for mask in masks:
        yield case("Attention", HIDDEN, *projection, mask, num_heads=4)
    past = floats(2, 2, 4, 3, 8)
    yield case(
        "Attention", HIDDEN, *projection, None, past, num_heads=4, unidirectional=1, outputs=2
    )
    options = {"num_heads": 2, "qkv_hidden_sizes": [24, 24, 48], "scale": 0.1}
    yield case("Attention", HIDDEN, *projection, PADDING, None, floats(1, 2, 5, 5), **options)

    name, keys, values = "MultiHeadAttention", floats(2, 5, 32), floats(2, 5, 32)
    for mask in masks[:3]:
        yield case(name, HIDDEN[:, :3], keys, values[..., :16], weights(80), mask, num_heads=4)
    yield case(name, HIDDEN, past[0], past[1], num_heads=4)
    operands = HIDDEN, keys, values, None, None, floats(2, 1, 5, 8), past[0], past[1]
    yield case(name, *operands, num_heads=4, unidirectional=1, outputs=3)


def rotary():
    for interleaved in [0, 1]:
        tables = weights(12, 8), weights(12, 8)
        places = integers(0, 12, 2, 5)
        yield case("RotaryEmbedding", HIDDEN, places, *tables, interleaved=interleaved)
        options = {"interleaved": interleaved, "rotary_embedding_dim": 16, "num_heads": 1}
        yield case("RotaryEmbedding", HIDDEN, np.int64([3]), *tables, **options)

    # A prompt, a step with a growing cache, and one with a cache that has room.
    for (length, cached, totals), extra in itertools.product(
        [(4, 0, [4, 4]), (1, 5, [6, 6]), (1, 9, [6, 3])],
        [{}, {"do_rotary": 1, "local_window_size": 3}, {"softcap": 1.5, "scale": 0.3}],
    ):
        cache = floats(2, 2, 2, cached, 16)
        for row, total in enumerate(totals):
            cache[:, row, :, total - length :] = 0
        rest = [*cache, I32(totals) - 1, I32(max(totals))]
        rest += [weights(12, 8), weights(12, 8)] * extra.get("do_rotary", 0)
        options = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3, **extra}
        parts = floats(2, length, 64), floats(2, length, 32), floats(2, length, 32)
        yield case("GroupQueryAttention", *parts, *rest, **options)
        yield case("GroupQueryAttention", np.concatenate(parts, 2), None, None, *rest, **options)


def block_quantized():
    def packed(*shape):
        return fixed(integers(0, 256, *shape), U8)

    for bits, depth in itertools.product([2, 4, 8], [48, 40]):
        operands = floats(2, 3, depth), packed(7, 3, 2 * bits), weights(7, 3, scale=0.02)
        options = {"K": depth, "N": 7, "bits": bits, "block_size": 16, "tolerance": 1e-4}
        yield case("MatMulNBits", *operands, **options)
        zero_points = packed(7, -(-3 * bits // 8))
        yield case("MatMulNBits", *operands, zero_points, None, weights(7), **options)
        if bits == 4:
            yield case("MatMulNBits", *operands, weights(7, 3, scale=4), **options)
    for bits in [4, 8]:
        operands = packed(9, 8 * bits), integers(0, 9, 2, 3), weights(9, 4)
        yield case("GatherBlockQuantized", *operands, bits=bits, block_size=16)
        yield case(
            "GatherBlockQuantized", *operands, packed(9, bits // 2), bits=bits, block_size=16
        )


CASES = [*fused(), *normalizations(), *attentions(), *rotary(), *block_quantized()]


@pytest.mark.parametrize("one", CASES, ids=str)
def test_operator(one):
    one.check()


def test_packed_weights_stay_packed_through_saving(tmp_path):
    operands = floats(2, 64), fixed(integers(0, 256, 7, 2, 16), U8), weights(7, 2)
    one = case("MatMulNBits", *operands, K=64, N=7, bits=4, block_size=32)
    linnet.Model(one.model().SerializeToString()).save(tmp_path / "packed.linnet")
    assert [node.op for node in linnet.Model(tmp_path / "packed.linnet").nodes()] == [
        "block_matmul"
    ]
    (saved,), (read,) = (
        linnet.Session(tmp_path / "packed.linnet").run([operands[0]]),
        load(one.model()).run([operands[0]]),
    )
    np.testing.assert_array_equal(saved, read)


def test_packed_weights_in_half_precision():
    operands = (
        floats(2, 64, dtype=np.float16),
        fixed(integers(0, 256, 7, 2, 16), U8),
        fixed(floats(7, 2) / 50, np.float16),
    )
    half = case("MatMulNBits", *operands, K=64, N=7, bits=4, block_size=32, tolerance=5e-3)
    half.check()
    assert all(step.backend == "cpu" for step in load(half.model()).profile([operands[0]]))


@pytest.mark.parametrize("depth", [63, 96])
def test_packed_weights_need_rows_of_their_depth(depth):
    operands = floats(2, depth), fixed(integers(0, 256, 7, 2, 16), U8), weights(7, 2)
    with pytest.raises(linnet.Error, match="K=64"):
        load(case("MatMulNBits", *operands, K=64, N=7, bits=4, block_size=32).model())
