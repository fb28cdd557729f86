"""Rewrites of whole blocks of a network, where they must apply and where they must not."""

import numpy as np
import pytest

from rewriting import Case, operators

IMAGE = (2, 4, 12, 12)


def between_transposes(case):
    """Checks the results, and gives the operators of an NCHW model but for its two ends."""
    case.steps()
    first, *middle, last = operators(case.model)
    assert (first, last) == ("transpose", "transpose")
    return " ".join(middle)


@pytest.mark.parametrize("biases", [("", ""), (", b", ""), ("", ", c"), (", b", ", c")], ids=str)
@pytest.mark.parametrize(
    ("first", "middle", "second", "count"),
    [
        ((16, 4, 1, 1), "Identity", (8, 16, 1, 1), 1),
        ((16, 4, 2, 1), "Identity", (8, 16, 1, 1), 2),
        ((16, 4, 1, 1), "Relu", (8, 16, 1, 1), 2),
        ((16, 4, 1, 1), "Identity", (8, 16, 3, 3), 2),
        ((2, 4, 1, 1), "Identity", (8, 2, 1, 1), 2),
    ],
)
def test_convolutions_merge(first, middle, second, count, biases):
    text = f"p = Conv(x, v{biases[0]}); q = {middle}(p); y = Conv(q, w{biases[1]})"
    case = Case(text, x=IMAGE, v=first, w=second, b=first[:1], c=second[:1])
    assert between_transposes(case).count("convolution") == count


@pytest.mark.parametrize("flags", [(0, 0), (0, 1), (1, 0), (1, 1)], ids=str)
@pytest.mark.parametrize(("rows", "expected"), [(200, "matmul"), (3, "matmul matmul")])
def test_products_merge_where_that_repays_the_loading(flags, rows, expected):
    text = f"p = Gemm<transB={flags[0]}>(x, v, b); y = Gemm<transB={flags[1]}>(p, w, c)"
    v, w = (9, 4) if flags[0] else (4, 9), (5, 9) if flags[1] else (9, 5)
    Case(text, x=(rows, 4), v=v, w=w, b=(9,), c=(5,)).becomes(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("p = Mul(x, s); q = Add(p, t); y = MatMul(q, w)", "matmul"),
        ("p = Mul(s, x); y = Gemm<transB=1>(p, w, t)", "matmul"),
        ("p = Add(x, t); y = MatMul(p, w)", "add matmul"),
        ("p = Mul(x, rows); y = MatMul(p, w)", "multiply matmul"),
        ("p = Mul(x, s); y = MatMul(p, w); y2 = MatMul(x, w)", "multiply matmul matmul"),
    ],
)
def test_a_product_absorbs_its_input_scale(text, expected):
    Case(text, x=(30, 6), s=(6,), t=(6,), rows=(30, 1), w=(6, 6)).becomes(expected)


def test_a_head_of_dynamic_shape_merges_when_it_is_planned():
    text = """a = Conv(x, u, b); p = Conv(x2, v, b); e = Resize<axes=[2,3]>(a, , , size)
        c = Concat<axis=1>(e, p); y = Conv(c, w, b)"""
    weights = {"u": (32, 4, 1, 1), "v": (32, 4, 1, 1), "w": (32, 64, 1, 1), "b": (32,)}
    case = Case(text, (0,), x=(2, 4, 8, 8), x2=(2, 4, 16, 16), size=[16, 16], **weights)
    assert operators(case.model).count("convolution") == 3
    assert case.steps().count("convolution") == 2


@pytest.mark.parametrize(("pad", "expected"), [(0, ""), (1, "multiply add ")])
def test_a_batch_norm_before_a_convolution(pad, expected):
    text = f"""a = Conv(x, v); b = Relu(a); c = BatchNormalization(b, s, t, t, variance)
        y = Conv<pads=[{pad},0,0,0]>(c, w)"""
    shapes = {"v": (4, 4, 1, 1), "w": (5, 4, 1, 1), "s": (4,), "t": (4,)}
    case = Case(text, x=IMAGE, variance=np.float32([1, 2, 3, 4]), **shapes)
    assert between_transposes(case) == f"convolution relu {expected}convolution"


@pytest.mark.parametrize(
    ("axis", "scale", "expected"),
    [
        (1, (6, 1, 1), "convolution convolution relu relu concat"),
        (1, (), "convolution convolution relu relu concat"),
        (1, (12,), "convolution convolution concat multiply relu"),
        (2, (3, 1, 1), "convolution convolution concat multiply relu"),
    ],
)
@pytest.mark.parametrize("dynamic", [(), (0,)])
def test_a_scale_and_an_activation_move_onto_joined_parts(axis, scale, expected, dynamic):
    text = f"""a = Conv(x, v); b = Conv(x, w); c = Concat<axis={axis}>(a, b); d = Mul(s, c)
        y = Relu(d)"""
    case = Case(text, dynamic, x=IMAGE, v=(3, 4, 1, 1), w=(3, 4, 1, 1), s=scale)
    assert between_transposes(case) == expected


@pytest.mark.parametrize("dynamic", [(), (0, 2, 3)])
@pytest.mark.parametrize(("width", "stride", "count"), [(32, 1, 3), (8, 1, 1), (32, 2, 1)])
def test_wide_groups_split(width, stride, count, dynamic):
    text = f"a = Conv<group=3, pads=[1,1,1,1], strides=[1,{stride}]>(x, w, b); y = Relu(a)"
    case = Case(text, dynamic, x=(2, 3 * width, 14, 15), w=(3 * 33, width, 3, 3), b=(3 * 33,))
    assert case.steps().count("convolution") == count


@pytest.mark.parametrize("dynamic", [(), (0,)])
@pytest.mark.parametrize(("last", "joined"), [("a, b, d, f", 2), ("b, a, d, f", 4)])
def test_dense_layers_extend_one_concatenation(last, joined, dynamic):
    text = f"""a = Sin(x); b = Cos(a); c = Concat<axis=1>(a, b); d = Tanh(c)
        e = Concat<axis=1>(a, b, d); f = Tanh(e); y = Concat<axis=1>({last})"""
    case = Case(text, dynamic, x=(3, 5))
    case.steps()
    assert [len(n.inputs) for n in case.nodes() if n.op == "concat"] == [2, 2, joined]


@pytest.mark.parametrize(
    ("shortcut", "scale", "large"),
    [("a", (4, 1, 1), 1), ("z", (4, 1, 1), 3), ("a", (12,), 4)],
)
def test_global_response_normalization_leaves_one_multiply(shortcut, scale, large):
    text = f"""a = Conv(x, v); z = Sin(a); g = GlobalAveragePool(a); b = Mul(a, g); c = Mul(s, b)
        d = Add(t, c); e = Add({shortcut}, d); y = Conv(e, w)"""
    case = Case(text, x=(1, 4, 12, 12), v=(4, 4, 3, 1), w=(3, 4, 1, 1), s=scale, t=(4, 1, 1))
    case.steps()
    assert sum(n.op == "binary" and n.outputs[0].shape[1] > 1 for n in case.nodes()) == large


@pytest.mark.parametrize("pixels", [(7,), (5, 6)], ids=str)
@pytest.mark.parametrize(("groups", "stays_last"), [(1, True), (3, True), (12, False)])
def test_group_normalization_keeps_the_channels_last(groups, stays_last, pixels):
    text = """a = Conv(x, v, far); b = Reshape(a, grouped); c = InstanceNormalization(b, s, t)
        d = Reshape(c, whole); e = Relu(d); y = Conv(e, w)"""
    taps, pixels = (1,) * len(pixels), (*pixels[:-1], 2 * pixels[-1])
    weights = {"v": (6, 4, *taps), "w": (4, 6, *taps), "s": (groups,), "t": (groups,)}
    shapes = {"grouped": [0, groups, -1], "whole": [2, 6, *pixels]}
    case = Case(text, x=(2, 4, *pixels), far=np.full(6, 100, "f"), **weights, **shapes)
    assert ("transpose" not in between_transposes(case)) == stays_last


@pytest.mark.parametrize(("offset", "large"), [(0, 4), (1, 6)])
def test_group_normalization_takes_in_the_scale_of_each_channel(offset, large):
    text = """a = Conv(x, w); b = Reshape(a, grouped); c = InstanceNormalization(b, s, t)
        d = Reshape(c, whole); e = Mul(d, scale); y = Add(e, scale)"""
    values = {"s": (2,), "t": np.float32([0, offset]), "scale": (4, 1, 1), "w": (4, 4, 1, 1)}
    case = Case(text, x=(1, 4, 6, 7), grouped=[0, 2, -1], whole=[1, 4, 6, 7], **values)
    case.steps()
    assert sum(n.op == "binary" and 7 in n.outputs[0].shape for n in case.nodes()) == large
