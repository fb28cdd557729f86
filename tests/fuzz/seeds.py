"""A pytest plug-in that keeps the small models which the tests load, as the fuzzers' seeds.

    pytest -p tests.fuzz.seeds --seeds=FOLDER

Each model is also saved in the formats that Linnet writes. FOLDER gets a folder for each fuzzer.
"""

import contextlib
import hashlib
import io
import os
from pathlib import Path

import numpy as np
import pytest

import linnet

LARGEST = 6000


def pytest_addoption(parser):
    parser.addoption("--seeds", type=Path, required=True, help="where to write the fuzzers' seeds")


def keep(folder, content):
    if len(content) <= LARGEST:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / hashlib.sha1(content).hexdigest()).write_bytes(content)


def small_content(source):
    if isinstance(source, str | os.PathLike):
        is_small = os.path.isfile(source) and os.path.getsize(source) <= LARGEST
        return Path(source).read_bytes() if is_small else None
    return bytes(source) if len(source) <= LARGEST else None


def keep_model(root, model, content):
    keep(root / model.format, content)
    for written in ("linnet", "armnn"):
        with contextlib.suppress(linnet.Error):
            keep(root / written, model.to_bytes(written))


def keep_arrays_and_choices(root):
    for dtype in ("<f4", ">f8", "<f2", "|i1", ">u2", "<i8", "|b1"):
        for array in (np.ones((), dtype), np.ones((2, 3), dtype), np.ones((2, 1, 3), dtype).T):
            file = io.BytesIO()
            np.save(file, array)
            keep(root / "npy", file.getvalue())
    rng = np.random.default_rng(0)
    for _ in range(300):
        keep(root / "graph", rng.bytes(rng.integers(20, 200)))


@pytest.fixture(scope="session", autouse=True)
def record_seeds(pytestconfig):
    root = pytestconfig.getoption("seeds")
    load, kinds = linnet.Model.__init__, set()

    def load_and_keep(model, source, **options):
        load(model, source, **options)
        if not (content := small_content(source)) or options.get("limits"):
            return
        # A test's models of one size and the same operators seldom differ in more than a number.
        operators = tuple(node.op for node in model.nodes())
        if (kind := (os.environ.get("PYTEST_CURRENT_TEST"), len(content), operators)) not in kinds:
            kinds.add(kind)
            keep_model(root, model, content)

    keep_arrays_and_choices(root)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(linnet.Model, "__init__", load_and_keep)
        yield
