"""One engine with one model, in a process of its own that is frozen between its turns."""

import multiprocessing
import os
import signal
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from .engines import ENGINES, Arrays, Job


class EngineError(Exception):
    """The engine refused the model, or crashed on it."""


@dataclass(frozen=True)
class Start:
    """What a worker reports once it has loaded its model and made the checked runs."""

    load_seconds: float
    first_run_seconds: float
    answers: list[Arrays]


def memory_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))


def serve(engine: str, job: Job, released_bytes: int, parent: Connection) -> None:
    """Answers with a Start; then, to each time budget, with run times and the peak memory."""
    # The peers print notices, which would break up the report.
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    clock = time.perf_counter
    bare_memory = memory_bytes("VmRSS")
    try:
        library = ENGINES[engine].import_library()
        np.ones(released_bytes, np.uint8)
        began = clock()
        run = ENGINES[engine].load(library, job)
        loaded = clock()
        answers = [run(job.runs[0])]
        answered = clock()
        answers += [run(inputs) for inputs in job.runs[1:]]
    except Exception as error:
        parent.send(EngineError(" ".join(str(error).split())))
        return
    parent.send(Start(loaded - began, answered - loaded, answers))
    del answers
    inputs = job.runs[0]
    while True:
        deadline = parent.recv() + clock()
        # The other engines have had the caches meanwhile, so the first run does not count.
        run(inputs)
        times: list[float] = []
        while not times or clock() < deadline:
            began = clock()
            run(inputs)
            times.append(clock() - began)
        parent.send((times, memory_bytes("VmHWM") - bare_memory))


class Worker:
    """The parent's end. Freezing keeps one engine's spinning threads out of another's turn."""

    def __init__(self, engine: str, job: Job, released_bytes: int = 0) -> None:
        """The worker uses and releases so many bytes before its clock starts."""
        context = multiprocessing.get_context("spawn")
        self._child, far_end = context.Pipe()
        self._process = context.Process(target=serve, args=(engine, job, released_bytes, far_end))
        self._process.start()
        far_end.close()

    def wait_for_start(self) -> Start:
        start: Start = self._receive()
        return start

    def take_turn(self, seconds: float) -> tuple[list[float], int]:
        """Returns the time of each run, and the most memory that the engine has held."""
        self._signal(signal.SIGCONT)
        self._child.send(seconds)
        times, peak_bytes = self._receive()
        return times, peak_bytes

    def close(self) -> None:
        self._process.kill()
        self._process.join()

    def _signal(self, number: int) -> None:
        assert self._process.pid
        os.kill(self._process.pid, number)

    def _receive(self) -> Any:
        try:
            message = self._child.recv()
        except EOFError:
            raise EngineError("crashed") from None
        if isinstance(message, EngineError):
            raise message
        self._signal(signal.SIGSTOP)
        return message
