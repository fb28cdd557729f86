"""Times each feature through C, Python, the drop-in layers, the delegate and the command line.

Each line starts with the plainest way to do a thing, and gives the others' times over that one's.
A run that costs both 10% and 5 microseconds more than from C is marked, and makes the status 1.
"""

import argparse
import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from ai_edge_litert import interpreter as real_litert

import linnet
import linnet.litert
import linnet.onnxruntime
from oracle import Array

from .measure import describe
from .turns import interpreter_call, seconds_per_call

Call = Callable[[], object]
Turn = Callable[[], float]  # does a thing for a moment, and gives the seconds that it takes once
Reader = Callable[[str], Array]
Writer = Callable[[str, Array], object]
Comparison = tuple[str, dict[str, Turn]]

TURN_SECONDS = 0.01
FILES_IN_A_FOLDER = 4
BUILT_COMMANDS = Path(linnet.__file__).parents[2] / "cli"


def in_python(call: Call) -> Turn:
    repeats = int(TURN_SECONDS / seconds_per_call(call, 1)) + 1
    return lambda: seconds_per_call(call, repeats)


def command(*words: object, stdout: int = subprocess.DEVNULL) -> bytes:
    program = shutil.which("linnet", path=f"{BUILT_COMMANDS}{os.pathsep}{os.environ['PATH']}")
    line = [program or "linnet", *map(str, words)]
    return subprocess.run(line, stdout=stdout, stderr=subprocess.DEVNULL, check=True).stdout


def as_command(*words: object) -> Turn:
    """Leaves out the time that it takes to start a process."""

    def turn() -> float:
        start = time.perf_counter()
        command(*words)
        seconds = time.perf_counter() - start
        return seconds - seconds_per_call(lambda: command("--version"), 1)

    return turn


# Models


class Subject:
    """One model, with inputs for it, and the ways to open it."""

    def __init__(self, path: Path, threads: int, folder: Path) -> None:
        self.path, self.threads, self.folder = path, threads, folder
        (self.inputs,) = describe(path).inputs(1)
        self.words: list[object] = [path, "--threads", threads]
        for index, array in enumerate(self.inputs):
            np.save(folder / f"{index}.npy", array)
            self.words += ["--input", folder / f"{index}.npy"]

    def interpreters(self) -> dict[str, Callable[[], Any]]:
        def delegated() -> Any:
            delegates = [real_litert.load_delegate(linnet.litert.delegate_path())]
            return real_litert.Interpreter(str(self.path), None, delegates, self.threads)

        def own() -> Any:
            return linnet.litert.Interpreter(self.path, num_threads=self.threads)

        return {"Interpreter": own, "delegate": delegated} if self.path.suffix == ".tflite" else {}

    def session_call(self) -> Call:
        session = linnet.Session(self.path, self.threads)
        return lambda: session.run(self.inputs)

    def inference_call(self) -> Call:
        options = linnet.onnxruntime.SessionOptions(self.threads)
        session = linnet.onnxruntime.InferenceSession(self.path, options)
        feed = {port.name: x for port, x in zip(session.get_inputs(), self.inputs, strict=True)}
        return lambda: session.run(None, feed)

    def openers(self) -> dict[str, Callable[[], Call]]:
        """Each loads the model, and gives a call that takes the inputs and gives fresh outputs."""

        def opener(make: Callable[[], Any]) -> Callable[[], Call]:
            return lambda: interpreter_call(resized(make(), shapes_of(self.inputs)), self.inputs)

        others = {name: opener(make) for name, make in self.interpreters().items()}
        return {"Session": self.session_call} | (
            others or {"InferenceSession": self.inference_call}
        )


def shapes_of(arrays: Sequence[Array]) -> list[tuple[int, ...]]:
    return [array.shape for array in arrays]


def resized(interpreter: Any, shapes: Sequence[Sequence[int]]) -> Any:
    for port, shape in zip(interpreter.get_input_details(), shapes, strict=True):
        interpreter.resize_tensor_input(port["index"], shape)
    interpreter.allocate_tensors()
    return interpreter


def running(subject: Subject) -> dict[str, Turn]:
    def from_c() -> float:
        words = ["bench", *subject.words, "--json", "--seconds", 2 * TURN_SECONDS]
        return float(json.loads(command(*words, stdout=subprocess.PIPE))["median_ms"]) / 1e3

    turns = {"C": from_c} | {name: in_python(load()) for name, load in subject.openers().items()}
    for name, make in subject.interpreters().items():
        interpreter = resized(make(), shapes_of(subject.inputs))
        interpreter_call(interpreter, subject.inputs)()
        turns[f"{name} without copies"] = in_python(interpreter.invoke)
    return turns


def loading(subject: Subject) -> dict[str, Turn]:
    def first_answer(load: Callable[[], Call]) -> Turn:
        return in_python(lambda: load()())

    turns = {name: first_answer(load) for name, load in subject.openers().items()}
    return turns | {"command": as_command("run", *subject.words)}


def planning_again(subject: Subject) -> dict[str, Turn]:
    """For a model of one picture. There are more sizes than a session keeps plans for."""
    first, *others = shapes_of(subject.inputs)
    if others or len(first) != 4:
        return {}
    sizes = [[(*first[:2], first[2] + 32 * more, first[3])] for more in range(1, 18)]

    def with_new_sizes(prepare: Callable[[Any], object]) -> Turn:
        upcoming = itertools.cycle(sizes)
        return lambda: seconds_per_call(lambda: prepare(next(upcoming)), len(sizes) - 1)

    def resizer(interpreter: Any) -> Turn:
        return with_new_sizes(lambda shapes: resized(interpreter, shapes))

    session = linnet.Session(subject.path, subject.threads, dynamic_inputs=True)
    try:
        session.prepare(sizes[0])
    except linnet.Error:
        return {}
    resizers = {name: resizer(make()) for name, make in subject.interpreters().items()}
    return {"Session": with_new_sizes(session.prepare)} | resizers


def converting(subject: Subject) -> dict[str, Turn]:
    saved = subject.folder / "saved.linnet"
    return {
        "Model": in_python(lambda: linnet.Model(subject.path).save(saved)),
        "command": as_command("convert", subject.path, saved),
    }


MODEL_FEATURES = {"run": running, "load": loading, "plan": planning_again, "convert": converting}


# The command's files


def photo(height: int, width: int) -> Array:
    """Smooth colours with a little noise, which compress about as a photograph does."""
    random = np.random.default_rng(0)
    smooth = cv2.resize(random.integers(0, 240, (12, 16, 3), np.uint8), (width, height))
    return np.asarray(smooth + random.integers(0, 8, smooth.shape, np.uint8))


def one_node_model(path: Path, side: int, op: str, **fields: Any) -> Path:
    graph = linnet.Graph()
    graph.output("y", graph.add(op, graph.input("x", (1, side, side, 3)), **fields))
    graph.finish().save(path)
    return path


def file_features(side: int, folder: Path) -> Iterator[Comparison]:
    """A folder of files through a trivial model, beside a script that does the same."""
    summing = one_node_model(folder / "sum.linnet", side, "reduce", function="sum", axes=(1, 2))
    negating = one_node_model(folder / "negate.linnet", side, "unary", function="negate")
    pixels = photo(3 * side, 4 * side)
    x = cv2.resize(pixels, (side, side))[None] / np.float32(255)

    def read_picture(path: str) -> Array:
        picture: Any = cv2.imread(path)
        small = cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA)
        return np.asarray(small[None] / np.float32(255))

    def write_picture(stem: str, y: Array) -> None:
        cv2.imwrite(f"{stem}.png", cv2.normalize(y[0], y[0], 0, 255, cv2.NORM_MINMAX, cv2.CV_8U))
        np.save(stem, y)

    def compare(kind: str, read: Reader, write: Writer | None, *options: object) -> dict[str, Turn]:
        model, inputs = negating if write else summing, folder / kind
        session = linnet.Session(model, threads=1)
        inputs.mkdir(exist_ok=True)
        for index in range(FILES_IN_A_FOLDER):
            shutil.copy(folder / f"x.{kind}", inputs / f"{index}.{kind}")

        def script() -> None:
            for path in inputs.iterdir():
                (y,) = session.run([read(str(path))])
                if write:
                    write(f"{folder}/y{path.stem}", y)

        words = "run", model, "--threads", 1, "--input", inputs, *options
        return {"script": in_python(script), "command": as_command(*words)}

    for kind in ("jpg", "png"):
        cv2.imwrite(f"{folder}/x.{kind}", pixels)
        yield f"read .{kind}", compare(kind, read_picture, None, "--range", "0..1")
    np.save(folder / "x.npy", x)
    yield "read .npy", compare("npy", np.load, None)
    np.savetxt(folder / "x.txt", x.reshape(side, -1), "%.6f")
    yield "read .txt", compare("txt", lambda path: np.loadtxt(path, "f").reshape(x.shape), None)
    yield "write .npy", compare("npy", np.load, np.save, "-o", folder / "arrays")
    yield "write .png", compare("npy", np.load, write_picture, "-o", folder / "pictures", "--png")
    yield "write JSON", compare("npy", np.load, lambda _, y: json.dumps(y.tolist()), "--json")


def report(title: str, turns: dict[str, Turn], rounds: int) -> bool:
    """Prints the medians, and returns whether a run is too slow."""
    times = [[turn() for turn in turns.values()] for _ in range(rounds)]
    base, *others = map(statistics.median, zip(*times, strict=True))
    first, *names = turns
    line, any_slow = f"{title:40} {first} {base * 1e6:.1f} us", False
    for name, seconds in zip(names, others, strict=True):
        is_slow = first == "C" and seconds - base > max(base / 10, 5e-6)
        line += f"; {name} {(seconds - base) * 1e6:+.1f} us, {seconds / base:.2f}x{'!' * is_slow}"
        any_slow |= is_slow
    print(line, flush=True)
    return any_slow


def comparisons(arguments: argparse.Namespace, folder: Path) -> Iterator[Comparison]:
    for path in arguments.models:
        subject = Subject(path, arguments.threads, folder)
        for name in arguments.features:
            yield f"{name} {path.name}", MODEL_FEATURES[name](subject)
    for side in arguments.files:
        sized = Path(tempfile.mkdtemp(dir=folder))
        for title, turns in file_features(side, sized):
            yield f"{title} {side}x{side}", turns


def main(words: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.interfaces", description=__doc__)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--features", nargs="+", choices=MODEL_FEATURES, default=MODEL_FEATURES)
    parser.add_argument(
        "--files",
        nargs="+",
        type=int,
        default=[],
        metavar="SIDE",
        help="time the command's readers and writers on tensors of these sides",
    )
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args(words)
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        compared = comparisons(arguments, Path(folder))
        return max(
            (report(title, turns, arguments.rounds) for title, turns in compared if turns),
            default=0,
        )


if __name__ == "__main__":
    sys.exit(main())
