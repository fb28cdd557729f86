"""Times single operators beside ONNX Runtime or LiteRT, on one thread.

    python -m bench.operators                      # all of them
    python -m bench.operators 'Pool|POOL' int8     # those whose names match every pattern
    python -m bench.operators --below 1.1 large    # print only the close calls

Every answer is checked first. The last column is the peer's time over Linnet's.
"""

import argparse
import re
import statistics
from functools import partial

import numpy as np

import linnet
from bench.operators import is_right, peer_call, trials
from bench.operators.operands import SIZES, Shapes, Trial
from bench.turns import time_in_turns
from oracle import home_runtime


def run_trial(name: str, trial: Trial, options: argparse.Namespace) -> float:
    """Gives the speed-up, or 0 for a wrong answer."""
    model, inputs = trial
    session, peer = linnet.Session(model, threads=1), home_runtime(model, plain=False)
    if not is_right(name, trial, session.run(inputs), peer):
        print(f"{name:48} WRONG", flush=True)
        return 0
    own = partial(session.run, inputs)
    times = time_in_turns({"linnet": own, "peer": peer_call(peer, inputs)}, options.turns)
    speedup = times["peer"] / times["linnet"]
    if speedup < options.below:
        columns = "  ".join(f"{who} {seconds * 1e6:9.1f} us" for who, seconds in times.items())
        print(f"{name:48} {columns}  {speedup:6.2f}x", flush=True)
        steps = session.profile(inputs) if options.profile else []
        for step in sorted(steps, key=lambda step: -step.seconds)[:4]:
            print(f"    {step.seconds * 1e6:9.1f} us  {step.op} ({step.backend} {step.kernel})")
    return speedup


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("patterns", nargs="*", help="regular expressions that a name must match")
    parser.add_argument("--below", type=float, default=np.inf, help="print only lower speed-ups")
    parser.add_argument("--profile", action="store_true", help="print the slowest steps too")
    parser.add_argument("--shape", type=int, nargs=5, metavar="N", help=Shapes.__doc__)
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    speedups = {
        name: run_trial(name, make(), options)
        for name, make in trials({"given": Shapes(*options.shape)} if options.shape else SIZES)
        if all(re.search(pattern, name) for pattern in options.patterns)
    }
    if not speedups:
        raise SystemExit("no case matches all of the patterns")
    if wrong := [name for name, speedup in speedups.items() if not speedup]:
        raise SystemExit(f"Linnet and its peer disagree on: {', '.join(wrong)}")
    mean, least = statistics.geometric_mean(speedups.values()), min(speedups.values())
    losses = sum(speedup < 1 for speedup in speedups.values())
    print(f"{len(speedups)} cases: geometric mean {mean:.2f}x, least {least:.2f}x, {losses} lose")


if __name__ == "__main__":
    main()
