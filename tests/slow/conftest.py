"""Large models, exported once by PyTorch in an environment of its own: `make test-slow`."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def export_all():
    """`export_all(*names)` gives the files that `python -m bench.exports NAME...` writes."""
    python = os.environ.get("LINNET_TORCH_PYTHON")
    if not python:
        pytest.skip("LINNET_TORCH_PYTHON does not name a Python with PyTorch")
    exports = Path(os.environ.get("LINNET_EXPORTS", ROOT / "build/exports"))
    command = [os.path.abspath(python), "-m", "bench.exports", "--folder", exports.resolve()]

    def run(*names):
        printed = subprocess.check_output([*command, *names], cwd=ROOT, text=True)
        return [Path(line) for line in printed.splitlines()]

    return run


@pytest.fixture(scope="session")
def export(export_all):
    return lambda name: export_all(name)[0]
