"""Builds small ONNX graphs, and checks the cpu back end's steps on them against the reference."""

import itertools

import numpy as np
import onnx
from onnx import helper, numpy_helper

import linnet
from arrays import misaligned_copy

SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e30, -1e30, 100, -100]


class Graph:
    """Builds an ONNX model together with its inputs: `g.Add(g.input(2, 3), g.constant(3))`."""

    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)
        self.nodes, self.inputs, self.constants = [], {}, []
        self.names = (f"v{index}" for index in itertools.count())

    def numbers(self, shape, dtype=np.float32, special=False):
        if dtype == np.bool_:
            return np.asarray(self.random.random(shape) < 0.5)
        if np.issubdtype(dtype, np.integer):
            return np.asarray(self.random.integers(-200, 200, shape)).astype(dtype)
        values = np.asarray(self.random.standard_normal(shape))
        if special:
            chosen = self.random.choice(SPECIAL, shape)
            values = np.where(self.random.random(shape) < 0.02, chosen, values)
        with np.errstate(over="ignore"):
            return values.astype(dtype)

    def feed(self, array):
        name = next(self.names)
        self.inputs[name] = array
        return name

    def input(self, *shape, **options):
        return self.feed(self.numbers(shape, **options))

    def constant(self, *shape):
        return self.operand(self.numbers(shape) / 2)

    def operand(self, value):
        if isinstance(value, str):
            return value
        array = np.float32(value) if isinstance(value, float) else np.asarray(value)
        self.constants.append(numpy_helper.from_array(array, next(self.names)))
        return self.constants[-1].name

    def __getattr__(self, op):
        def add(*operands, outputs=1, **attributes):
            names = [next(self.names) for _ in range(outputs)]
            operands = [self.operand(value) for value in operands]
            self.nodes.append(helper.make_node(op, operands, names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def model(self, outputs):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.inputs.items()
        ]
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", inputs, results, self.constants)
        imports = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=imports).SerializeToString()

    def check(self, *outputs, tolerance=1e-5):
        """Returns the kernels that ran."""
        model, inputs = self.model(outputs), list(self.inputs.values())
        expected = linnet.Session(model, 1, ["reference"], optimize=False).run(inputs)
        session = linnet.Session(model, 1, ["cpu"])
        actual = session.run(inputs)
        for got, wanted in zip(actual, expected, strict=True):
            if got.dtype.kind == "f":
                np.testing.assert_allclose(got, wanted, tolerance, tolerance, strict=True)
            else:
                np.testing.assert_array_equal(got, wanted, strict=True)
        for threads in (2, 5):
            shared = linnet.Session(model, threads, ["cpu"]).run(inputs)
            assert [y.tobytes() for y in shared] == [y.tobytes() for y in actual]
        moved = session.run([misaligned_copy(x) for x in inputs])
        assert [y.tobytes() for y in moved] == [y.tobytes() for y in actual]
        return [step.kernel for step in session.profile(inputs)]


def random_shape(g, large):
    """Narrow, odd and unit axes; large ones have enough work to be shared among threads."""
    shape = list(g.random.choice([1, 2, 3, 5, 8, 17], g.random.integers(1, 5)))
    axis = g.random.integers(len(shape))
    shape[axis] += (150_000 if large else 500) // np.prod(shape) * shape[axis]
    return [int(size) for size in shape]


def broadcast_shape(g, shape):
    kept = shape[g.random.integers(len(shape) + 1) :] if g.random.random() < 0.5 else shape
    return [size if g.random.random() < 0.7 else 1 for size in kept]
