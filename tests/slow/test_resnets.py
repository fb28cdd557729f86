"""ResNet-18 and ResNet-50 with their trained weights, against ONNX Runtime."""

import numpy as np
import pytest

import corpus
import linnet
from oracle import FLOAT_SLACK, Expectation

SHAPE = (1, 3, 224, 224)
MEAN = np.reshape([0.485, 0.456, 0.406], (3, 1, 1))
DEVIATION = np.reshape([0.229, 0.224, 0.225], (3, 1, 1))


def pictures():
    """The photos where the test data is at hand, and otherwise noise."""
    if not corpus.ROOT:
        return np.random.default_rng(0).random((3, *SHAPE))
    return [corpus.picture(path, SHAPE) for path in sorted(corpus.ROOT.glob("models/photos/*.ppm"))]


@pytest.fixture(scope="module", params=["resnet18.a1_in1k", "resnet50.a1_in1k"])
def trained(request, export):
    path = export(f"timm/{request.param}")
    runs = [[((picture - MEAN) / DEVIATION).astype(np.float32)] for picture in pictures()]
    return path, Expectation(path, runs, FLOAT_SLACK)


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("backends", [["cpu", "reference"], ["reference"]], ids=lambda b: b[0])
def test_resnet(trained, backends, threads):
    path, expected = trained
    expected.check(linnet.Session(path, threads=threads, backends=backends).run)


def test_resnet_on_opencl(trained):
    path, expected = trained
    session = linnet.Session(path, backends=["opencl", "cpu"])
    expected.check(session.run)
    assert {node.backend for node in session.placement()} == {"opencl"}
