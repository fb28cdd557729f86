"""Each rewrite, where it must apply and where it must not. Every case also checks the results."""

import numpy as np
import pytest

import linnet
from rewriting import Case, operators
from tflite_writer import Model, Tensor, constant, options

ROWS = (3, 8)
IMAGE = (1, 4, 6, 8)
FILTER = (4, 4, 3, 3)
CHANNELS = (4, 1, 1)
CONV = "Conv<pads=[1,1,1,1]>"


def wrapped(middle):
    """An NCHW model keeps one transpose at each end."""
    return f"transpose {middle} transpose"


# Constants, dead code and duplicates


def test_constants_fold():
    Case("a = Exp(w); b = Transpose(a); y = Add(x, b)", x=(50, 40), w=(40, 50)).becomes("add")


def test_folding_keeps_within_its_limit():
    case = Case("a = Exp(w); y = Add(x, a)", x=(50, 40), w=(50, 40))
    model = linnet.Model(case.model, limits=linnet.Limits(folding_work=1500))
    assert [n.op for n in model.nodes()] == ["unary", "binary"]


def test_a_small_constant_does_not_become_a_huge_one():
    case = Case("a = Tile(w, r); y = Gather(a, x)", x=[1], w=(4, 4), r=[400, 400])
    assert operators(case.model) == ["tile", "gather"]


def test_a_rewrite_keeps_the_type_that_a_node_converted_to():
    graph = linnet.Graph()
    x = graph.input("x", (2,), np.float64)
    unit = graph.add("normalize", x, function="l2", axes=(0,), dtype=np.float32)
    graph.output("y", graph.add("binary", unit, np.float32(10), function="multiply"))
    (y,) = linnet.Session(graph.finish()).run([np.float64([3, 4])])
    assert y.dtype == np.float32 and y == pytest.approx([6, 8])


def test_dead_nodes_go_and_duplicates_merge():
    Case("a = Sin(x); b = Sin(x); c = Cos(a); y = Add(a, b)", x=ROWS).becomes("sin add")


def test_nodes_that_differ_in_a_field_or_a_constant_stay_apart():
    text = "a = Elu<alpha=1.0>(x); b = Elu<alpha=2.0>(x); y = Add(a, b)"
    Case(text, x=ROWS).becomes("elu elu add")
    text = "a = Add(x, c); b = Add(x, d); y = Mul(a, b)"
    Case(text, x=ROWS, c=1, d=2).becomes("add add multiply")


# Identities and views


@pytest.mark.parametrize(
    ("text", "constant", "expected"),
    [
        ("y = Mul(a, c)", 1, ""),
        ("y = Sub(a, c)", 0, ""),
        ("y = Sub(c, a)", 0, " subtract"),
        ("y = Mul(a, c)", np.ones((1, 1, 1), "f"), " multiply"),
        ("y = Reshape(a, c)", [3, 8], ""),
        ("b = Flatten<axis=0>(a); y = Reshape(b, c)", [4, 6], " reshape"),
        ("y = Pad(a, c)", [0, 0, 0, 0], ""),
        ("y = Pad(a, c)", [0, 1, 0, -1], " pad"),
        ("y = Pad(a, c)", [0, -1, 0, -2], " slice"),
        ("y = Expand(a, c)", [1, 8], ""),
        ("y = Tile(a, c)", [1, 2], " tile"),
        ("y = Concat<axis=0>(a, c)", (0, 8), ""),
        ('y = Resize<mode="linear">(a, , c)', np.array([1, 1], "f"), ""),
        ('y = Resize<mode="linear">(a, , c)', np.array([1, 1.1], "f"), " resize"),
        ("y = Gather<axis=1>(a, c)", [1, 3, 5], " slice"),
        ("y = Gather<axis=1>(a, c)", [1, 3, 4], " gather"),
        ("y = Where(c, a, x)", np.array(True), ""),
        ("b = Cast<to=11>(a); y = Cast<to=1>(b)", 0, ""),
        ("b = Cast<to=6>(a); y = Cast<to=1>(b)", 0, " cast cast"),
        ("y = Pow(a, c)", 2, " square"),
        ("y = Pow(a, c)", 4, " power"),
        ("b = Mul(a, c); y = Mul(b, c)", 3, " multiply"),
        ("b = Relu(a); y = Min(b, c)", 0.5, " clamp"),
        ("b = Relu(a); y = Min(b, c)", -0.5, " clamp"),
        ("y = Max(a, c)", np.nan, " maximum"),
    ],
)
def test_identities(text, constant, expected):
    Case(f"a = Sin(x); {text}", x=ROWS, c=constant).becomes(f"sin{expected}")


def test_scales_whose_product_overflows_stay_apart():
    x = np.full(3, 1e-30, "f")
    Case("a = Mul(x, c); y = Mul(a, c)", x=x, c=1e25).becomes("multiply multiply")


def test_slices_merge_unless_they_reverse():
    text = "a = Slice(x, s, e, axis, two); y = Slice(a, s, e, axis, step)"
    values = {"x": (3, 20), "s": [1], "e": [-2], "axis": [1], "two": [2]}
    Case(text, **values, step=[3]).becomes("slice")
    values = {"x": ROWS, "s": [-1], "e": [-99], "axis": [1], "step": [-1]}
    Case("y = Slice(x, s, e, axis, step)", **values).becomes("slice")


@pytest.mark.parametrize(("start", "expected"), [(4, "slice"), (2, "slice concat")])
def test_a_slice_of_a_concat(start, expected):
    text = "a = Concat<axis=0>(x, x2); y = Slice(a, s, e)"
    Case(text, x=ROWS, x2=ROWS, s=[start], e=[6]).becomes(expected)


@pytest.mark.parametrize(("other", "expected"), [(ROWS, "add"), ((1, 8), "broadcast add")])
def test_a_broadcast_before_arithmetic(other, expected):
    Case("a = Expand(x, s); y = Add(a, x2)", x=(1, 8), x2=other, s=[3, 8]).becomes(expected)


@pytest.mark.parametrize(
    ("indices", "expected"),
    [
        ([[0, 1], [0, 2], [1, 1], [1, 2]], "slice reshape slice concat"),
        ([[0, 1], [1, 1], [0, 2], [1, 2]], "scatter"),
    ],
)
def test_assigning_to_a_slice(indices, expected):
    Case("y = ScatterND(x, i, x2)", x=(2, 5), x2=(4,), i=indices).becomes(expected)


@pytest.mark.parametrize(("axis", "expected"), [(0, "concat"), (1, "concat concat")])
def test_concatenations_along_one_axis_merge(axis, expected):
    text = f"a = Concat<axis=0>(x, x2); y = Concat<axis={axis}>(a, x3)"
    Case(text, x=ROWS, x2=ROWS, x3=(6, 8)).becomes(expected)


@pytest.mark.parametrize(("picked", "is_fixed"), [([0, 1], True), ([1, 0], False)])
def test_a_reshape_that_keeps_sizes_needs_no_shape_arithmetic(picked, is_fixed):
    text = """a = MatMul(x, w); s = Shape(x); t = Gather(s, picked); u = Concat<axis=0>(t, heads)
        y = Reshape(a, u)"""
    case = Case(text, (0, 1), x=(2, 3, 4), w=(4, 6), picked=picked, heads=[2, 3])
    assert case.steps()[0] == "matmul"
    assert ("shape" not in operators(case.model)) == is_fixed


@pytest.mark.parametrize(("positions", "is_lookup"), [([0, 1, 2], True), ([0, 2, 1], False)])
def test_a_product_with_one_hot_rows_is_a_lookup(positions, is_lookup):
    text = "a = Equal(x, p); b = Cast<to=1>(a); c = MatMul(b, w); d = Add(c, e); y = Tanh(d)"
    case = Case(text, x=[[2], [0], [3], [-1], [-7], [2**40]], p=positions, w=(3, 4), e=(4,))
    case.becomes("clamp add reshape gather" if is_lookup else "equal cast matmul tanh")


# Transposes


@pytest.mark.parametrize("dynamic", [(), (0, 2, 3)])
@pytest.mark.parametrize(
    ("text", "constant", "expected"),
    [
        ("r = Relu(a); b = Add(r, a)", 0, "relu add"),
        ("b = PRelu(a, c)", CHANNELS, "prelu"),
        ("m = Less(a, c); b = Where(m, a, c)", CHANNELS, "less select"),
        ("b = Softmax<axis=1>(a)", 0, "softmax"),
        ('b = Pad<mode="reflect">(a, c)', [0, 0, 1, 2, 0, 0, 2, 0], "pad"),
        ("b = Resize(a, , c)", np.array([1, 1, 2, 3], "f"), "resize"),
        ("m = ReduceMax(a, c); b = Sub(a, m)", [1], "reduce subtract"),
        ("p, q = Split<axis=1>(a, c); b = Concat<axis=1>(q, p)", [1, 3], "slice slice concat"),
    ],
)
def test_transposes_cancel_across(text, constant, expected, dynamic):
    text = f"a = {CONV}(x, w); {text}; y = {CONV}(b, w)"
    case = Case(text, dynamic, x=IMAGE, w=FILTER, c=constant)
    case.becomes(wrapped(f"convolution {expected} convolution"))


@pytest.mark.parametrize("spatial", [1, 3])
def test_transposes_cancel_at_other_ranks(spatial):
    text = "a = Conv(x, w); b = Tanh(a); c = Add(a, b); y = Conv(c, w)"
    case = Case(text, x=(2, 3, *[5] * spatial), w=(3, 3, *[2] * spatial))
    case.becomes(wrapped("convolution tanh add convolution"))


def test_transposes_cancel_across_a_resize_to_a_computed_size():
    text = f"""a = {CONV}(x, w); b = Conv<strides=[2,2]>(a, w); s = Shape(a)
        c = Resize(b, , , s); d = Add(a, c); y = {CONV}(d, w)"""
    case = Case(text, (2, 3), x=IMAGE, w=FILTER)
    assert operators(case.model).count("transpose") == 2
    assert case.steps().count("transpose") <= 2


def test_a_channel_shuffle_is_one_transpose():
    text = f"""a = {CONV}(x, w); b = Reshape(a, groups); c = Transpose<perm=[0,2,1,3,4]>(b)
        d = Reshape(c, whole); y = {CONV}(d, w)"""
    case = Case(text, x=IMAGE, w=FILTER, groups=[1, 2, 2, 6, 8], whole=list(IMAGE))
    case.becomes(wrapped("convolution reshape transpose reshape convolution"))


def test_a_detection_head_needs_no_transpose():
    text = f"""a = {CONV}(x, w); b = Conv(a, w); c = Reshape(a, flat); d = Reshape(b, flat)
        e = Concat<axis=2>(c, d); y = Transpose<perm=[0,2,1]>(e)"""
    case = Case(text, x=IMAGE, w=FILTER, flat=[1, 4, -1])
    case.becomes("transpose convolution convolution reshape reshape concat")


def test_a_reshape_that_cuts_across_axes_keeps_its_transposes():
    text = "a = Transpose(x); b = Reshape(a, s); y = Transpose(b)"
    Case(text, x=(2, 3), s=[2, 3]).becomes("transpose reshape transpose")


def test_one_transpose_does_not_become_two():
    text = "a = Transpose(x); b = Add(a, x2); y = Add(b, x3)"
    Case(text, x=(8, 3), x2=ROWS, x3=ROWS).becomes("transpose add add")


def test_a_transpose_that_moves_nothing_is_a_reshape():
    Case("y = Transpose<perm=[1,0,2]>(x)", x=(1, 3, 4)).becomes("reshape")


@pytest.mark.parametrize(("order", "expected"), [("0,2,1", ""), ("1,0,2", "transpose ")])
def test_a_product_absorbs_a_transpose_of_its_matrices(order, expected):
    text = f"a = Transpose<perm=[{order}]>(x); y = MatMul(x2, a)"
    Case(text, x=(3, 3, 3), x2=(3, 3, 3)).becomes(f"{expected}matmul")


# Weights and windows


@pytest.mark.parametrize(
    ("op", "expected"), [("Conv", "convolution"), ("ConvTranspose", "transposed_convolution")]
)
def test_batch_norm_folds(op, expected):
    text = f"a = {op}(x, w, c); y = BatchNormalization(a, s, b, m, v)"
    vectors = dict.fromkeys("csbm", (4,))
    case = Case(text, x=IMAGE, w=FILTER, v=np.arange(1, 5, dtype="f"), **vectors)
    case.becomes(wrapped(expected))


@pytest.mark.parametrize(
    ("text", "constant", "expected"),
    [
        ("b = Add(c, a); d = Div(b, c); y = Sub(d, c)", (5,), ""),
        ("y = Sub(c, a)", (5,), " subtract"),
        ("y = Div(c, a)", (5,), " divide"),
        ("y = Mul(a, c)", (3, 1), " multiply"),
        ("y = Mul(a, c)", np.inf, " multiply"),
        ("y = Mul(a, c); y2 = Sin(a)", (5,), " multiply sin"),
    ],
)
def test_a_product_absorbs_channel_constants(text, constant, expected):
    Case(f"a = MatMul(x, w); {text}", x=ROWS, w=(8, 5), c=constant).becomes(f"matmul{expected}")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"a = Pad(x, p); y = {CONV}(a, w)", "convolution"),
        ('a = Pad(x, p); y = Conv<auto_pad="SAME_LOWER", strides=[2,2]>(a, w)', "convolution"),
        ("a = Pad(x, p, one); y = Conv(a, w)", "pad convolution"),
        ('a = Pad<mode="edge">(x, p); y = Conv(a, w)', "pad convolution"),
        ("a = Pad(x, p); y = AveragePool<kernel_shape=[3,3]>(a)", "pool"),
        ("a = Pad(x, p); y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(a)", "pad pool"),
        ("a = Pad(x, p); y = MaxPool<kernel_shape=[3,3]>(a)", "pad pool"),
        ("r = Relu(x); a = Pad(r, p); y = MaxPool<kernel_shape=[3,3]>(a)", "relu pool"),
        ("r = Relu(x); a = Pad(r, p); y = MaxPool<kernel_shape=[2,2]>(a)", "relu pad pool"),
    ],
)
def test_padding(text, expected):
    text = f"i = {CONV}(x2, w); {text.replace('(x', '(i')}"
    case = Case(text, x2=IMAGE, w=FILTER, p=[0, 0, 1, 2, 0, 0, 1, 0], one=1)
    case.becomes(wrapped(f"convolution {expected}"))


def test_the_first_pad_folds_across_the_first_transpose():
    case = Case("a = Pad(x, p); y = Conv(a, w)", x=IMAGE, w=FILTER, p=[0, 0, 0, 0, 0, 0, 1, 1])
    case.becomes(wrapped("convolution"))


@pytest.mark.parametrize(("end", "expected"), [(-1, ""), (-2, " slice")])
def test_a_crop_folds_as_far_as_the_padding_goes(end, expected):
    text = f"a = {CONV}(x, w); b = Slice(a, s, e, axis); y = {CONV}(b, w)"
    case = Case(text, x=IMAGE, w=FILTER, s=[1], e=[end], axis=[3])
    case.becomes(wrapped(f"convolution{expected} convolution"))


@pytest.mark.parametrize(
    ("size", "expected"), [(1, "convolution resize"), (3, "resize convolution")]
)
def test_a_pointwise_convolution_moves_before_an_enlargement(size, expected):
    text = 'a = Conv(x, w); b = Resize<mode="linear">(a, , , s); c = Conv(b, v, d); y = Conv(c, u)'
    weights = {"w": FILTER, "v": (3, 4, size, size), "d": (3,), "u": (2, 3, 3, 3)}
    Case(text, x=IMAGE, s=[1, 4, 9, 12], **weights).becomes(
        wrapped(f"convolution {expected} convolution")
    )


@pytest.mark.parametrize("parts", ["b, p", "p, b"])
@pytest.mark.parametrize(
    ("pixels", "size", "expected"),
    [
        (3, 1, "convolution resize convolution add"),
        (1, 1, "convolution convolution add"),
        (3, 3, "resize concat convolution"),
    ],
)
def test_an_enlarged_part_is_convolved_while_it_is_small(parts, pixels, size, expected):
    text = f"""a = Conv(x, u); p = Conv(x2, w); b = Resize<axes=[2,3]>(a, , , s)
        c = Concat<axis=1>({parts}); y = Conv(c, v, d)"""
    weights = {"u": (32, 2, 1, 1), "w": FILTER, "v": (5, 36, size, size), "d": (5,)}
    case = Case(text, x=(1, 2, pixels, pixels), x2=(1, 4, 10, 11), s=[8, 9], **weights)
    assert " ".join(operators(case.model)).endswith(f"{expected} transpose")
    case.steps()


@pytest.mark.parametrize(
    ("images", "outputs", "moves"), [(1, 3, True), (2, 3, False), (1, 20, False)]
)
def test_a_gate_moves_onto_fewer_weights(images, outputs, moves):
    text = f"""a = {CONV}(x, w); m = GlobalAveragePool(a); g = Sigmoid(m); b = Mul(g, a)
        y = Conv(b, v, d)"""
    case = Case(text, x=(images, 4, 6, 8), w=FILTER, v=(outputs, 4, 1, 1), d=(outputs,))
    case.steps()
    profile = linnet.Session(case.model).profile([np.ones((images, 4, 6, 8), "f")])
    assert any("pack weights" in step.kernel for step in profile) == moves


@pytest.mark.parametrize(("stride", "is_dilation"), [(1, True), (2, False)])
def test_a_convolution_of_blocks_is_a_dilated_one(stride, is_dilation):
    text = f"""a = Reshape(x, cut); b = Transpose<perm=[2,4,0,1,3,5]>(a); c = Reshape(b, images)
        d = Transpose<perm=[0,3,1,2]>(c); e = Conv<strides=[1,{stride}]>(d, w)
        f = Transpose<perm=[0,2,3,1]>(e); g = Relu(f); h = Reshape(g, blocks)
        i = Transpose<perm=[2,3,0,4,1,5]>(h); y = Reshape(i, whole)"""
    shapes = {"cut": [2, 4, 2, 5, 3, 4], "images": [12, 4, 5, 4], "blocks": [2, 3, 2, 2, -1, 4]}
    case = Case(text, x=(2, 8, 15, 4), w=FILTER, whole=[2, 4, -1, 4], **shapes)
    assert ("transpose" not in case.steps()) == is_dilation


def test_the_dilated_convolution_that_tensorflow_writes():
    model, weights = Model(), np.random.default_rng(0).normal(size=(5, 3, 3, 4))
    valid = options("Conv2D", padding=1, strideH=1, strideW=1, fusedActivationFunction=1)
    x = model.add("SPACE_TO_BATCH_ND", [Tensor((2, 7, 8, 4)), [2, 3], [[2, 3], [3, 4]]], Tensor(()))
    x = model.add("CONV_2D", [x, constant(weights, "f"), constant([1] * 5, "f")], Tensor(()), valid)
    model.add("BATCH_TO_SPACE_ND", [x, [2, 3], [[0, 1], [0, 1]]], Tensor(()))
    model.check()
    assert operators(model.content()) == ["convolution", "relu"]


@pytest.mark.parametrize(("height", "is_mean"), [(6, True), (5, False)])
def test_an_average_of_the_whole_image_is_a_mean(height, is_mean):
    case = Case(f"y = AveragePool<kernel_shape=[{height},8], strides=[9,9]>(x)", x=IMAGE)
    assert ("pool" not in case.steps()) == is_mean


# Compound operators

GELU = "a = Div(x, root); b = Erf(a); c = Add(b, one); d = Mul(x, c); y = Mul(d, half)"
GELU_TANH = """a = Mul(x, half); b = Pow(x, three); c = Mul(b, cubic); d = Add(x, c)
    e = Mul(d, slope); f = Tanh(e); g = Add(f, one); y = Mul(a, g)"""
HARD_GATE = "a = Add(x, three); b = Clip(a, zero, six)"
NUMBERS = {"zero": 0, "half": 0.5, "one": 1, "three": 3, "six": 6, "root": 2**0.5}
NUMBERS |= {"cubic": 0.044715, "slope": (2 / np.pi) ** 0.5}


@pytest.mark.parametrize(
    ("text", "expected", "spoiler"),
    [
        ("a = Sigmoid(x); y = Mul(x, a)", "silu", ("Mul(x", "Mul(x2")),
        ("a = Softplus(x); b = Tanh(a); y = Mul(b, x)", "mish", ("Tanh", "Atan")),
        (f"{HARD_GATE}; c = Mul(x, b); y = Div(c, six)", "hard_swish", ("three", "one")),
        (f"{HARD_GATE}; y = Div(b, six)", "hard_sigmoid", ("Div(b, six", "Div(b, three")),
        (GELU, "gelu", ("root", "three")),
        (GELU_TANH, "gelu_tanh", ("cubic", "half")),
        ("a = Mul(x, half); y = Max(a, x)", "leaky_relu", ("half", "three")),
        ("a = Exp(x); b = ReduceSum(a, axis); y = Div(a, b)", "softmax", ("Sum", "Mean")),
    ],
)
def test_activations(text, expected, spoiler):
    values = {"x": ROWS, "x2": ROWS, "axis": [1], **NUMBERS}
    Case(text, **values).becomes(expected)
    assert expected not in operators(Case(text.replace(*spoiler), **values).model)


RMS = "s = Pow(d, two); v = ReduceMean(s, last); e = Add(v, tiny); r = Sqrt(e); n = Div(d, r)"
CENTRE = "m = ReduceMean(x, {}); d = Sub(x, m)"
DISTRIBUTED = f"{CENTRE.format('last')}; {RMS}; i = Reciprocal(r); f = Mul(i, g); p = Mul(x, f)"
UNDISTRIBUTED = (
    "reduce subtract square reduce add sqrt reciprocal multiply multiply multiply subtract add"
)


@pytest.mark.parametrize("dynamic", [(), (0,)])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{CENTRE.format('last')}; {RMS}; o = Mul(n, g); y = Add(o, g)", "normalize"),
        (f"{CENTRE.format('first')}; {RMS}; y = Mul(n, g)", "reduce subtract normalize"),
        (f"d = Sin(x); {RMS}; o = Add(n, g); y = Mul(o, g)", "sin normalize multiply"),
        (f"{DISTRIBUTED}; c = Mul(m, f); t = Sub(g, c); y = Add(p, t)", "normalize"),
        (f"{DISTRIBUTED}; c = Mul(m, r); t = Sub(g, c); y = Add(p, t)", UNDISTRIBUTED),
        ("r = ReduceL2(x, last); f = Max(r, tiny); y = Div(x, f)", "normalize"),
        ("r = ReduceL2(x, last); f = Add(r, tiny); y = Div(x, f)", "square reduce sqrt add divide"),
    ],
)
def test_normalization(text, expected, dynamic):
    Case(text, dynamic, x=ROWS, g=(8,), two=2, tiny=0.1, first=[0], last=[-1]).becomes(expected)


SCORES = "k = Transpose<perm=[0,1,3,2]>(x2); s = MatMul(x, k)"
HEADS = dict.fromkeys(["x", "x2", "x3"], (2, 3, 5, 4))


@pytest.mark.parametrize("dynamic", [(), (0, 2)])
@pytest.mark.parametrize(
    ("text", "is_attention"),
    [
        ("a = Div(s, three); b = Add(a, mask); p = Softmax(b)", True),
        ("a = Where(seen, s, lowest); b = Add(a, mask); p = Softmax(b)", True),
        ("a = Reshape(s, flat); b = Softmax(a); p = Reshape(b, heads)", True),
        ("a = Where(seen, s, three); p = Softmax(a)", True),
        ("a = Add(s, mask); b = Where(seen, a, lowest); p = Softmax(b)", False),
        ("a = Add(s, mask); b = Div(a, three); p = Softmax(b)", False),
        ("a = Softmax(s); b = IsNaN(a); p = Where(b, zero, a)", True),
        ("a = Softmax(s); b = IsNaN(a); p = Where(b, three, a)", False),
        ("a = Softmax(s); b = IsNaN(s); p = Where(b, zero, a)", False),
        (
            "a = Reshape(s, windows); b = Add(a, shifts); c = Reshape(b, heads); p = Softmax(c)",
            True,
        ),
        ("p = Softmax<axis=2>(s)", False),
        ("p = Softmax(s); y2 = Sin(p)", False),
    ],
)
def test_attention(text, is_attention, dynamic):
    values = {"three": 3, "mask": (2, 1, 1, 5), "lowest": np.finfo("f").min}
    values |= {"seen": np.tri(5, dtype=bool), "flat": [6, 5, 5], "heads": [2, 3, 5, 5]}
    values |= {"zero": 0, "windows": [1, 2, 3, 5, 5], "shifts": (1, 2, 1, 5, 5)}
    case = Case(f"{SCORES}; {text}; y = MatMul(p, x3)", dynamic, **HEADS, **values)
    assert ("attention" in case.steps()) == is_attention


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("stray", [np.nan, np.inf, 1e37])
@pytest.mark.parametrize("fill", [-np.inf, np.finfo("f").min, -1e4])
@pytest.mark.parametrize("choice", ["Where(seen, s, fill)", "Where(unseen, fill, s)"])
def test_a_hidden_key_has_no_effect_whatever_it_holds(choice, fill, stray, backend):
    text = f"{SCORES}; a = {choice}; b = Add(a, mask); p = Softmax(b); y = MatMul(p, x3)"
    seen = np.tri(5, dtype=bool) & (np.arange(5) != 3)
    case = Case(text, **HEADS, mask=(2, 1, 1, 5), seen=seen, unseen=~seen, fill=fill)
    assert "attention" in case.steps()
    session = linnet.Session(case.model, 1, [backend])
    (expected,) = session.run(case.inputs)
    case.inputs[1][:, :, 3] = stray
    np.testing.assert_array_equal(session.run(case.inputs)[0], expected)


@pytest.mark.parametrize("text", ["a = Add(s, mask)", "a = Where(seen, s, fill)"])
def test_a_wholly_masked_query_gives_zeros(text):
    seen = np.tri(5, k=-2, dtype=bool)  # as for a sequence that is padded on the left
    mask = np.where(seen, 0, -np.inf).astype("f")
    guard = "b = Softmax(a); c = IsNaN(b); p = Where(c, zero, b)"
    text = f"{SCORES}; {text}; {guard}; y = MatMul(p, x3)"
    case = Case(text, **HEADS, mask=mask, seen=seen, fill=-np.inf, zero=0)
    assert "attention" in case.steps()
    model = linnet.Model(case.model)
    for session in (
        linnet.Session(model),
        linnet.Session(model, 1, ["reference"]),
        linnet.Session(model.to_bytes("armnn")),
    ):
        (y,) = session.run(case.inputs)
        assert np.isfinite(y).all() and not y[:, :, :2].any() and y[:, :, 2:].all()


@pytest.mark.parametrize("shape", [(), (5,), (5, 1), (3, 1, 5), (2, 1, 5, 5)], ids=str)
def test_hidden_scores_broadcast_and_survive_saving(shape):
    text = f"{SCORES}; a = Where(seen, s, fill); p = Softmax(a); y = MatMul(p, x3)"
    case = Case(text, **HEADS, seen=np.random.default_rng(1).random(shape) < 0.6, fill=-2)
    assert "attention" in case.steps()
    (expected,) = linnet.Session(case.model).run(case.inputs)
    for kind in ("linnet", "armnn"):
        saved = linnet.Session(linnet.Model(case.model).to_bytes(kind))
        np.testing.assert_allclose(saved.run(case.inputs)[0], expected, atol=1e-5)
