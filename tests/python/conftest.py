"""Fixtures that all the Python tests share."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import corpus
import onnx_cases
from instruction_sets import FLOAT_INSTRUCTION_SETS


def pytest_report_header():
    if corpus.ROOT:
        return f"test data: {corpus.ROOT}"
    return (
        "test data: LINNET_TEST_DATA is not set, so trained models and recorded cases are skipped"
    )


@pytest.fixture(scope="module", autouse=True)
def reseed():
    """A module draws the same numbers whichever ran before it in its process."""
    onnx_cases.rng.bit_generator.state = np.random.default_rng(0).bit_generator.state


@pytest.fixture(params=FLOAT_INSTRUCTION_SETS)
def each_float_set(request, monkeypatch):
    monkeypatch.setenv("LINNET_ISA", request.param)


@pytest.fixture(scope="session")
def test_data():
    """The folder of trained models and recorded cases; the test is skipped without it."""
    if not corpus.ROOT:
        pytest.skip("LINNET_TEST_DATA is not set")
    return corpus.ROOT


@pytest.fixture(scope="session")
def build_folder():
    """The CMake build tree that the `linnet` package under test comes from."""
    import linnet

    return Path(linnet.__file__).parents[2]


@pytest.fixture(scope="session")
def cli(build_folder):
    """Runs the `linnet` command, and checks its exit status: `cli("inspect", path).stdout`."""
    command = shutil.which("linnet", path=f"{build_folder / 'cli'}{os.pathsep}{os.environ['PATH']}")

    # Under the sanitizers, Python goes without a leak check, but the command need not.
    environment = os.environ | {"ASAN_OPTIONS": "allocator_may_return_null=1:exitcode=99"}
    environment.pop("LD_PRELOAD", None)  # it links the sanitizer itself, and runs Graphviz without

    def run(*arguments, status=0, **options):
        options.setdefault("env", environment)
        result = subprocess.run(
            [command, *map(str, arguments)], capture_output=True, text=True, **options
        )
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture
def real_armnn(build_folder, tmp_path):
    """Runs a file in the real Arm NN 20.08: `real_armnn(content, inputs)` gives the outputs."""
    import linnet

    runner = build_folder / "tests/armnn/run_armnn"
    if not runner.exists():
        pytest.skip("Arm NN was not installed when the tests were built")

    def run(content, inputs):
        (signature,) = linnet.Model(content).signatures
        (tmp_path / "model.armnn").write_bytes(content)
        command = [runner, "model.armnn"]
        for index, (port, array) in enumerate(zip(signature.inputs, inputs, strict=True)):
            (tmp_path / f"input{index}").write_bytes(array.tobytes())
            command += ["input", port.name, f"input{index}"]
        for index, port in enumerate(signature.outputs):
            command += ["output", port.name, f"output{index}"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return [
            np.fromfile(tmp_path / f"output{index}", port.dtype).reshape(port.shape)
            for index, port in enumerate(signature.outputs)
        ]

    return run


@pytest.fixture
def put(tmp_path):
    """Writes bytes, or an array as .npy, to a new file."""

    def write(content):
        path = tmp_path / f"file_{len(list(tmp_path.iterdir()))}"
        with path.open("wb") as file:
            file.write(content) if isinstance(content, bytes) else np.save(file, content)
        return path

    return write
