"""The cpu back end's convolutions and matrix products against the reference back end."""

import numpy as np
import pytest
from onnx import helper

import linnet
from arrays import Chooser
from instruction_sets import FLOAT_INSTRUCTION_SETS
from onnx_cases import model_of

CHANNELS = [1, 2, 3, 4, 7, 8, 12, 16, 20, 24, 33, 52, 64, 72, 130]


class Network(Chooser):
    """An ONNX model under construction, with seeded weights and inputs."""

    def __init__(self, seed):
        super().__init__(seed)
        self.nodes, self.constants, self.feed = [], {}, {}

    def constant(self, values):
        name = f"constant{len(self.constants)}"
        self.constants[name] = np.asarray(values)
        return name

    def tensor(self, shape, scale=1.0, constant=True):
        values = np.asarray(scale * self.random.standard_normal(shape), np.float32)
        if constant:
            return self.constant(values)
        name = f"input{len(self.feed)}"
        self.feed[name] = values
        return name

    def add(self, operator, *inputs, **attributes):
        name = f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def convolve(self, x, inputs, outputs, kernel, operator="Conv", constant=True, **attributes):
        groups = attributes.get("group", 1)
        shape = (outputs, inputs // groups) if operator == "Conv" else (inputs, outputs // groups)
        scale = (inputs // groups * np.prod(kernel)) ** -0.5
        operands = [x, self.tensor((*shape, *kernel), scale, constant)]
        if self.pick(True, False):
            operands.append(self.tensor([outputs]))
        return self.add(operator, *operands, **attributes)

    def activate(self, x):
        function = self.pick(None, "Relu", "HardSwish", "Tanh")
        return self.add(function, x) if function else x

    def serialize(self):
        return model_of(
            self.nodes, self.feed, self.nodes[-1].output, self.constants
        ).SerializeToString()


@pytest.fixture
def check(monkeypatch):
    """Each instruction set must be near the reference, and no thread count may change a bit."""

    def compare(network):
        model = network.serialize()
        [expected] = linnet.Session(model, backends=["reference"]).run(network.feed)
        for isa in FLOAT_INSTRUCTION_SETS:
            monkeypatch.setenv("LINNET_ISA", isa)
            single, *others = (
                linnet.Session(model, threads=threads, backends=["cpu"]).run(network.feed)[0]
                for threads in (1, 2, 5)
            )
            np.testing.assert_allclose(single, expected, 0, 2e-5 * np.abs(expected).max() + 1e-6)
            for other in others:
                np.testing.assert_array_equal(other, single)

    return compare


def add_random_window(net, rank, inputs, outputs, groups, operator="Conv"):
    kernel = net.between(1, [9, 5, 3][rank - 1], rank)
    dilations = net.pick([1] * rank, [1] * rank, net.between(1, 3, rank))
    reach = [(size - 1) * dilation + 1 for size, dilation in zip(kernel, dilations, strict=True)]
    sizes = np.add(reach, net.between(0, [150, 14, 3][rank - 1], rank))
    attributes = {
        "group": groups,
        "strides": net.pick([1] * rank, [2] * rank, net.between(1, 3, rank)),
        "dilations": dilations,
        "pads": net.pick([0] * 2 * rank, net.between(0, 3, 2 * rank)),
    }
    if operator == "ConvTranspose":
        sizes += 6
        attributes["output_padding"] = [net.pick(0, stride - 1) for stride in attributes["strides"]]
    x = net.tensor((net.pick(1, 1, 2), inputs, *sizes), constant=False)
    constant = net.pick(True, True, True, False)
    net.activate(net.convolve(x, inputs, outputs, kernel, operator, constant, **attributes))


@pytest.mark.parametrize("seed", range(60))
def test_dense_and_grouped(check, seed):
    net = Network(seed)
    groups = net.pick(1, 1, 1, 2, 3)
    inputs, outputs = groups * net.pick(*CHANNELS[:11]), groups * net.pick(*CHANNELS)
    add_random_window(net, net.pick(1, 2, 2, 2, 3), inputs, outputs, groups)
    check(net)


@pytest.mark.parametrize("seed", range(24))
def test_narrow_groups(check, seed):
    net = Network(seed)
    width, groups = [2, 4, 8][seed % 3], net.pick(2, 3, 8, 13, 32)
    add_random_window(net, net.pick(1, 2, 2, 2, 3), width * groups, width * groups, groups)
    check(net)


@pytest.mark.parametrize("width", [2, 4, 8])
def test_narrow_groups_in_a_residual_block(check, width):
    net = Network(width)
    x = net.convolve(net.tensor((1, 8, 70, 61), constant=False), 8, 72, [1, 1])
    y = net.convolve(x, 72, 72, [3, 3], group=72 // width, pads=[1] * 4)
    net.convolve(net.add("Relu", net.add("Add", x, y)), 72, 8, [1, 1])
    check(net)


@pytest.mark.parametrize("seed", range(50))
def test_depthwise(check, seed):
    net = Network(seed)
    channels = net.pick(*CHANNELS)
    multiplier = net.pick(1, 1, 1, 2, 17 if channels < 8 else 1)
    add_random_window(net, net.pick(1, 2, 2, 2, 3), channels, channels * multiplier, channels)
    check(net)


@pytest.mark.parametrize("seed", range(40))
def test_depthwise_windows_that_are_swept(check, seed):
    net = Network(seed)
    channels, size = net.pick(*CHANNELS), net.pick(3, 3, 5, 7)
    kernel = net.pick([size] * 2, [size] * 2, [1, size], [2, size, size])
    rank = len(kernel)
    dilations = net.pick([1] * rank, net.between(1, 3, rank))
    sizes = np.multiply(kernel, dilations) + [0, *net.between(0, 20, 1), net.pick(0, 9, 70)][-rank:]
    window = {
        "pads": net.between(0, 4, 2 * rank),
        "dilations": dilations,
        "strides": [net.pick(1, 1, 2)] * rank,
    }
    x = net.tensor((net.pick(1, 2), channels, *sizes), constant=False)
    net.activate(net.convolve(x, channels, channels, kernel, group=channels, **window))
    check(net)


@pytest.mark.parametrize("seed", range(20))
def test_depthwise_on_long_rows_of_few_channels(check, seed):
    net = Network(seed)
    channels, size, dilation = net.pick(1, 2, 3, 4, 5, 8), net.pick(3, 5), net.pick(1, 1, 2)
    x = net.tensor((1, channels, 6, *net.between(32, 190, 1)), constant=False)
    window = {"pads": [size // 2 * dilation] * 4, "dilations": [dilation] * 2}
    y = net.convolve(x, channels, channels, [size] * 2, group=channels, **window)
    net.activate(net.add("Add", x, y) if net.pick(True, False) else y)
    check(net)


@pytest.mark.parametrize("seed", range(50))
def test_transposed(check, seed):
    net = Network(seed)
    groups = net.pick(1, 1, 2, 12)
    inputs, outputs = (groups * net.pick(*CHANNELS[: 10 if groups < 12 else 1]) for _ in range(2))
    add_random_window(net, net.pick(1, 2, 2), inputs, outputs, groups, "ConvTranspose")
    check(net)


@pytest.mark.parametrize("seed", range(60))
def test_shapes_that_suit_winograd(check, seed):
    net = Network(seed)
    kernel = net.pick([3, 3], [3, 3], [3, 3], [5, 5], [3, 1], [1, 7], [7, 1], [3], [5])
    stride = net.pick(1, 2) if kernel == [3, 3] else 1
    dilations = net.between(1, net.pick(1, 3) if stride == 1 else 1, len(kernel))
    sizes = net.between(19, 15 + 10 * stride if len(kernel) == 2 else 200, len(kernel))
    inputs, outputs = net.pick(*CHANNELS[6:-1]), net.pick(*CHANNELS[5:])
    x = net.tensor((net.pick(1, 2), inputs, *sizes), constant=False)
    window = {"pads": net.between(0, 2, 2 * len(kernel)), "strides": [stride] * len(kernel)}
    net.activate(net.convolve(x, inputs, outputs, kernel, dilations=dilations, **window))
    check(net)


@pytest.mark.parametrize("seed", range(24))
def test_tall_windows_that_suit_winograd_down_the_rows(check, seed):
    net = Network(seed)
    height, stride = net.pick((7, 2), (7, 2), (8, 2), (6, 2), (5, 2), (4, 1), (5, 1), (7, 1))
    kernel, strides = [height, net.pick(5, 7)], [stride, net.pick(1, 2)]
    inputs, outputs = net.pick(3, 3, 4, 7), net.pick(24, 33, 64, 130)
    sizes = [*net.between(25, 50, 1), net.pick(30, 41, 150)]
    x = net.tensor((net.pick(1, 2), inputs, *sizes), constant=False)
    window = {"pads": net.between(0, 3, 4), "strides": strides}
    y = net.convolve(x, inputs, outputs, kernel, **window)
    if net.pick(True, False):
        y = net.add("Add", y, net.convolve(x, inputs, outputs, kernel, **window))
    net.activate(y)
    check(net)


@pytest.mark.parametrize("seed", range(12))
def test_winograd_reads_the_parts_of_a_concat(check, seed):
    """As in a decoder, where the larger sizes make a chain with the resize."""
    net = Network(seed)
    first, second = net.pick(16, 32, 20), net.pick(16, 5, 24)
    batch, height, width = net.pick((1, 40, 64), (2, 9, 11))
    small = net.tensor((batch, first, height, width), constant=False)
    scales = net.constant(np.float32([1, 1, 2, 2]))
    parts = [
        net.add("Resize", small, "", scales, mode="linear"),
        net.tensor((batch, second, 2 * height, 2 * width), constant=net.pick(False, False, True)),
    ]
    joined = net.add("Concat", *net.pick(parts, parts[::-1]), axis=1)
    net.activate(net.convolve(joined, first + second, 16, [3, 3], pads=[1] * 4))
    check(net)


@pytest.mark.parametrize("seed", range(10))
def test_small_images_with_many_channels(check, seed):
    net = Network(seed)
    inputs, outputs = net.pick(64, 96, 128), net.pick(64, 100, 130)
    x = net.tensor((net.pick(1, 1, 2), inputs, *net.between(4, 8, 2)), constant=False)
    net.activate(net.convolve(x, inputs, outputs, [3, 3], pads=[1] * 4))
    check(net)


@pytest.mark.parametrize("seed", range(16))
def test_blocks_with_residuals_and_concatenation(check, seed):
    """Large enough to be shared among threads and run in chains, through strided views."""
    net = Network(seed)
    narrow, wide, size = net.pick(4, 8, 12, 16), net.pick(8, 24, 40), net.pick(3, 5, 7)
    image = net.tensor((net.pick(1, 2), 3, *net.between(30, 70, 2)), constant=False)
    x = net.activate(net.convolve(image, 3, narrow, [3, 3], pads=[1] * 4))
    y = net.activate(net.convolve(x, narrow, wide, [1, 1]))
    y = net.activate(net.convolve(y, wide, wide, [size] * 2, group=wide, pads=[size // 2] * 4))
    size = net.pick(1, 3)
    y = net.add("Add", net.convolve(y, wide, narrow, [size] * 2, pads=[size // 2] * 4), x)
    both = net.add("Concat", net.activate(y), x, axis=1)
    y = net.convolve(both, 2 * narrow, wide, [3, 3], strides=[2, 2], pads=[1] * 4)
    net.convolve(y, wide, narrow, [net.pick(2, 3)] * 2, "ConvTranspose", strides=[2, 2])
    check(net)


@pytest.mark.parametrize("seed", range(12))
def test_pictures_are_read_through_any_view(check, seed):
    net = Network(seed)
    channels = net.pick(1, 2, 3, 4)
    x = net.tensor((net.pick(1, 2), channels, *net.between(20, 60, 2)), constant=False)
    steps = [net.pick(1, 2, -1) for _ in range(2)]
    starts, ends = ([a if step > 0 else b for step in steps] for a, b in [(1, -2), (-2, 1)])
    x = net.add("Slice", x, *map(net.constant, [starts, ends, [2, 3], steps]))
    if net.pick(True, False):
        x = net.add("Transpose", x, perm=[0, 1, 3, 2])
    net.convolve(x, channels, 12, [3, 3], pads=net.between(0, 1, 4))
    check(net)


@pytest.mark.parametrize("seed", range(16))
def test_shortcuts_that_are_padded_with_channels(check, seed):
    net = Network(seed)
    channels, before, after = net.pick(*CHANNELS), net.pick(0, 0, 0, 2), net.pick(1, 4, 20, 70)
    x = net.tensor((1, channels, 9, 11), constant=False)
    size = net.pick(1, 1, 3)
    y = net.convolve(x, channels, before + channels + after, [size] * 2, pads=[size // 2] * 4)
    pads = net.constant(np.array([0, before, 0, 0, 0, after, 0, 0]))
    shortcut = net.add("Pad", x, pads, net.constant(np.float32(net.pick(0, 0, 0, 1))))
    net.activate(net.add("Add", y, shortcut))
    check(net)


@pytest.mark.parametrize("seed", range(60))
def test_matrix_products(check, seed):
    net = Network(seed)
    rows, depth, columns = net.pick(1, 2, 13, 130, 501), net.pick(*CHANNELS), net.pick(*CHANNELS)
    batches = net.pick(([], []), ([3], []), ([], [2]), ([2, 1], [1, 3]), ([2, 3], [2, 3]))

    def operand(shape, constant):
        if len(shape) == 1 or net.pick(True, False):
            return net.tensor(shape, depth**-0.25, constant)
        swapped = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
        stored = net.tensor([shape[axis] for axis in swapped], depth**-0.25, constant)
        return net.add("Transpose", stored, perm=swapped)

    vector = net.pick(None, None, None, None, "left", "right")
    a = operand([depth] if vector == "left" else [*batches[0], rows, depth], False)
    b = operand(
        [depth] if vector == "right" else [*batches[1], depth, columns], net.pick(True, False)
    )
    product = net.add("MatMul", a, b)
    if vector != "right" and net.pick(True, False):
        product = net.add("Add", product, net.tensor([columns]))
    net.activate(product)
    check(net)


@pytest.mark.parametrize(
    "inputs, outputs, kernel, groups",
    [(131, 72, 1, 1), (47, 24, 3, 1), (601, 2, 2, 1), (96, 108, 3, 3), (128, 100, 3, 1)],
)
def test_packed_weights_can_be_restored(inputs, outputs, kernel, groups):
    """The model drops plain weights once they are packed, and a later session needs them back."""
    net = Network(0)
    x = net.tensor((1, inputs, 7, 7), constant=False)
    net.convolve(x, inputs, outputs, [kernel] * 2, group=groups, pads=[1] * 4)
    [expected] = linnet.Session(net.serialize(), backends=["reference"]).run(net.feed)
    model = linnet.Model(net.serialize())
    linnet.Session(model, backends=["cpu"]).run(net.feed)
    [restored] = linnet.Session(model, backends=["reference"]).run(net.feed)
    np.testing.assert_array_equal(restored, expected)


@pytest.mark.parametrize("length", [2000, 2001, 2003])
def test_strided_winograd_along_one_axis(check, length):
    net = Network(length)
    x = net.tensor((1, 128, length), constant=False)
    net.activate(net.convolve(x, 128, 128, [3], strides=[2], pads=[length % 2, 0]))
    check(net)


@pytest.mark.parametrize("seed", range(12))
def test_wide_and_deep(check, seed):
    net = Network(seed)
    inputs, kernel = net.pick((132, [1, 1]), (1056, [1, 1]), (36, [2, 2]), (136, [3, 3]))
    outputs, pad = net.pick(128, 200, 256), kernel[0] // 2
    x = net.add("Relu", net.tensor((net.pick(1, 2), inputs, 13, 11), constant=False))
    window = {"strides": net.pick([1, 1], [1, 2], [3, 1]), "pads": [pad] * 4}
    y, shortcut = (net.convolve(x, inputs, outputs, kernel, **window) for _ in range(2))
    net.activate(net.add("Add", y, shortcut))
