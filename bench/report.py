"""Turns results into Markdown tables and a summary."""

import statistics
from collections.abc import Callable, Sequence
from pathlib import Path

from .measure import Result

Cell = Callable[[Result], str]
Cost = Callable[[Result], float]


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.0f}" if seconds >= 0.1 else f"{seconds * 1e3:#.3g}"


def steady_cell(result: Result) -> str:
    mark = " (wrong)" if result.wrong else ""
    return f"{milliseconds(result.median)} ±{result.spread / 2:.0%}{mark}"


def start_cell(result: Result) -> str:
    times = [result.load + result.first_run, *([result.restart] if result.restart else [])]
    return f"{' / '.join(map(milliseconds, times))} ms, {result.peak_bytes / 2**20:.0f} MiB"


def speedups(results: Sequence[Result], cost: Cost = lambda r: r.median) -> dict[str, float]:
    """For each file that Linnet gets right, the best right peer's cost over Linnet's.

    Files that differ in suffix alone hold one network, so a peer may use whichever it can.
    """
    found = {}
    for own in results:
        network = Path(own.model).with_suffix("")
        peers = [
            cost(peer)
            for peer in results
            if peer.counts
            and peer.engine != "linnet"
            and Path(peer.model).with_suffix("") == network
        ]
        if own.engine == "linnet" and own.counts and peers and cost(own):
            found[own.model] = min(peers) / cost(own)
    return found


def table(results: Sequence[Result], cell: Cell, ratios: dict[str, float]) -> str:
    engines = list(dict.fromkeys(result.engine for result in results))
    rows = [["model", *engines, *(["speed-up"] if ratios else [])]]
    for model in dict.fromkeys(result.model for result in results):
        cells = {r.engine: "fails" if r.failure else cell(r) for r in results if r.model == model}
        rows.append([Path(model).name, *(cells.get(engine, "") for engine in engines)])
        if ratios:
            rows[-1].append(f"{ratios[model]:.2f}x" if model in ratios else "")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = (" | ".join(map(str.ljust, row, widths)) for row in rows)
    return "\n".join(f"| {line} |" for line in lines)


def comparison(subject: str, ratios: dict[str, float]) -> str:
    worst = min(ratios, key=ratios.__getitem__)
    losses = [Path(model).name for model, ratio in ratios.items() if ratio < 1]
    return (
        f"{subject} on {len(ratios)} files: geometric mean "
        f"{statistics.geometric_mean(ratios.values()):.2f}x, worst {ratios[worst]:.2f}x "
        f"({Path(worst).name}). Losses: {', '.join(losses) or 'none'}."
    )


def summary(results: Sequence[Result], ratios: dict[str, float]) -> list[str]:
    subjects = {
        "Against the fastest peer": ratios,
        "Against the quickest to start": speedups(results, lambda r: r.load + r.first_run),
        "Against the quickest to restart": speedups(results, lambda r: r.restart),
        "Against the least memory": speedups(results, lambda r: r.peak_bytes),
    }
    lines = [comparison(subject, found) for subject, found in subjects.items() if found]
    for result in results:
        if not result.counts:
            reason = (result.failure or result.wrong or "")[:160]
            lines.append(f"- {result.engine} on {Path(result.model).name}: {reason}")
    return lines


def report(results: Sequence[Result]) -> str:
    """The report on results that all have one thread count."""
    ratios = speedups(results)
    parts = [
        f"Milliseconds per run at {results[0].threads} thread(s): median ± quartile deviation",
        table(results, steady_cell, ratios),
        "Time to load and give the first answer (first start / restarts), and peak memory",
        table(results, start_cell, {}),
        "\n".join(summary(results, ratios)),
    ]
    return "\n\n".join(parts)
