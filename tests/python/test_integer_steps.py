"""The cpu back end's steps on quantized tensors against the reference back end."""

import ml_dtypes
import numpy as np
import pytest

import linnet
from arrays import Chooser, guarded_like, random_array
from instruction_sets import INSTRUCTION_SETS

CHANNELS = [1, 2, 3, 4, 7, 8, 12, 16, 20, 24, 33, 48, 64, 72, 130]
BYTES = [np.int8, np.uint8]


class Network(Chooser):
    """A graph under construction, with seeded weights and inputs whose real values are near 1."""

    def __init__(self, seed):
        super().__init__(seed)
        self.graph, self.feed = linnet.Graph(), []
        self.add = self.graph.add

    def quantization(self, dtype):
        limits = ml_dtypes.iinfo(dtype)
        steps = limits.max - limits.min
        zero_point = self.between(limits.min + steps // 4, limits.max - steps // 4)
        return self.random.uniform(2, 6) / steps, self.pick(
            zero_point, (limits.min + limits.max + 1) // 2
        )

    def result(self, dtype):
        """The keywords that give a node's output this type."""
        is_real = dtype in (np.float32, np.int32)
        return {"dtype": dtype, "quantization": None if is_real else self.quantization(dtype)}

    def input(self, shape, dtype, values=None, **given):
        values = random_array(self.random, shape, dtype) if values is None else values
        self.feed.append(guarded_like(self.random, values))
        return self.graph.input(f"input{len(self.feed)}", shape, **(self.result(dtype) | given))

    def weights(self, shape, axis, dtype=None):
        dtype = dtype or self.pick(np.int8, np.int8, np.uint8, ml_dtypes.int4, ml_dtypes.uint4)
        limits = ml_dtypes.iinfo(dtype)
        values = self.random.integers(limits.min, limits.max + 1, shape).astype(dtype)
        count = self.pick(1, shape[axis])
        scales, zero_points = np.transpose([self.quantization(dtype) for _ in range(count)])
        scales *= (values.size / shape[axis]) ** -0.5
        if dtype == np.int8 and self.pick(True, False):
            zero_points = 0
        return self.graph.constant(values, (scales, zero_points), axis % len(shape))

    def bias(self, count, x):
        real = self.random.uniform(-1, 1, count).astype(np.float32)
        if x.dtype == np.float32:
            return self.pick(None, real)
        return self.pick(None, real, (real * 3000).astype(self.pick(np.int32, np.int64)))

    def convolve(self, x, inputs, outputs, kernel, groups=1, op="convolution", **fields):
        weights = self.weights((outputs, *kernel, inputs // groups), 0)
        return self.add(op, x, weights, self.bias(outputs, x), **fields)

    def activate(self, x):
        choice = self.pick("none", "relu", "clamp", "silu", "hard_swish")
        if choice == "silu" and x.dtype.itemsize == 1:
            gate = self.add(
                "unary", x, function="sigmoid", quantization=(1 / 256, -128), dtype=np.int8
            )
            return self.add("binary", x, gate, function="multiply", **self.result(x.dtype))
        if choice == "clamp":
            return self.add("unary", x, function="clamp", alpha=-0.5, beta=0.75)
        return x if choice == "none" else self.add("unary", x, function=choice)


@pytest.fixture
def compare(monkeypatch):
    """No step may be left to the reference. With `steps` 0 the bits must be the reference's."""

    def run(net, y, steps=0, is_portable=True):
        net.graph.output("y", y)
        model = net.graph.finish()
        [expected] = linnet.Session(model, backends=["reference"]).run(net.feed)
        is_float = expected.dtype == np.float32
        tolerance = 2e-6 * (1 + np.abs(expected).max()) if is_float else steps
        first = None
        for isa in INSTRUCTION_SETS:
            monkeypatch.setenv("LINNET_ISA", isa)
            first = first if is_portable and not is_float else None
            for threads in (1, 2, 5):
                [actual] = linnet.Session(model, threads=threads, backends=["cpu"]).run(net.feed)
                np.testing.assert_allclose(
                    actual.astype(float), expected, 0, tolerance, err_msg=isa
                )
                first = actual if first is None else first
                np.testing.assert_array_equal(actual, first, isa)

    return run


def random_types(net):
    """An input type, the keywords for a product of it, and how many steps that may be off."""
    kind = net.pick("bytes", "bytes", "bytes", "wider", "16", "dynamic")
    if kind == "dynamic":
        return np.float32, {"quantize_input": net.pick("symmetric", "asymmetric", "tensor")}, 0
    if kind == "16":
        return net.pick(np.int16, np.uint16), net.result(net.pick(np.int16, np.float32)), 1
    output = net.pick(*BYTES) if kind == "bytes" else net.pick(np.int16, np.float32)
    return net.pick(*BYTES), net.result(output), 0


def random_window(net, rank):
    kernel = net.between(1, [9, 5, 3][rank - 1], rank)
    dilation = net.pick([1] * rank, [1] * rank, net.between(1, 3, rank))
    size = [
        (k - 1) * d + net.between(1, [70, 20, 4][rank - 1])
        for k, d in zip(kernel, dilation, strict=True)
    ]
    fields = {"stride": net.pick([1] * rank, net.between(1, 3, rank)), "dilation": dilation}
    padding = {"before": net.between(0, 3, rank), "after": net.between(0, 3, rank)}
    return size, kernel, fields | net.pick({}, {"padding": "same_upper"}, padding)


def random_groups(net):
    channels = net.pick(*CHANNELS)
    groups = net.pick(1, 1, 3, channels, channels)
    if groups == channels:
        return channels, channels * net.pick(1, 1, 1, 2), groups
    return groups * channels, groups * net.pick(*CHANNELS), groups


@pytest.mark.parametrize("seed", range(150))
def test_convolution(compare, seed):
    net = Network(seed)
    dtype, result, steps = random_types(net)
    size, kernel, fields = random_window(net, net.pick(1, 2, 2, 2, 3))
    inputs, outputs, groups = random_groups(net)
    x = net.input((net.between(1, 2), *size, inputs), dtype)
    y = net.convolve(x, inputs, outputs, kernel, groups, **fields, **result)
    compare(net, y if steps or y.dtype == np.int16 else net.activate(y), steps)


@pytest.mark.parametrize("seed", range(40))
def test_transposed_convolution(compare, seed):
    net = Network(seed)
    rank, dtype = net.pick(1, 2, 2), net.pick(*BYTES, np.int16)
    _, kernel, fields = random_window(net, rank)
    inputs, outputs, groups = random_groups(net)
    x = net.input((net.between(1, 2), *net.between(7, 12, rank), inputs), dtype)
    y = net.convolve(x, inputs, outputs, kernel, groups, "transposed_convolution", **fields)
    compare(net, y, steps=int(dtype == np.int16))


@pytest.mark.parametrize("seed", range(80))
def test_matmul(compare, seed):
    net = Network(seed)
    dtype, result, steps = random_types(net)
    rows, depth, columns = net.pick(1, 5, 49, 300), net.pick(*CHANNELS, 1000), net.pick(*CHANNELS)
    batch, transposed = net.pick((), (3,), (2, 2)), net.pick(False, True)
    a = net.input((*batch, rows, depth), dtype)
    shape = (
        *net.pick((), batch, batch[1:]),
        *((columns, depth) if transposed else (depth, columns)),
    )
    if net.pick(True, False):
        b = net.weights(shape, -2 if transposed else -1)
    else:
        b = net.input(shape, np.uint8, quantization=(0.01 / depth**0.5, net.between(100, 150)))
    y = net.add("matmul", a, b, net.bias(columns, a), transpose_b=transposed, **result)
    compare(net, y, steps)


@pytest.mark.parametrize("depthwise", [False, True])
@pytest.mark.parametrize("weight", [(np.int8, -128, 0), (np.int8, -128, 127), (np.uint8, 255, 0)])
@pytest.mark.parametrize("x", [(np.int8, -128, 127), (np.int8, 127, -128), (np.uint8, 255, 0)])
def test_the_largest_sums_are_exact(compare, x, weight, depthwise):
    net = Network(0)
    channels = 70 if depthwise else 3600
    shape = (1, 4, 4, channels)
    image = net.input(shape, x[0], np.full(shape, x[1], x[0]), quantization=(1, x[2]))
    weights = np.full((70, 3, 3, 1 if depthwise else channels), weight[1], weight[0])
    filters = net.graph.constant(weights, (1, weight[2]))
    compare(net, net.add("convolution", image, filters, padding="same_upper", dtype=np.int32))


@pytest.mark.parametrize(("bias", "scale"), [(2**31 - 1, 1e5), (-(2**31), 1e5), (0, 1e-9)])
def test_extreme_biases_and_scales_saturate_rightly(compare, bias, scale):
    net = Network(0)
    weights = net.graph.constant(random_array(net.random, (40, 20), np.int8), (1, 0))
    biases = np.full(20, bias, np.int32)
    compare(
        net,
        net.add("matmul", net.input((9, 40), np.int8), weights, biases, quantization=(scale, 3)),
    )


def test_a_nan_reaches_the_results_of_its_row():
    net = Network(0)
    values = random_array(net.random, (3, 50), np.float32)
    values[1, 40] = np.nan
    x = net.input(values.shape, np.float32, values)
    net.graph.output("y", net.add("matmul", x, net.weights((50, 9), 1), quantize_input="symmetric"))
    [y] = linnet.Session(net.graph.finish(), backends=["cpu"]).run(net.feed)
    assert np.isnan(y).tolist() == [[row == 1] * 9 for row in range(3)]


@pytest.mark.parametrize("seed", range(12))
def test_residual_blocks(compare, seed):
    """The larger ones run as depth-first chains."""
    net = Network(seed)
    dtype, narrow, wide = net.pick(*BYTES), net.pick(8, 24), net.pick(40, 96)
    x = net.input((net.between(1, 2), net.pick(9, 90), net.pick(13, 70), narrow), dtype)
    y = net.activate(net.convolve(x, narrow, wide, (1, 1), **net.result(dtype)))
    side = net.pick(3, 5)
    y = net.activate(net.convolve(y, wide, wide, (side, side), wide, padding="same_upper"))
    y = net.activate(net.convolve(y, wide, narrow, (1, 1), **net.result(dtype)))
    operands = net.pick([x, y], [y, x], [y, net.input((narrow,), dtype)])
    function = net.pick("add", "subtract", "multiply")
    compare(net, net.activate(net.add("binary", *operands, function=function, **net.result(dtype))))


@pytest.mark.parametrize("seed", range(60))
def test_arithmetic_on_bytes(compare, seed):
    net = Network(seed)
    shape = [*net.between(1, 9, net.between(0, 3)), net.pick(*CHANNELS)]
    a, b = (net.input([net.pick(n, n, 1) for n in shape], net.pick(*BYTES)) for _ in range(2))
    function = net.pick("add", "subtract", "multiply")
    result = net.result(net.pick(*BYTES))
    y = net.add("binary", a, b, function=function, **result)
    if net.pick(True, False):
        y = net.add("concat", y, net.input(y.shape, **result), axis=-1)
    compare(net, net.activate(y))


@pytest.mark.parametrize("seed", range(60))
def test_pool(compare, seed):
    net = Network(seed)
    size, kernel, fields = random_window(net, net.pick(1, 2, 2, 3))
    fields = {"stride": fields["stride"], "padding": net.pick("explicit", "same_upper")}
    x = net.input((net.between(1, 2), *size, net.pick(*CHANNELS)), net.pick(*BYTES, np.int16))
    fields |= net.pick({}, net.result(x.dtype)) | {"count_padding": net.pick(False, True)}
    function = net.pick("max", "average", "sum")
    compare(net, net.add("pool", x, function=function, size=kernel, **fields))


@pytest.mark.parametrize("seed", range(80))
def test_reduce(compare, seed):
    net = Network(seed)
    shape = [*net.between(1, 9, 3), net.pick(*CHANNELS)]
    x = net.input(shape, net.pick(*BYTES, np.int16, np.uint16))
    if net.pick(True, False):
        fields = {"function": net.pick("argmin", "argmax"), "last_index": net.pick(False, True)}
        axes = [net.between(0, 3)]
    else:
        fields = {"function": net.pick("sum", "mean", "min", "max")}
        fields |= net.pick({}, net.result(x.dtype))
        axes = net.pick([1, 2], [3], [0], [2, 3], [0, 2])
    are_adjacent = axes != [0, 2]
    compare(net, net.add("reduce", x, axes=axes, **fields), int(not are_adjacent), are_adjacent)


@pytest.mark.parametrize("dtype", [*BYTES, np.int16, np.uint16])
@pytest.mark.parametrize("shape", [(1, 14, 14, 200), (2, 61, 93, 3), (3, 29, 17, 37)])
def test_a_large_image_is_summed_by_rows(compare, shape, dtype):
    net = Network(shape[3])
    x = net.input(shape, dtype)
    fine = {"quantization": (0.0002, int(np.iinfo(dtype).min) + 100)} if shape[0] == 1 else {}
    compare(net, net.add("reduce", x, function="mean", axes=[1, 2], **fine), 0)


@pytest.mark.parametrize("dtype", [*BYTES, np.int16, np.uint16])
def test_quantize_and_dequantize(compare, dtype):
    net = Network(0)
    ties = np.arange(-300, 300) / 8
    values = np.float32([*ties, *net.random.normal(0, 1e4, 99), np.nan, np.inf, -np.inf, 1e30])
    x = net.input(values.shape, np.float32, values)
    compare(net, net.add("cast", x, dtype=dtype, quantization=(0.25, 3)))
    net = Network(0)
    compare(net, net.add("cast", net.input((5, 41), dtype), dtype=np.float32))


@pytest.mark.parametrize("dtype", [*BYTES, np.int16])
@pytest.mark.parametrize(
    ("op", "arity", "fields"),
    [
        *(("binary", 2, {"function": f}) for f in ("add", "multiply", "maximum", "prelu")),
        *(("unary", 1, {"function": f}) for f in ("tanh", "gelu", "relu")),
        ("cast", 1, {}),
        ("softmax", 1, {"axis": -1}),
        ("normalize", 1, {"epsilon": 1e-5}),
        ("attention", 3, {}),
    ],
)
def test_other_operators_are_within_a_step(compare, op, arity, fields, dtype):
    net = Network(arity)
    operands = [net.input((2, 3, 7, 20), dtype) for _ in range(arity)]
    y = net.add(op, *operands, **fields, **net.result(dtype))
    compare(net, y, steps=1, is_portable=op in ("binary", "cast"))


@pytest.mark.parametrize("seed", range(16))
def test_three_by_three(compare, seed):
    """Most are large enough for Winograd's algorithm."""
    net = Network(seed)
    dtype, result, steps = random_types(net)
    inputs, outputs = net.pick(19, 48, 64, 130), net.pick(24, 64, 100)
    x = net.input((net.between(1, 2), *net.between(9, 30, 2), inputs), dtype)
    values = random_array(net.random, (outputs, 3, 3, inputs), np.int8)
    weights = net.graph.constant(values, (inputs**-0.5 / 200, 0))
    padding = net.pick("explicit", "same_upper")
    compare(net, net.add("convolution", x, weights, padding=padding, **result), steps)


@pytest.mark.parametrize("channels", [227, 228])
def test_sums_at_the_limit_of_winograd_are_exact(compare, channels):
    net = Network(0)
    x = net.input(
        (1, 18, 18, channels),
        np.int8,
        np.full((1, 18, 18, channels), -128, np.int8),
        quantization=None,
    )
    weights = np.full((64, 3, 3, channels), -128, np.int8)
    compare(net, net.add("convolution", x, weights, dtype=np.int32))


@pytest.mark.parametrize(("cell", "gates"), [("lstm", 4), ("gru", 3), ("rnn", 1)])
def test_recurrent_states_are_rounded_at_every_step(compare, cell, gates):
    net = Network(gates)
    inputs = net.input((6, 2, gates * 20), np.float32)
    weights = net.random.normal(0, 0.3, (gates * 20, 20)).astype(np.float32)
    states = [net.input((2, 20), np.int8, quantization=(1 / 16, 5))]
    if cell == "lstm":
        states.append(net.input((2, 20), np.int8, quantization=(1 / 8, 0)))
    compare(net, net.add("recurrent", inputs, weights, *states, cell=cell, dtype=np.float32))
