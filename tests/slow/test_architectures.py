"""Published architectures with seeded weights, against ONNX Runtime."""

import linnet
from corpus import TrainedModel


def test_architectures(export_all):
    for path in export_all():
        expected = TrainedModel(path).expectation()
        for threads in (1, 3):
            session = linnet.Session(path, threads=threads)
            faults = expected.faults([session.run(inputs) for inputs in expected.runs])
            assert not faults, f"{path.name} on {threads} threads"
