"""A model in a server: failing allocations, a full disk, threads, forks, and a long life."""

import os
import resource
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from onnx import helper

import linnet
from bench.networks import onnx_form, tflite_form
from bench.networks.builder import Network
from damage import check_damaged_copies
from onnx_cases import model_of
from small_models import DIGITS, ENDLESS_LOOP, convolution_tflite, from_text
from stateful_models import BOTH

CONTROL_FLOW = from_text("""
    (float[n, 3] x, bool go) => (float[m] y, float[k, n, 3] all) <int64 count = {3}> {
        last, all = Loop(count, "", x) <body = step (int64 i, bool c, float[n, 3] a)
                                               => (c, float[n, 3] b, float[n, 3] each) {
            b = If(go) <then_branch = t () => (s) { s = Softmax(a) },
                        else_branch = e () => (r) { r = Relu(a) }>
            each = Neg(b)
        }>
        where = NonZero(last)
        y = Cast<to = 1>(where)
    }""")

# The reader looks into these constants while they still lie in the file.
SCALES = model_of(
    [helper.make_node("DequantizeLinear", ["x", "scale", "zero"], ["y"])],
    {"x": np.int8([1, 2])},
    ["y"],
    {"scale": np.array(0.5, np.float32), "zero": np.array(3, np.int8)},
).SerializeToString()


@pytest.fixture(scope="module")
def small_files(tmp_path_factory):
    """Each format, with weights, control flow and state."""
    folder = tmp_path_factory.mktemp("small")
    convolution = linnet.Model(convolution_tflite(folder)[0])
    contents = {
        "control.onnx": CONTROL_FLOW,
        "control.linnet": linnet.Model(CONTROL_FLOW).to_bytes(),
        "state.tflite": BOTH,
        "scales.onnx": SCALES,
        "int8.tflite": convolution_tflite(folder, int8=True)[0].read_bytes(),
        "packed.linnet": convolution.to_bytes(packed=True),
        "convolution.armnn": convolution.to_bytes("armnn"),
    }
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    return [folder / name for name in contents]


@pytest.fixture(scope="module")
def threaded_files(tmp_path_factory):
    """Large enough for workers to help, and for the plain weights to be released once packed."""
    folder, net = tmp_path_factory.mktemp("threaded"), Network(batch=1, width=1)
    x = net.conv(net.input(24, 24, 32), 32, 3, activation="relu")
    x = net.conv(net.depthwise(net.conv(x, 192, 1), 3, 1, "relu"), 64, 1)
    net.softmax(net.dense(net.flatten(net.average(x)), 100))
    paths = [folder / name for name in ("float.onnx", "float.tflite", "int8.tflite", "p.linnet")]
    onnx_form.write(net, paths[0])
    tflite_form.write(net, paths[1])
    tflite_form.quantize(net, paths[1], paths[2])
    linnet.Model(paths[0]).save(paths[3], packed=True)
    return paths


@pytest.fixture(scope="module")
def program(build_folder):
    """Runs one of tests/endurance, from another build tree if LINNET_ENDURANCE_BUILD names one."""
    folder = os.environ.get("LINNET_ENDURANCE_BUILD", build_folder)
    environment = {k: v for k, v in os.environ.items() if k not in ("ASAN_OPTIONS", "LD_PRELOAD")}

    def run(name, *arguments):
        command = [f"{folder}/tests/endurance/{name}", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, env=environment)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


def test_each_allocation_fails_in_turn(program, small_files):
    assert program("fail_allocations", *small_files).count("it runs") == len(small_files)


def test_eight_threads_share_a_model(program, small_files, threaded_files):
    program("share_model", *small_files, *threaded_files)


@pytest.mark.unsanitized
@pytest.mark.parametrize(("loads", "runs"), [(1, 1_000_000), (10_000, 1)])
def test_memory_stays_flat(program, small_files, loads, runs):
    early, late = map(int, program("repeat", small_files[2], loads, runs).split())
    assert late - early <= 256


@pytest.mark.unsanitized
def test_damaged_files_end_in_a_result_or_a_message(build_folder, small_files, tmp_path):
    models = [path.read_bytes() for path in small_files]
    check_damaged_copies(build_folder / "cli/linnet", models, 60, tmp_path)


@pytest.mark.parametrize("format", ["linnet", "armnn"])
def test_a_full_disk_leaves_the_old_file(threaded_files, tmp_path, format):
    model, path = linnet.Model(threaded_files[1]), tmp_path / f"model.{format}"
    whole = model.to_bytes(format)
    path.write_bytes(b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in (0, 100, len(whole) // 2, len(whole) - 1):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(linnet.FileError, match="too large"):
                model.save(path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"
    model.save(path)
    assert path.read_bytes() == whole


def worker_activity(known):
    """The state and the count of context switches of each thread that is not `known`."""
    lines = []
    for thread in set(os.listdir("/proc/self/task")) - known:
        with open(f"/proc/self/task/{thread}/status") as status:
            lines += [line for line in status if "State" in line or "ctxt" in line]
    return "".join(lines)


def test_idle_workers_sleep():
    known = set(os.listdir("/proc/self/task"))
    content = from_text("(float[500, 500] x) => (y) { y = MatMul(x, x) }")
    session = linnet.Session(content, threads=3)
    session.run([np.ones((500, 500), np.float32)])
    for _ in range(100):
        before = worker_activity(known)
        time.sleep(0.1)
        if before.count("sleeping") == 2 and worker_activity(known) == before:
            return
    pytest.fail(f"the workers stay busy: {before}")


@pytest.mark.parametrize("rows, fewest, most", [(8, 0, 0), (128, 1, 62)])
def test_a_short_run_starts_few_threads(rows, fewest, most):
    known = set(os.listdir("/proc/self/task"))
    content = from_text(f"(float[{rows}, 128] x, float[128, 128] w) => (y) {{ y = MatMul(x, w) }}")
    session = linnet.Session(content, threads=64)
    session.run([np.ones(port.shape, np.float32) for port in session.inputs])
    assert fewest <= len(set(os.listdir("/proc/self/task")) - known) <= most


def test_one_usable_core_gives_one_thread():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        assert linnet.Session(DIGITS).threads == 1
    finally:
        os.sched_setaffinity(0, cores)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_session_that_was_running_at_a_fork_says_so():
    session, x = linnet.Session(ENDLESS_LOOP, threads=1), np.ones((256, 256), np.float32)
    is_running, has_forked = threading.Event(), threading.Event()

    def hold(*_):
        is_running.set()
        has_forked.wait()
        session.cancel()

    def run():
        with pytest.raises(linnet.CancelledError):
            session.observe([x], hold)

    thread = threading.Thread(target=run)
    thread.start()
    is_running.wait()
    if (child := os.fork()) == 0:
        signal.alarm(60)
        try:
            session.run([x])
        finally:
            os._exit("forked" not in str(sys.exception()))
    has_forked.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("number", [np.nan, np.inf, -np.inf, 1e-41])
def test_special_numbers_pass_through(threaded_files, number):
    for path in threaded_files:
        session = linnet.Session(path, real_inputs=True)
        x = np.ones(session.inputs[0].shape, np.float32)
        expected = session.run([x])
        session.run([x * np.float32(number)])
        np.testing.assert_array_equal(session.run([x]), expected)
