"""Each limit names itself and can be changed, and whatever runs can be stopped."""

import signal
import threading

import numpy as np
import pytest
from onnx import numpy_helper

import linnet
from onnx_cases import parse
from small_models import ENDLESS_LOOP, from_text
from tflite_writer import Model, Subgraph, Tensor, options

FUNCTION = '<domain: "local", opset_import: ["" : 21, "local" : 1]>'


def ones(session):
    return [np.ones(port.shape, port.dtype) for port in session.inputs]


def run(content, **limits):
    session = linnet.Session(content, limits=linnet.Limits(**limits))
    return session.run(ones(session))


def with_functions(count, body, last="q = Identity(p)"):
    """F0 to F`count`, where `body(i)` is the text of Fi."""
    functions = [f"{FUNCTION} F{i} (p) => (q) {{ {body(i)} }}" for i in range(count)]
    functions.append(f"{FUNCTION} F{count} (p) => (q) {{ {last} }}")
    return parse(f"g (float x) => (float y) {{ y = local.F0(x) }} {' '.join(functions)}")


def twice(i):
    return f"a = local.F{i + 1}(p)  q = local.F{i + 1}(a)"


PRODUCT = from_text("(float[100, 100] x) => (float[100, 100] y) { y = MatMul(x, x) }")
CUBE = from_text("(float[100, 100] x) => (float[100, 100] y) { t = MatMul(x, x) y = MatMul(t, x) }")
COUNTED_LOOP = from_text("""(float x) => (float y) <int64 count = {50}> {
    y = Loop(count, "", x) <body = b (int64 i, bool c, float a) => (c, float s) { s = Sin(a) }>
}""")
MODEST = {
    "memory_bytes": (CUBE, 39_999),
    "tensor_bytes": (PRODUCT, 39_999),
    "nodes": (with_functions(6, twice, "q = Sin(p)").SerializeToString(), 50),
    "depth": (with_functions(6, twice).SerializeToString(), 3),
    "loop_iterations": (COUNTED_LOOP, 49),
    "folding_work": (with_functions(9, twice).SerializeToString(), 1000),
    "run_work": (PRODUCT, 999_999),
}


@pytest.mark.parametrize("name", linnet.Limits._fields)
def test_each_limit_names_itself_and_can_be_raised(name):
    content, low = MODEST[name]
    with pytest.raises(linnet.LimitError, match=rf"{name} \({low}\)"):
        run(content, **{name: low})
    run(content, **{name: 1000 * low})


@pytest.mark.parametrize("name", linnet.Limits._fields)
def test_the_command_takes_each_limit(name, cli, tmp_path):
    content, low = MODEST[name]
    (path := tmp_path / "model").write_bytes(content)
    assert (
        f"{name} ({low})"
        in cli("run", path, "--random", "--limit", f"{name}={low}", status=1).stderr
    )
    cli("run", path, "--random", "--limit", f"{name}={low}e3")


def test_the_work_of_all_iterations_counts():
    with pytest.raises(linnet.LimitError, match="run_work"):
        run(ENDLESS_LOOP, run_work=10**6)


def from_thin_air(shape, nodes):
    """A tiny file in which `big` has any shape."""
    sizes = ", ".join(map(str, shape))
    return from_text(f"""(float x) => (float y) <int64[{len(shape)}] shape = {{{sizes}}}> {{
        big = Expand(x, shape)
        {nodes}
        y = ReduceMax<keepdims = 0>(result)
    }}""")


@pytest.mark.parametrize(
    ("shape", "nodes"),
    [
        ([50_000, 50_000], "result = MatMul(big, big)"),
        ([1, 1, 9000, 9000], "result = Conv<pads = [9000, 9000, 9000, 9000]>(big, big)"),
        ([1, 1, 9000, 9000], "result = MaxPool<kernel_shape = [4000, 4000]>(big)"),
    ],
)
def test_a_huge_node_is_refused_before_it_takes_memory(shape, nodes):
    with pytest.raises(linnet.LimitError, match="run_work"):
        run(from_thin_air(shape, nodes), memory_bytes=10**7)


def test_a_large_function_that_is_used_often_is_refused():
    model = with_functions(16, twice, "w = Constant<value = float {1}>()  q = Identity(p)")
    model.functions[-1].node[0].attribute[0].t.CopyFrom(numpy_helper.from_array(np.ones(10**5)))
    with pytest.raises(linnet.LimitError, match="folding_work"):
        run(model.SerializeToString(), folding_work=10**8)


def nested_branches(depth):
    """Both branches of each `if` are the next subgraph, so a small file has 2^depth paths."""
    model = Model()
    graphs = [model.main, *(Subgraph(model) for _ in range(depth))]
    for graph in graphs[:-1]:
        condition, inner = Tensor((1,), "bool"), graph.index + 1
        settings = options("If", thenSubgraphIndex=inner, elseSubgraphIndex=inner)
        graph.add("IF", [condition, condition], Tensor((1,), "bool"), settings)
    graphs[-1].add("LOGICAL_NOT", [Tensor((1,), "bool")], Tensor((1,), "bool"))
    return model.content()


def test_subgraphs_count_each_time_that_they_are_used():
    assert run(nested_branches(5), nodes=1000)[0].tolist() == [False]
    with pytest.raises(linnet.LimitError, match="nodes"):
        run(nested_branches(60), nodes=1000)
    with pytest.raises(linnet.LimitError, match="depth"):
        run(nested_branches(500))


def stages(count):
    """Each `If` waits for the one before, and `path` chooses their branches."""
    nodes = "".join(
        f"""i{i} = Constant<value_int = {i}>()  p{i} = Gather(path, i{i})
        c{i} = Greater(p{i}, x{i})
        x{i + 1} = If(c{i}) <then_branch = a () => (float t) {{ t = Sin(x{i}) }},
                             else_branch = b () => (float e) {{ e = Cos(x{i}) }}>"""
        for i in range(count)
    )
    return from_text(f"(float x0, float[{count}] path) => (float x{count}) {{ {nodes} }}")


def test_the_nodes_of_all_stages_count():
    run(stages(30), nodes=2000)
    with pytest.raises(linnet.LimitError, match="nodes"):
        run(stages(100), nodes=2000)


def test_ever_new_paths_leave_memory_bounded():
    model = linnet.Model(stages(13))
    session, sizes = linnet.Session(model), []
    for path in np.random.default_rng(0).choice(np.float32([-9, 9]), (500, 13)):
        expected = 0.5
        for choice in path:
            expected = np.sin(expected) if choice > 0 else np.cos(expected)
        assert session.run([np.float32(0.5), path])[0] == pytest.approx(expected, abs=1e-5)
        sizes.append(model.memory_bytes)
    assert max(sizes[250:]) < 1.1 * max(sizes[:250])


LONG_NODES = {
    "matmul": "(float[3000, 3000] x) => (y) { y = MatMul(x, x) }",
    "wide matmul": "(int64[1000, 1000] x) => (y) { y = MatMul(x, x) }",
    "convolution": "(float[1, 1, 1500, 1500] x, float[1, 1, 200, 200] w) => (y) { y = Conv(x, w) }",
    "pool": "(double[1, 1, 900, 900] x) => (y) { y = MaxPool<kernel_shape = [99, 99]>(x) }",
    "attention": "(float[1, 1, 40000, 32] x) => (y) { y = Attention(x, x, x) }",
}


@pytest.mark.parametrize("backends", [["cpu", "reference"], ["reference"]], ids=lambda b: b[0])
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("text", LONG_NODES.values(), ids=LONG_NODES)
def test_a_deadline_stops_a_node_half_way(text, threads, backends):
    model = linnet.Model(from_text(text, opset=23))
    session = linnet.Session(model, threads, backends)
    out = np.full(session.outputs[0].shape, 7, session.outputs[0].dtype)
    inputs = ones(session)
    session.set_deadline(0.02)
    with pytest.raises(linnet.CancelledError, match="deadline"):
        session.run(inputs, out=[out])
    assert (out == 7).any()


def interrupt(action):
    """Presses Ctrl-C soon after `action` has started, which must not end by itself."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
    try:
        with pytest.raises(KeyboardInterrupt) as raised:
            action()
    finally:
        signal.signal(signal.SIGINT, handler)
    assert raised.value.__context__ is None


# The product is of constants, and would take hours to fold.
ENDLESS_FOLDING = from_text("""(float x) => (y) <int64[4] shape = {1, 1, 1000, 1000}> {
    big = ConstantOfShape(shape)
    product = Conv<pads = [499, 499, 499, 499]>(big, big)
    y = Add(x, product)
}""")


def test_ctrl_c_ends_loading():
    interrupt(lambda: linnet.Model(ENDLESS_FOLDING, limits=linnet.Limits(folding_work=10**15)))


def test_the_commands_timeout_ends_loading(cli, tmp_path):
    (path := tmp_path / "model").write_bytes(ENDLESS_FOLDING)
    options = ["--random", "--limit", "folding_work=1e15", "--timeout", "0.1"]
    assert "loading took longer" in cli("run", path, *options, status=1).stderr


@pytest.mark.parametrize(
    "content", [ENDLESS_LOOP, from_text(LONG_NODES["matmul"])], ids=["loop", "node"]
)
def test_ctrl_c_ends_a_run(content):
    session = linnet.Session(content, backends=["reference"])
    session.set_deadline(60)
    inputs = ones(session)
    interrupt(lambda: session.run(inputs))
    session.set_deadline(1e-3)
    with pytest.raises(linnet.CancelledError):
        session.run(inputs)


@pytest.mark.parametrize("sizes", [[2, 2], [4, 4], [7, -2]])
@pytest.mark.parametrize("is_constant", [False, True])
def test_split_sizes_are_checked_in_the_run(sizes, is_constant):
    def split(sizes):
        x, given = np.arange(5, dtype=np.float32), np.int64(sizes)
        fixed = f"<int64[2] sizes = {{{sizes[0]}, {sizes[1]}}}>" if is_constant else ""
        fed = "" if is_constant else ", int64[2] sizes"
        text = f"(float[n] x{fed}) => (a, b) {fixed} {{ a, b = Split(x, sizes) }}"
        return linnet.Session(from_text(text)).run([x] if is_constant else [x, given])

    assert [part.tolist() for part in split([2, 3])] == [[0, 1], [2, 3, 4]]
    with pytest.raises(linnet.Error, match="add up"):
        split(sizes)
