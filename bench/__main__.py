"""The benchmark's command line."""

import argparse
import json
import sys
from dataclasses import asdict, replace
from pathlib import Path

import corpus

from . import networks
from .engines import ENGINES
from .measure import FULL, QUICK, Result, describe, measure
from .report import report

GROUPS = ["float", "quantized", "general"]

EXAMPLES = f"""\
A MODEL is a .onnx or .tflite file; a standard network, or its twin with _int8 appended
({", ".join(networks.NAMES)});
`standard` or `standard_int8` for all of those; or a group of the models under
LINNET_TEST_DATA ({", ".join(GROUPS)}).

examples:
  python -m bench standard --threads 1 2
  python -m bench --quick detector.onnx --shape images=1x3x640x640
  python -m bench mobilenet_v2 resnet18_int8 --size 192x320 --width 0.8 --batch 8
"""


def parse_shape(text: str) -> tuple[int, ...]:
    return tuple(int(size) for size in text.split("x"))


def parse_named_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, shape = text.rpartition("=")
    return name, parse_shape(shape)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m bench",
        description="Times Linnet beside LiteRT, ONNX Runtime, OpenVINO and ncnn.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("models", nargs="+", metavar="MODEL")
    add("--threads", type=int, nargs="+", default=[1], metavar="N", help="default: 1")
    add("--engines", nargs="+", choices=ENGINES, default=list(ENGINES), help="default: all")
    add("--quick", action="store_true", help="check one run, and time for a fifth of a second")
    add("--restarts", type=int, metavar="N", help="further starts; default: 5, or 0 if quick")
    add("--json", type=Path, metavar="FILE", help="also write every figure to FILE")
    add(
        "--shape",
        type=parse_named_shape,
        action="append",
        default=[],
        metavar="NAME=AxB",
        help="the shape of an input with dynamic axes, which are otherwise 1",
    )
    add = parser.add_argument_group("standard networks").add_argument
    add("--batch", type=int, default=1, metavar="N")
    add("--size", type=parse_shape, metavar="H[xW]", help="the picture's size, or the token count")
    add("--width", type=float, default=1, metavar="FACTOR", help="multiplies the channel counts")
    add("--folder", type=Path, default=Path("build/networks"), help="default: %(default)s")
    add("--export-only", action="store_true", help="write the files, and time nothing")
    return parser


def find_files(argument: str, options: argparse.Namespace) -> list[Path]:
    """The files that a MODEL argument stands for, exported if they are standard networks."""
    name, int8 = argument.removesuffix("_int8"), argument.endswith("_int8")
    if name == "standard" or name in networks.NAMES:
        variant = (options.batch, options.size, options.width, int8)
        names = networks.NAMES if name == "standard" else [name]
        return [path for each in names for path in networks.export(each, options.folder, *variant)]
    if argument in GROUPS:
        if not corpus.ROOT:
            sys.exit(f"bench: the group `{argument}` needs LINNET_TEST_DATA")
        return [model.path for model in corpus.models(argument)]
    path = Path(argument)
    if not path.is_file() or path.suffix not in ENGINES["linnet"].suffixes:
        sys.exit(f"bench: {argument} is no .onnx or .tflite file, standard network or group")
    return [path]


def main() -> int:
    options = make_parser().parse_args()
    paths = [path for argument in options.models for path in find_files(argument, options)]
    if options.export_only:
        print(*paths, sep="\n")
        return 0
    effort = QUICK if options.quick else FULL
    if options.restarts is not None:
        effort = replace(effort, restarts=options.restarts)
    results: list[Result] = []
    for number, path in enumerate(paths, 1):
        print(f"[{number}/{len(paths)}] {path.name}", file=sys.stderr)
        model = describe(path)
        model = replace(model, input_shapes=model.input_shapes | dict(options.shape))
        expected = model.expectation(effort.checked_runs)
        for threads in options.threads:
            results += measure(path, expected, options.engines, threads, effort)
    for threads in options.threads:
        print(report([result for result in results if result.threads == threads]), end="\n\n")
    if options.json:
        options.json.write_text(json.dumps([asdict(result) for result in results], indent=1))
    return 0 if all(result.counts for result in results if result.engine == "linnet") else 1


if __name__ == "__main__":
    sys.exit(main())
