"""Small ONNX models from text, and what the passes make of them."""

import re

import numpy as np
import onnx
from onnx import helper, numpy_helper

import linnet


def model_from(lines, inputs, constants, outputs=("y",), dynamic=(), opset=20):
    """A model of ONNX's text form, one node to a line. `dynamic` lists the inputs' free axes."""
    ports = [
        helper.make_tensor_value_info(
            name,
            helper.np_dtype_to_tensor_dtype(array.dtype),
            [f"{name}{axis}" if axis in dynamic else size for axis, size in enumerate(array.shape)],
        )
        for name, array in inputs.items()
    ]
    graph = helper.make_graph(
        [onnx.parser.parse_node(line) for line in lines if line.strip()],
        "test",
        ports,
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)
    model = onnx.shape_inference.infer_shapes(model, strict_mode=True)
    del model.graph.value_info[:]
    return model.SerializeToString()


def as_array(rng, given):
    """A tuple is the shape of random floats, a list is int64, and a number is float32."""
    if isinstance(given, tuple):
        return rng.normal(size=given).astype(np.float32)
    if isinstance(given, list):
        return np.array(given, np.int64)
    return np.asarray(given) if isinstance(given, np.ndarray | np.generic) else np.array(given, "f")


def operators(model):
    """The optimized graph's operators, with an elementwise one named by its function."""

    def name(node):
        function = re.search(r"function=(\w+)", node.fields)
        if node.op not in ("unary", "binary"):
            return node.op
        return function[1] if function else {"unary": "identity", "binary": "add"}[node.op]

    return [name(n) for n in linnet.Model(model).nodes()]


def assert_same_results(model, inputs, tolerance=1e-4):
    """The optimized graph on the default back ends agrees with the graph as it was read."""
    expected = linnet.Session(model, 1, ["reference"], optimize=False).run(inputs)
    actual = linnet.Session(model, 1).run(inputs)
    for got, wanted in zip(actual, expected, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        largest = np.abs(wanted[np.isfinite(wanted)].astype(float)).max(initial=1)
        np.testing.assert_allclose(got.astype(float), wanted.astype(float), 0, tolerance * largest)


class Case:
    """A model whose inputs are x, x2, x3 and whose outputs are y, y2. Other names are constants."""

    def __init__(self, text, dynamic=(), **values):
        rng = np.random.default_rng(0)
        arrays = {name: as_array(rng, given) for name, given in values.items()}
        inputs = {name: arrays.pop(name) for name in ("x", "x2", "x3") if name in arrays}
        outputs = [name for name in ("y", "y2") if re.search(rf"\b{name} =", text)]
        self.inputs = list(inputs.values())
        self.model = model_from(re.split(r"[;\n]", text), inputs, arrays, outputs, dynamic)

    def becomes(self, expected, tolerance=1e-4):
        assert " ".join(operators(self.model)) == expected
        assert_same_results(self.model, self.inputs, tolerance)

    def nodes(self):
        return linnet.Model(self.model).nodes()

    def steps(self):
        """The operators that run, after the passes that know the inputs' shapes."""
        assert_same_results(self.model, self.inputs)
        return [s.op for s in linnet.Session(self.model, 1, ["reference"]).profile(self.inputs)]
