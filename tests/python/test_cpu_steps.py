"""The cpu back end's steps against the reference, on odd shapes and with the same bits on any
number of threads. Formulas, convolution, matrix product, resize and pad have files of their own."""

import itertools

import numpy as np
import pytest

import linnet
from step_graphs import Graph, broadcast_shape, random_shape

pytestmark = pytest.mark.usefixtures("each_float_set")


@pytest.mark.parametrize("seed", range(60))
def test_views_and_copies(seed):
    g = Graph(seed)
    shape = random_shape(g, large=seed % 5 == 0)
    rank, dtype = len(shape), [np.float32, np.uint8, np.float16, np.int64][seed % 4]
    x, axis = g.input(*shape, dtype=dtype), int(g.random.integers(rank))
    step = int(g.random.choice([1, 2, 3, -1]))
    part = g.Slice(x, [-1 if step < 0 else shape[axis] // 3], [step * 10**6], [axis], [step])
    order = g.random.permutation(rank).tolist()
    g.check(
        g.Transpose(x, perm=order),
        g.Reshape(g.Transpose(part, perm=order), [-1]),
        g.Concat(part, x, part, axis=axis),
        g.Tile(part, g.random.integers(1, 3, rank)),
        g.Expand(g.input(*broadcast_shape(g, shape), dtype=dtype), shape),
        tolerance=0,
    )


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.int64])
@pytest.mark.parametrize("axis", range(3))
def test_gather_and_scatter(dtype, axis):
    g = Graph(axis)
    x, shape = g.input(5, 6, 7, dtype=dtype), [5, 6, 7]
    shape[axis] = 4
    elements = g.feed(g.random.integers(-5, 5, shape))
    tuples = g.feed(g.random.integers(-5, 5, (5, 3, axis + 1)))
    g.check(
        g.Gather(x, g.feed(g.random.integers(-5, 5, (2, 3), np.int32)), axis=axis),
        g.GatherElements(x, elements, axis=axis),
        g.GatherND(x, tuples),
        g.GatherND(x, g.feed(g.random.integers(-5, 5, (5, 2, 1))), batch_dims=1),
        g.ScatterElements(x, elements, g.input(*shape, dtype=dtype), axis=axis),
        g.ScatterND(x, tuples, g.input(5, 3, *[6, 7][axis:], dtype=dtype)),
    )


@pytest.mark.parametrize("axis, given", [(0, (4, 6, 1)), (0, (4, 1, 1)), (1, (5, 4, 1))])
@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_indices_that_repeat_along_rows(axis, given, dtype):
    g, shape = Graph(axis), [5, 6, 7]
    x, shape[axis] = g.input(*shape, dtype=dtype), 4

    def repeated():
        return g.Expand(g.feed(g.random.integers(-5, 5, given)), shape)

    how = {"axis": axis, "reduction": "add" if dtype == np.float32 else "none"}
    scattered = g.ScatterElements(x, repeated(), g.input(*shape, dtype=dtype), **how)
    assert g.check(g.GatherElements(x, repeated(), axis=axis), scattered) == ["scatter", "gather"]


def test_single_words_into_and_out_of_a_view():
    g = Graph()
    x, places = g.Expand(g.input(1, 9), [4, 9]), g.random.integers(-9, 9, (4, 5))
    g.check(
        g.ScatterElements(x, g.feed(places), g.input(4, 5), axis=1),
        g.GatherElements(x, g.feed(np.int32(places)), axis=1),
        g.GatherElements(x, g.Expand(g.feed(places[:1]), [4, 5]), axis=1),
    )


def test_constant_indices_in_stretches():
    g = Graph()
    x, places = g.input(3, 9, 4), np.stack(np.meshgrid(range(3), range(2, 7), indexing="ij"), -1)
    g.check(
        g.Gather(x, [0, 1, 2, 1, 2, 3, -2, -1], axis=1),
        g.GatherElements(g.input(9, 4), np.tile([[3], [4], [0]], 4)),
        g.ScatterND(x, places, g.input(3, 5, 4)),
        g.Col2Im(g.input(2, 3 * 6, 7 * 21), [7, 21], [2, 3], pads=[1, 1, 0, 1]),
    )


@pytest.mark.parametrize("index", [4, -5, 2**40])
def test_an_index_out_of_range_is_an_error(index):
    g = Graph()
    model = g.model([g.Gather(g.input(4, 3), g.feed(np.array([0, index])))])
    with pytest.raises(linnet.Error, match=f"index {index} is out of range"):
        linnet.Session(model, backends=["cpu"]).run(list(g.inputs.values()))


@pytest.mark.parametrize("seed", range(60))
def test_pooling(seed):
    g = Graph(seed)
    rank = [2, 1, 2, 3][seed % 4]
    sizes = g.random.integers(1, 8 if rank < 3 else 4, 1 if seed % 3 else rank) + np.zeros(
        rank, int
    )
    dilations = g.random.integers(1, 3, rank)
    extents = (sizes - 1) * dilations + 1 + g.random.integers(0, 60 if rank < 3 else 6, rank)
    window = {
        "kernel_shape": sizes.tolist(),
        "strides": g.random.integers(1, 3, rank).tolist(),
        "dilations": dilations.tolist(),
        "pads": g.random.integers(0, np.tile(sizes, 2) // 2 + 1).tolist(),
        "ceil_mode": seed % 2,
    }
    shape = [int(g.random.integers(1, 3)), int(g.random.choice([1, 3, 16, 37])), *extents.tolist()]
    x = g.input(*shape)
    g.check(
        g.MaxPool(g.input(*shape, special=True), **window),
        *g.MaxPool(g.Round(x), **window, outputs=2),
        g.AveragePool(x, **window, count_include_pad=seed // 2 % 2),
        g.AveragePool(x, kernel_shape=extents.tolist()),
    )


@pytest.mark.parametrize("seed", range(40))
def test_functions_along_axes(seed):
    g = Graph(seed)
    shape = random_shape(g, large=seed % 5 == 0)
    x, odd = g.input(*shape), g.input(*shape, special=True)
    axis, keep = int(g.random.integers(len(shape))), {"keepdims": seed % 2}
    axes = g.random.permutation(len(shape))[: g.random.integers(1, len(shape) + 1)]
    g.check(
        g.ReduceMean(x, axes, **keep),
        g.ReduceSum(g.Abs(x), axes, **keep),
        g.ReduceMax(odd, axes, **keep),
        g.ReduceMin(odd, axes, **keep),
        g.ArgMax(g.Round(odd), axis=axis, select_last_index=seed // 2 % 2, **keep),
        g.ArgMin(odd, axis=axis, **keep),
        g.Softmax(odd, axis=axis),
        g.LogSoftmax(x, axis=axis),
        g.CumSum(x, axis, reverse=seed % 2, exclusive=seed // 2 % 2),
        *g.TopK(g.Round(odd), [min(shape[axis], 7)], axis=axis, largest=seed % 2, outputs=2),
    )


@pytest.mark.parametrize("shape", [(301, 7, 3), (2, 150, 21, 2), (3000, 40, 5)])
def test_softmax_over_many_small_slabs(shape):
    g = Graph()
    g.check(g.Softmax(g.input(*shape, special=True), axis=-2))


@pytest.mark.parametrize("shape", [(2, 6, 9, 7), (1, 24, 50, 130), (3, 300, 2), (40, 12, 33)])
def test_normalization(shape):
    g = Graph()
    x, channels = g.Add(g.input(*shape), 5.0), shape[1]
    g.check(
        g.LayerNormalization(x, g.constant(shape[-1]), g.constant(shape[-1])),
        g.LayerNormalization(x, g.constant(*shape[-2:]), axis=-2),
        g.LayerNormalization(x, g.input(*shape), g.input(shape[-2], 1)),
        g.RMSNormalization(x, g.constant(shape[-1])),
        g.InstanceNormalization(x, g.constant(channels), g.constant(channels)),
        g.GroupNormalization(x, g.constant(channels), g.constant(channels), num_groups=3),
        g.LpNormalization(x, axis=1),
        tolerance=3e-4,
    )


@pytest.mark.parametrize("masking", ["none", "keys", "full", "causal"])
@pytest.mark.parametrize(
    ("heads", "groups", "queries", "keys", "depth"),
    [(1, 1, 1, 1, 1), (4, 2, 1, 37, 16), (3, 3, 19, 19, 5), (2, 1, 210, 210, 40)],
)
def test_attention(heads, groups, queries, keys, depth, masking):
    g = Graph()
    sizes = [(queries, heads, depth), (keys, groups, depth), (keys, groups, depth + 3)]
    operands = [g.Transpose(g.input(2, *size), perm=[0, 2, 1, 3]) for size in sizes]
    if masking in ("keys", "full"):
        operands.append(g.input(*((2, 1, 1) if masking == "keys" else (heads, queries)), keys))
    if masking == "full":
        list(g.inputs.values())[-1][:, 0] = -np.inf  # a query that sees nothing
    y = g.Attention(*operands, is_causal=int(masking == "causal" and queries == keys))
    assert "attention" in g.check(g.Transpose(y, perm=[0, 2, 1, 3]))


@pytest.mark.parametrize(
    ("op", "gates", "options"),
    [
        ("LSTM", 4, {}),
        ("LSTM", 4, {"clip": 0.7}),
        ("GRU", 3, {}),
        ("GRU", 3, {"linear_before_reset": 1}),
        ("RNN", 1, {}),
    ],
)
@pytest.mark.parametrize(("batch", "units"), [(1, 4), (3, 21), (40, 48)])
def test_recurrent_cells(op, gates, options, batch, units):
    g = Graph(units)
    states = [g.input(2, batch, units) for _ in range(2 if op == "LSTM" else 1)]
    recurrence = g.numbers((2, gates * units, units)) / np.float32(units**0.5)
    results = getattr(g, op)(
        g.input(9, batch, 5),
        g.constant(2, gates * units, 5),
        g.feed(recurrence) if batch == 3 else recurrence,
        g.constant(2, 2 * gates * units),
        g.feed(np.array([9, 4, 4], np.int32)) if batch == 3 else "",
        *states,
        hidden_size=units,
        direction="bidirectional",
        outputs=1 + len(states),
        **options,
    )
    assert "recurrent" in g.check(*results)


def check_many_runs(g, *outputs):
    """A short plan changes between its lone and its shared schedule as it runs."""
    model = linnet.Model(g.model(outputs))
    sessions = [linnet.Session(model, threads) for threads in (1, 2, 3)]
    for _ in range(300):
        inputs = [g.numbers(x.shape) for x in g.inputs.values()]
        answers = {b"".join(y.tobytes() for y in session.run(inputs)) for session in sessions}
        assert len(answers) == 1


@pytest.mark.parametrize("directions", [1, 2])
def test_recurrent_layers_run_side_by_side_only_if_independent(directions):
    g, units = Graph(), 48
    x, width = g.input(40, 1, 16), 16
    for _ in range(3):
        weights = [g.numbers((directions, 4 * units, size)) / 8 for size in (width, units)]
        direction = "bidirectional" if directions == 2 else "forward"
        y = g.LSTM(x, *weights, hidden_size=units, direction=direction)
        x, width = g.Reshape(y, [40, 1, -1]), directions * units
    check_many_runs(g, x)


@pytest.mark.parametrize("height", [3, 10, 21])
def test_small_chains_give_the_same_bits_on_any_threads(height):
    g = Graph(height)
    x = g.input(1, 24, height, 30)
    for stride in (1, 1, 2):
        y = g.Conv(
            g.Relu(g.Conv(x, g.constant(40, 24, 1, 1))),
            g.constant(40, 1, 3, 3),
            group=40,
            pads=[1] * 4,
            strides=[stride] * 2,
        )
        y = g.Conv(y, g.constant(24, 40, 1, 1))
        x = g.Add(x, y) if stride == 1 else y
    check_many_runs(g, x)


@pytest.mark.parametrize("batch, units", [(1, 5), (3, 37)])
def test_lstm_with_peepholes(batch, units):
    g = Graph(units)
    recurrence = g.numbers((1, 4 * units, units)) / np.float32(units**0.5)
    operands = g.input(9, batch, 5), g.constant(1, 4 * units, 5), recurrence, "", "", "", ""
    results = g.LSTM(*operands, g.constant(1, 3 * units), hidden_size=units, outputs=3)
    assert "recurrent" in g.check(*results)


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.bool_])
@pytest.mark.parametrize("seed", range(8))
def test_exact_reductions(dtype, seed):
    g = Graph(seed)
    shape = random_shape(g, large=seed == 0)
    x, axis = g.input(*shape, dtype=dtype), int(g.random.integers(len(shape)))
    axes = list(range(axis, len(shape) if seed % 2 else axis + 1))
    rare = g.feed(g.random.random(shape) < 0.5 / np.prod(np.take(shape, axes)))
    results = [g.ReduceMin(x, axes), g.ReduceMax(x, axes), g.ReduceMax(rare, axes)]
    results.append(g.ReduceMin(g.Not(rare), axes))
    if dtype != np.bool_:
        results += [g.ReduceSum(x, axes), g.ReduceProd(x, axes), g.CumSum(x, axis)]
        for op, last in itertools.product((g.ArgMin, g.ArgMax), (0, 1)):
            results.append(op(x, axis=axis, select_last_index=last))
    g.check(*results)


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int64])
@pytest.mark.parametrize("reduction", ["add", "mul", "min", "max"])
def test_scatter_that_combines(dtype, reduction):
    g = Graph()
    x, updates = g.input(5, 6, 19, dtype=dtype), g.input(5, 9, 19, dtype=dtype, special=True)
    elements, rows = g.random.integers(-6, 6, (5, 9, 19)), g.random.integers(-5, 5, (5, 9, 2))
    g.check(
        g.ScatterElements(x, g.feed(elements), updates, axis=1, reduction=reduction),
        g.ScatterND(x, rows, updates, reduction=reduction),
    )


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("channels, aligned", [(1, 0), (3, 1), (70, 0)])
def test_grid_sample(mode, padding, channels, aligned):
    g = Graph(channels)
    x, grid = g.input(2, channels, 7, 9), g.input(2, 80, 61, 2, special=True)
    y = g.GridSample(x, grid, mode=mode, padding_mode=padding, align_corners=aligned)
    assert "grid sample" in g.check(y)


@pytest.mark.parametrize("channels", [1, 2, 3])
@pytest.mark.parametrize("size, stride", [(2, 2), (3, 2), (3, 3), (9, 2), (1, 4)])
def test_strided_pooling_of_few_channels(channels, size, stride):
    g = Graph(size)
    window = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 3] * 4}
    x = g.input(2, channels, 23, 77, special=True)
    pixels = [g.input(2, channels, 23, 77, dtype=dtype) for dtype in (np.uint8, np.int8)]
    means = g.AveragePool(g.input(2, channels, 23, 77), **window)
    g.check(means, *(g.MaxPool(image, **window) for image in (x, *pixels)))


@pytest.mark.parametrize("shape, k", [((3, 700), 700), ((900, 2), 130)])
def test_top_k_by_sorting(shape, k):
    g = Graph(k)
    x = g.feed(np.round(g.numbers(shape, special=True), 2))
    axis = int(np.argmax(shape))
    g.check(*(y for top in (0, 1) for y in g.TopK(x, [k], axis=axis, largest=top, outputs=2)))


@pytest.mark.parametrize("depth, pads", [(1, [0, 1, 0, 0, 0, 1]), (2, [0] * 6), (3, [0, 1, 1] * 2)])
def test_transposed_convolution_of_volumes(depth, pads):
    g = Graph(depth)
    operands = g.input(2, 6, 3, 5, 4), g.constant(6, 5, depth, 3, 2), g.constant(5)
    y = g.ConvTranspose(*operands, strides=[depth, 2, 1], pads=pads)
    assert "transposed convolution" in g.check(y)


@pytest.mark.parametrize("axes", [(0, 2), (1, 3), (0, 2, 3)])
def test_normalization_over_axes_that_are_apart(axes):
    g = Graph()
    x = g.input(3, 41, 7, 70)
    g.check(g.MeanVarianceNormalization(x, axes=axes))
    inputs = [g.inputs[x], g.numbers((7, 70)), g.numbers((70,))]
    infos = [linnet.TensorInfo(array.shape, array.dtype) for array in inputs]
    fast, plain = (
        linnet.Operator("normalize", infos, axes=axes, backends=[name])(*inputs)
        for name in ("cpu", "reference")
    )
    np.testing.assert_allclose(fast, plain, 1e-5, 1e-5)


@pytest.mark.parametrize("units, width", [(5, 3), (20, 37), (70, 16)])
@pytest.mark.parametrize("features", ["coupled", "projection", "norm", "coupled norm projection"])
def test_lstm_variants(units, width, features):
    g, projects = Graph(units), "projection" in features
    width = width if projects else units
    shapes = [(6, 14, 4 * units), (4 * units, width), (14, width), (14, units), (4 * units,)]
    shapes += [None, (4 * units,), *([(width, units), (width,)] if projects else [None] * 2)]
    shapes += [(4 * units,)] * 2 if "norm" in features else []
    arrays = [shape and g.numbers(shape) / 4 for shape in shapes]
    options = {"coupled": "coupled" in features, "projection_clip": 0.4, "norm_epsilon": 1e-5}
    infos = [None if x is None else linnet.TensorInfo(x.shape, x.dtype) for x in arrays]
    fast, plain = (
        linnet.Operator("recurrent", infos, cell="lstm", backends=[name], **options)(
            *(x for x in arrays if x is not None)
        )
        for name in ("cpu", "reference")
    )
    np.testing.assert_allclose(fast, plain, 2e-5, 2e-5)


@pytest.mark.parametrize("function", ["mean", "max"])
def test_a_large_image_is_reduced_by_rows_alike_on_any_threads(function):
    x = np.random.default_rng(0).normal(size=(2, 131, 157, 52)).astype("f")
    graph = linnet.Graph()
    graph.output(
        "y", graph.add("reduce", graph.input("x", x.shape), function=function, axes=(1, 2))
    )
    model = graph.finish()
    alone, shared = (linnet.Session(model, threads).run([x])[0] for threads in (1, 3))
    np.testing.assert_array_equal(alone, shared)
    expected = getattr(x.astype(float), function)(axis=(1, 2))
    np.testing.assert_allclose(alone.reshape(2, 52), expected, rtol=0, atol=1e-7)


@pytest.mark.parametrize("bits, block", [(4, 32), (4, 256), (2, 16), (8, 16)])
@pytest.mark.parametrize("rows, depth, columns", [(1, 900, 777), (3, 5, 3), (13, 600, 81)])
@pytest.mark.parametrize("has_zero_points", [False, True])
def test_block_quantized_weights(bits, block, rows, depth, columns, has_zero_points):
    g, shape = Graph(depth), (columns, -(-depth // block))
    wide = g.numbers((rows, depth + 3))
    wide[1:3, 2] = [np.nan, np.inf][: rows - 1]
    operands = [g.numbers((*shape, block * bits // 8), np.uint8), g.numbers(shape) / 2**bits]
    operands += [g.numbers(shape) + 2 ** (bits - 1)] if has_zero_points else []
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    x = g.Slice(g.feed(wide), [1], [1 + depth], [1])
    y = g.MatMulNBits(x, *operands, domain="com.microsoft", **sizes)
    kernel = "block matrix" if rows > 5 else "interleave + block vector"
    assert g.check(y, tolerance=1e-4) == [kernel]


@pytest.mark.parametrize("shape", [(), (3, 37), (400, 501)])
@pytest.mark.parametrize("odd", [0, -np.nan, np.nan, np.inf, -3e38])
@pytest.mark.parametrize("scale", [1, 0, 1e-42])
def test_quantizing_by_the_range(shape, odd, scale):
    g = Graph()
    x = np.array(g.numbers(shape) * np.float32(scale))
    x.flat[x.size // 2] = odd
    results = g.DynamicQuantizeLinear(g.feed(x), outputs=3)
    assert g.check(*results, tolerance=0) == ["find range + quantize input"]


@pytest.mark.parametrize("shape", [(0, 32), (3, 0), (32,)])
def test_empty_and_single_lines(shape):
    g = Graph()
    x, blocks = g.input(*shape), shape[-1] // 16
    inputs = [g.inputs[x], g.numbers((5, blocks, 8), np.uint8), g.numbers((5, blocks))]
    infos = [linnet.TensorInfo(array.shape, array.dtype) for array in inputs]
    codes = np.stack([inputs[1] & 15, inputs[1] >> 4], axis=-1).reshape(5, blocks, 16)
    weights = ((codes - 8.0) * inputs[2][..., None]).reshape(5, -1)
    product = linnet.Operator("block_matmul", infos)(*inputs)
    np.testing.assert_allclose(product, inputs[0] @ weights.T, 1e-5, 1e-4)

    results = [*g.DynamicQuantizeLinear(x, outputs=3), g.CumSum(x, -1, exclusive=1), g.Unique(x)]
    model = g.model([*results, g.Not(g.Greater(g.Acos(x), 1.0))])
    fast, plain = (
        linnet.Session(model, backends=names).run(inputs[:1])
        for names in (["cpu", "reference"], ["reference"])
    )
    for got, wanted in zip(fast, plain, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)
