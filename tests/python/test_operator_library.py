"""Stand-alone operators, the graph builder, and the cache behind the plain functions."""

import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import linnet
from arrays import random_array
from linnet import Constant, Graph, Operator, TensorInfo
from oracle import assert_close


def test_an_operator_with_quantized_weights():
    random = np.random.default_rng(1)
    x, weights = random_array(random, (3, 8), "int8"), random_array(random, (4, 8), "int8")
    scales = np.float32([0.01, 0.02, 0.03, 0.04])
    operands = [TensorInfo(x.shape, x.dtype, (0.5, 3)), Constant(weights, (scales, 0), 0)]
    dense = Operator("matmul", operands, transpose_b=True, quantization=(8, -5))
    real = (x - 3.0) * 0.5 @ (weights.T * scales)
    assert_close(dense(x), np.clip(np.rint(real / 8) - 5, -128, 127).astype(np.int8), 1)
    assert dense.outputs[0].quantization == (8, -5)


def test_an_operator_with_several_outputs():
    top = Operator("top_k", [TensorInfo((4,))], output_count=2, k=2)
    values, indices = top.run([np.float32([3, 9, 1, 7])])
    assert (values.tolist(), indices.tolist()) == ([9, 7], [1, 3])
    with pytest.raises(linnet.ArgumentError, match="call `run`"):
        top(np.zeros(4, np.float32))


def test_validate_gives_shapes_or_says_why_not():
    image, filters = TensorInfo((1, 9, 9, 3)), TensorInfo((5, 3, 3, 3))
    (output,) = Operator.validate("convolution", [image, filters], stride=(2, 2))
    assert (output.shape, output.dtype) == ((1, 4, 4, 5), np.float32)
    for op, fields, message in [
        ("convolve", {}, "convolution"),
        ("convolution", {"strides": 2}, "it has stride, dilation"),
        ("convolution", {"padding": "same"}, "same_upper"),
        ("convolution", {"quantization": (0, 0)}, "above 0"),
        ("softmax", {}, "input"),
    ]:
        with pytest.raises(linnet.ArgumentError, match=message):
            Operator.validate(op, [image, filters], **fields)


def test_no_field_is_hidden_by_another_keyword():
    taken = {"name", "dtype", "quantization", "subgraphs", "output_count", "threads", "backends"}
    assert not taken & {name for names in linnet.operator_fields().values() for name in names}


def test_a_graph_has_named_ports_dynamic_sizes_and_bound_fields():
    graph = Graph()
    x = graph.input("image", (1, None, None, 1))
    size = graph.input("size", (2,), np.int64)
    grown = graph.add("resize", x, axes=(1, 2), sizes=size, method="nearest")
    assert grown.shape == (1, None, None, 1)
    graph.output("doubled", graph.add("binary", grown, np.float32(2), function="multiply"))
    session = linnet.Session(graph.finish())
    assert [port.name for port in session.inputs + session.outputs] == ["image", "size", "doubled"]
    for width in (2, 4):
        image = np.float32([1, 2]).reshape(1, 1, 2, 1)
        (y,) = session.run({"size": np.int64([1, width]), "image": image})
        assert y.ravel().tolist() == np.repeat([2, 4], width // 2).tolist()


def test_a_graph_with_branches():
    graph = Graph()
    branches = [Graph(graph), Graph(graph)]
    for branch, function in zip(branches, ["negate", "square"], strict=True):
        branch.output("y", branch.add("unary", branch.input("x", (2,)), function=function))
    inputs = graph.input("flag", (), bool), graph.input("x", (2,))
    graph.output("y", graph.add("if", *inputs, subgraphs=branches))
    session = linnet.Session(graph.finish())
    assert session.run([np.array(True), np.float32([2, 3])])[0].tolist() == [-2, -3]
    assert session.run([np.array(False), np.float32([2, 3])])[0].tolist() == [4, 9]


def test_a_graph_cannot_be_misused():
    graph = Graph()
    x, branch = graph.input("x", (2,)), Graph(graph)
    with pytest.raises(linnet.ArgumentError, match="another graph"):
        Graph().add("unary", x)
    graph.output("y", x)
    graph.finish()
    gc.collect()
    for misuse in (graph.finish, lambda: Graph().add("unary", x), lambda: branch.input("z", ())):
        with pytest.raises(linnet.ArgumentError, match="finished"):
            misuse()


@pytest.mark.parametrize("size", [[1, 1], np.array([1, 1])])
def test_the_cache_sees_a_setting_that_changes_in_place(size):
    x = np.zeros((4, 4), np.uint8)
    for width in [*range(1, 40), 1, 39]:
        size[1] = width
        assert linnet.resize(x, size).shape == (1, width)
        assert linnet.resize(x.astype(np.int8), size).dtype == np.int8


def test_calls_from_many_threads_keep_apart():
    images = [np.full((200, 200, 3), level, np.uint8) for level in range(100)]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda x: linnet.resize(x, (333, 333), threads=1), images))
    assert all(np.all(y == level) for level, y in enumerate(results))


def test_views_are_not_copied_and_out_may_overlap_the_input():
    frame, batch = np.ones((600, 800, 3), np.uint8), np.zeros((2, 300, 320, 3), np.uint8)
    out = batch[1, :, 10:-10]
    tracemalloc.start()
    assert linnet.resize(frame[50:-50, 100:], (300, 300), out=out) is out
    assert tracemalloc.get_traced_memory()[1] < out.nbytes // 4
    tracemalloc.stop()
    assert batch.sum() == out.size
    x = np.arange(6)
    assert linnet.pad(x[:4], [(2, 0)], "reflect", out=x).tolist() == [2, 1, 0, 1, 2, 3]


@pytest.mark.parametrize("shape", [(3, 16, 9), (2, 8, 25), (1, 40, 16), (2, 12, 9), (2, 24, 7)])
def test_the_reference_transposes_bytes_in_squares_and_beside_them(shape):
    x = random_array(np.random.default_rng(2), shape, "uint8")
    operands = [TensorInfo(x.shape, x.dtype)]
    transpose = Operator("transpose", operands, axes=(0, 2, 1), backends=["reference"])
    np.testing.assert_array_equal(transpose(x), x.transpose(0, 2, 1))
