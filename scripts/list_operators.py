"""Prints docs/operators.md from the readers' tables: `list_operators.py > docs/operators.md`."""

import re
import textwrap
from collections.abc import Iterable
from pathlib import Path

FORMATS = Path(__file__).resolve().parents[1] / "src/formats"

# A table's row starts with the operator's name. TFLite's refused ones have nothing after that.
ROW = re.compile(r'\{"([\w.]+)"([,}])')

INTRODUCTION = """\
# Supported operators

`scripts/list_operators.py` writes this page from the readers' tables. Loading a model lists every
operator and feature in it that Linnet cannot run. [onnx.md](onnx.md) and [tflite.md](tflite.md)
describe the limits within an operator.
"""


def rows(path: Path, table: str) -> list[tuple[str, str]]:
    bodies = re.findall(rf"{table}\[\] = \{{(.*?)\n\}};", path.read_text(), re.DOTALL)
    return [row for body in bodies for row in ROW.findall(body)]


def onnx_tables() -> dict[str, list[str]]:
    """The names by family, which is the name of the source file."""
    tables = {path.stem: rows(path, r"onnx_\w+_operators") for path in FORMATS.glob("onnx/*.c")}
    return {
        family: [name for name, _ in found] for family, found in sorted(tables.items()) if found
    }


def listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names))


def onnx_section() -> str:
    prefix, tables = "com.microsoft.", onnx_tables()
    lines = [f"## ONNX: {sum(map(len, tables.values()))} operators", ""]
    lines += ["| Family | Default domain | `com.microsoft` |", "| --- | --- | --- |"]
    for family, names in tables.items():
        standard = listed(name for name in names if not name.startswith(prefix))
        microsoft = listed(name.removeprefix(prefix) for name in names if name.startswith(prefix))
        lines.append(f"| {family} | {standard} | {microsoft} |")
    return "\n".join(lines)


def tflite_builtins(refused: bool = False) -> list[str]:
    found = rows(FORMATS / "tflite/operators.c", "builtins")
    return [name for name, end in found if (end == "}") == refused]


def tflite_customs() -> list[str]:
    return [name for name, _ in rows(FORMATS / "tflite/operators.c", "customs")]


def tflite_section() -> str:
    supported, customs = tflite_builtins(), tflite_customs()
    paragraphs = [
        f"## TFLite: {len(supported) + len(customs)} operators",
        f"**Builtin:** {listed(supported)}",
        f"**Custom:** {listed(customs)}",
        f"**Refused:** {listed(tflite_builtins(refused=True))}",
    ]
    return "\n\n".join(textwrap.fill(paragraph, 100) for paragraph in paragraphs)


def page() -> str:
    return f"{INTRODUCTION}\n{onnx_section()}\n\n{tflite_section()}\n"


if __name__ == "__main__":
    print(page(), end="")
