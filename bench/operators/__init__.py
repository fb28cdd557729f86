"""The operator sweep: a model of one node for each operator, type and size, and its peer."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from bench.operators import onnx_microsoft, onnx_standard, tflite_layers, tflite_plain
from bench.operators.operands import SIZES, Shapes, Trial
from bench.turns import interpreter_call
from onnx_cases import rng
from oracle import Array, LiteRt, home_runtime

CATALOGUES: list[tuple[str, Mapping[str, Any], Callable[[Any, Shapes], Trial]]] = [
    ("onnx", onnx_standard.OPERATORS, onnx_standard.trial),
    ("microsoft", onnx_microsoft.OPERATORS, onnx_standard.trial),
    ("tflite", tflite_plain.OPERATORS | tflite_layers.OPERATORS, tflite_plain.trial),
]
RANDOM = re.compile("RandomNormal|MULTINOMIAL")
"""Linnet and the peer draw different numbers, so only the shapes are compared."""
COARSE = re.compile("DynamicQuantizeLSTM")
"""The peer rounds values in between to fewer bits than Linnet does."""


def seeded(make: Callable[[], Trial]) -> Trial:
    """A case has the same numbers whichever others ran before it."""
    previous = rng.bit_generator.state
    rng.bit_generator.state = np.random.default_rng(0).bit_generator.state
    trial = make()
    rng.bit_generator.state = previous
    return trial


def trials(sizes: Mapping[str, Shapes] = SIZES) -> Iterator[tuple[str, Callable[[], Trial]]]:
    for form, operators, trial in CATALOGUES:
        for name, make in operators.items():
            for size, shapes in sizes.items():
                yield f"{form} {name} {size}", partial(seeded, partial(trial, make, shapes))


def peer_call(peer: Any, inputs: Sequence[Array]) -> Callable[[], object]:
    """The cheapest way to give a peer arrays and to get arrays back."""
    if not isinstance(peer, LiteRt):
        feeds = {port.name: array for port, array in zip(peer.inputs, inputs, strict=True)}
        return partial(peer.session.run, peer.output_names, feeds)
    return interpreter_call(peer.interpreter, inputs)


def agree(name: str, actual: Array, expected: Array) -> bool:
    """Bytes may be quantized, and so one step apart."""
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return False
    wanted = expected.astype(np.float64)
    if COARSE.search(name) or expected.dtype == np.float16:
        slack = 1e-2 * np.abs(wanted).max(initial=0)
    elif expected.dtype.kind == "f":
        slack = 1e-4 * np.abs(wanted).max(initial=0)
    else:
        slack = expected.dtype.name in ("int8", "uint8", "int16")
    return bool(RANDOM.search(name) or np.all(np.abs(actual - wanted) <= slack))


def is_right(name: str, trial: Trial, answers: Sequence[Array], peer: Any) -> bool:
    """Either the peer's usual answer or its plain one will do."""
    model, inputs = trial

    def matches(expected: Sequence[Array]) -> bool:
        return all(agree(name, *pair) for pair in zip(answers, expected, strict=True))

    return matches(peer.run(inputs)) or matches(home_runtime(model, plain=True).run(inputs))
