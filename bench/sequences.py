"""Times what changing shapes cost: a text encoder's length, and a decoder's growing cache.

Run `python -m bench.sequences --encoder MINILM.onnx --decoder GPT2.onnx`. The encoder takes tokens,
a mask and token types; the decoder is as `python -m bench.exports` writes it.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import linnet
from oracle import Array, home_runtime

Run = Callable[[Sequence[Array]], list[Array]]
HEADS, DEPTH = 12, 64


def timed(run: Run, inputs: Sequence[Array]) -> tuple[float, list[Array]]:
    start = time.perf_counter()
    outputs = run(inputs)
    return (time.perf_counter() - start) * 1e3, outputs


def resident_megabytes() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def sentences(batch: int, length: int) -> list[Array]:
    ones = np.ones((batch, length), np.int64)
    return [ones * 2000, ones, ones * 0]


def measure_encoder(path: Path) -> None:
    session, extras = linnet.Session(path, threads=1), []
    session.run(sentences(1, 64))
    for length in range(8, 48):
        first, *later = (timed(session.run, sentences(1, length))[0] for _ in range(3))
        extras.append(first - min(later))
    print(f"a new length costs {statistics.median(extras):.2f} ms extra (median)")

    # Largest first, since the arena rightly grows with the largest input.
    shapes = [(batch, length) for batch in range(10, 0, -1) for length in range(100, 0, -1)]
    for count, shape in enumerate(shapes, 1):
        session.prepare([shape] * 3)
        if count in (100, len(shapes)):
            print(f"after {count} shapes, {resident_megabytes():.1f} MB are resident")


def measure_decoder(path: Path, steps: int) -> None:
    """The two engines take turns on the same inputs, so that both meet the same noise."""
    session = linnet.Session(path, threads=1)
    engines: dict[str, Run] = {
        "Linnet": session.run,
        "ONNX Runtime": home_runtime(path, plain=False).run,
    }
    times: dict[str, list[float]] = {name: [] for name in engines}
    token = np.array([[464]])
    cache = [np.zeros((1, HEADS, 0, DEPTH), np.float32)] * (len(session.inputs) - 3)
    for step in range(steps):
        inputs = [token, np.array([[step]]), np.zeros((1, 1, 1, step + 1), np.float32), *cache]
        for name, run in engines.items():
            milliseconds, (logits, *cache) = timed(run, inputs)
            times[name].append(milliseconds)
        token = logits.argmax(-1)
    for name, taken in times.items():
        print(f"{name}: {statistics.median(taken):.2f} ms a token (median of {steps})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", type=Path)
    parser.add_argument("--decoder", type=Path)
    parser.add_argument("--steps", type=int, default=100)
    arguments = parser.parse_args()
    if arguments.encoder:
        measure_encoder(arguments.encoder)
    if arguments.decoder:
        measure_decoder(arguments.decoder, arguments.steps)


if __name__ == "__main__":
    main()
