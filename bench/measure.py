"""Measures one model in several engines: checks each answer, then times them in turns."""

import importlib.util
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import corpus
import oracle

from .engines import ENGINES, Job
from .worker import EngineError, Worker


@dataclass(frozen=True)
class Effort:
    checked_runs: int
    turns: int
    seconds_per_turn: float
    restarts: int = 0


FULL = Effort(checked_runs=3, turns=7, seconds_per_turn=0.2, restarts=5)
QUICK = Effort(checked_runs=1, turns=3, seconds_per_turn=0.06)


@dataclass
class Result:
    """One engine on one model, in seconds. `spread` is the interquartile range over the median.

    `restart` is the median time to the first answer of further processes; see `time_restarts`.
    """

    model: str
    engine: str
    threads: int
    failure: str | None = None
    wrong: str | None = None
    median: float = 0
    spread: float = 0
    load: float = 0
    first_run: float = 0
    restart: float = 0
    peak_bytes: int = 0

    @property
    def counts(self) -> bool:
        return not (self.failure or self.wrong)


def computes_coarsely(path: Path) -> bool:
    """Whether a model that no manifest describes computes in integers or float16."""
    home = oracle.home_runtime(path, plain=False)
    if isinstance(home, oracle.LiteRt):
        tensors = home.interpreter.get_tensor_details()
        return any(len(tensor["quantization_parameters"]["scales"]) for tensor in tensors)
    content = path.read_bytes()
    quantized = any(word in content for word in (b"uantizeLinear", b"QLinear", b"MatMulNBits"))
    return quantized or any(port.dtype == np.float16 for port in home.inputs)


def describe(path: Path) -> corpus.TrainedModel:
    """The model's entry in the `manifest.tsv` beside it, or else defaults."""
    listed = corpus.read_manifest(path.parent) if (path.parent / "manifest.tsv").exists() else []
    for model in listed:
        if model.path == path:
            return model
    slack = oracle.COARSE_SLACK if computes_coarsely(path) else oracle.FLOAT_SLACK
    return corpus.TrainedModel(path, slack=slack)


def convert_for_ncnn(job: Job, folder: Path) -> Job:
    """Converts an ONNX file with pnnx, ncnn's own tool."""
    if any(array.dtype != np.float32 or array.shape[:1] != (1,) for array in job.runs[0]):
        raise EngineError("takes float32 inputs with a batch of 1 only")
    if b"uantizeLinear" in job.path.read_bytes():
        raise EngineError("does not read quantized ONNX")
    # The package's Python part needs PyTorch; the program in it does not.
    package = importlib.util.find_spec("pnnx")
    if not package or not package.origin:
        raise EngineError("needs its converter: pip install --no-deps pnnx")
    (folder / "model.onnx").symlink_to(job.path.resolve())
    shapes = ",".join(str(list(array.shape)).replace(" ", "") for array in job.runs[0])
    program = Path(package.origin).with_name("pnnx")
    command = [str(program), "model.onnx", "fp16=0", f"inputshape={shapes}"]
    if subprocess.run(command, cwd=folder, capture_output=True).returncode:
        raise EngineError("pnnx cannot convert the model")
    return replace(job, path=folder / "model.ncnn.param")


def take_turns(entrants: Sequence[tuple[Worker, Result]], effort: Effort) -> None:
    times: list[list[float]] = [[] for _ in entrants]
    for _ in range(effort.turns):
        for index, (worker, result) in enumerate(entrants):
            if result.failure:
                continue
            try:
                turn, result.peak_bytes = worker.take_turn(effort.seconds_per_turn)
                times[index] += turn
            except EngineError as error:
                result.failure = str(error)
    for index, (_, result) in enumerate(entrants):
        if result.failure:
            continue
        low, result.median, high = np.percentile(times[index], [25, 50, 75]).tolist()
        result.spread = (high - low) / result.median


def time_restarts(entrants: Sequence[tuple[Job, Result]], effort: Effort) -> None:
    """Starts the engines afresh, in turns, each just after memory has been used and released.

    A virtual machine may hand idle memory back to its host, and is then slow to supply it. That
    falls by chance on first starts, and not on these, which show what a physical machine does.
    """
    times: list[list[float]] = [[] for _ in entrants]
    for _ in range(effort.restarts):
        for index, (job, result) in enumerate(entrants):
            if result.failure:
                continue
            try:
                with closing(Worker(result.engine, job, 2 * result.peak_bytes)) as worker:
                    start = worker.wait_for_start()
            except EngineError as error:
                result.failure = str(error)
                continue
            times[index].append(start.load_seconds + start.first_run_seconds)
            result.restart = statistics.median(times[index])


def measure(
    path: Path, expected: oracle.Expectation, engines: Sequence[str], threads: int, effort: Effort
) -> list[Result]:
    shapes = [array.shape for array in expected.plain[0]]
    job = Job(path, threads, expected.runs, expected.output_names, shapes)
    able = [name for name in engines if path.suffix in ENGINES[name].suffixes]
    results = [Result(str(path), name, threads) for name in able]
    entrants, jobs = [], []
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        for result in results:
            try:
                own_job = convert_for_ncnn(job, folder) if result.engine == "ncnn" else job
                worker = Worker(result.engine, own_job)
                cleanup.callback(worker.close)
                start = worker.wait_for_start()
            except EngineError as error:
                result.failure = str(error)
                continue
            result.load, result.first_run = start.load_seconds, start.first_run_seconds
            result.wrong = next(iter(expected.faults(start.answers)), None)
            entrants.append((worker, result))
            jobs.append((replace(own_job, runs=job.runs[:1]), result))
        take_turns(entrants, effort)
        time_restarts(jobs, effort)
    return results
