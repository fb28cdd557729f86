"""The exporter's command line."""

import argparse
from pathlib import Path

import torch

from . import seeded, trained

parser = argparse.ArgumentParser(
    "python -m bench.exports",
    description="Writes models as ONNX files, unless they are there, and prints their paths.",
    epilog=f"A NAME is a trained model on Hugging Face, or one of {', '.join(seeded.DESIGNS)}.",
)
parser.add_argument("names", nargs="*", metavar="NAME", help="default: all seeded architectures")
parser.add_argument(
    "--folder", type=Path, default=Path("build/exports"), help="default: %(default)s"
)
options = parser.parse_args()

options.folder.mkdir(parents=True, exist_ok=True)
for name in options.names or seeded.DESIGNS:
    path = options.folder / f"{name.replace('/', '_')}.onnx"
    if not path.exists():
        with torch.no_grad():
            (seeded.build(name) if name in seeded.DESIGNS else trained.load(name)).write(path)
    print(path, flush=True)
