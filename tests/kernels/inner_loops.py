"""Reads the kernels' hot loops as GCC and Clang compile them for each instruction set.

Fails if a loop keeps vectors on the stack, or if llvm-mca puts a NEON matrix tile too far from the
multiplier's peak. Needs gcc, clang, aarch64-linux-gnu-gcc and llvm-mca-19: earlier versions lack
models of these cores.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[2] / "src"
INTEGER_KERNELS = ["integer_matrix.c", "integer_depthwise.c", "integer_winograd.c"]
KERNELS = ["matrix.c", "paired.c", "depthwise.c", *INTEGER_KERNELS]
AVX2 = ["-mavx2", "-mfma", "-mf16c", "-mbmi2"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
X86_COMPILERS = [["gcc"], ["clang"]]
ARM_COMPILERS = [
    ["aarch64-linux-gnu-gcc", "-fno-schedule-insns"],
    ["clang", "--target=aarch64-linux-gnu"],
]
# The name, the header and the flags. A set whose header has another name has only integer kernels.
INSTRUCTION_SETS = [
    ("avx2", "avx2", AVX2),
    ("avxvnni", "avx2", [*AVX2, "-mavxvnni", "-DHAS_VNNI"]),
    ("avx512", "avx512", AVX512),
    ("avx512vnni", "avx512", [*AVX512, "-mavx512vnni", "-DHAS_VNNI"]),
    ("neon", "neon", []),
    ("neondot", "neon", ["-march=armv8.2-a+dotprod"]),
    ("neoni8mm", "neon", ["-march=armv8.2-a+dotprod+i8mm"]),
]

FEWEST_MULTIPLIES = 4  # loops with fewer wait on latency, and serve only leftovers
MULTIPLY = re.compile(r"^({vex}\s+)?(vfmadd|vpmaddwd|vpdp|fmla|smlal|sdot|smmla)")
FLOAT_MULTIPLY = re.compile(r"^fmla")
# A bare [x29] is no spill: as a frame pointer, that register points at the frame record.
VECTOR_ON_STACK = re.compile(r"%[yz]mm.*\(%rsp|\(%rsp.*%[yz]mm|\bq\d+,.*\[(sp|x29,)")
BRANCH = re.compile(r"^(j\w+|b\.?\w\w|b|[ct]bn?z)\s.*?(\.L\w+)$")

# A big and a little core, and the tile that does most of the work on them.
CORES = ["cortex-a710", "cortex-a510"]
MAIN_TILE = re.compile(r"multiply_5x4_fold1")
LEAST_SHARE_OF_PEAK = 0.85


@dataclass
class Loop:
    function: str
    instructions: list[str]

    def matching(self, pattern: re.Pattern[str]) -> list[str]:
        return [line for line in self.instructions if pattern.search(line)]


def compile_kernel(isa: str, header: str, compiler: list[str], kernel: str) -> str:
    flags = ["-O2", "-ffp-contract=off", "-fno-math-errno", "-fPIC", f"-I{SOURCES}", "-S", "-o-"]
    macros = [f"-DSIMD_NAME={isa}", f'-DSIMD_HEADER="{header}.h"']
    source = SOURCES / "backends/cpu/kernels" / kernel
    return subprocess.check_output([*compiler, *flags, *macros, source], text=True)


def straight_loops(assembly: str) -> Iterator[Loop]:
    """The loops with no branch inside."""
    function, label, block = "", "", list[str]()
    for raw in assembly.splitlines():
        line = re.sub(r"\s*(//|# |#[A-Z]).*", "", raw).strip()
        if line.endswith(":") and line.startswith(".L"):
            label, block = line[:-1], []
        elif line.endswith(":"):
            function = line[:-1]
        elif branch := BRANCH.match(line):
            if branch[2] == label:
                yield Loop(function, block)
            label, block = "", []
        elif line and not line.startswith("."):
            block.append(line)


def cycles(instructions: list[str], core: str) -> int:
    command = ["llvm-mca-19", "-mtriple=aarch64", f"-mcpu={core}", "-iterations=50"]
    report = subprocess.check_output(command, input="\n".join(instructions), text=True)
    return int(re.findall(r"Total Cycles:\s+(\d+)", report)[0])


def share_of_peak(loop: Loop, core: str) -> float:
    """The peak is the rate of as many independent multiplies with nothing between them."""
    count = len(loop.matching(MULTIPLY))
    multiplies = [f"fmla v{i % 24}.4s, v30.4s, v31.s[0]" for i in range(count)]
    return cycles(multiplies, core) / cycles(loop.instructions, core)


def check(isa: str, header: str, compiler: list[str], verbose: bool) -> Iterator[bool]:
    where = f"{isa} {compiler[0]}"
    loops = [
        loop
        for kernel in (KERNELS if isa == header else INTEGER_KERNELS)
        for loop in straight_loops(compile_kernel(isa, header, compiler, kernel))
        if len(loop.matching(MULTIPLY)) >= FEWEST_MULTIPLIES
    ]
    yield bool(loops)
    for loop in loops:
        spills = loop.matching(VECTOR_ON_STACK)
        if spills or verbose:
            multiplies = len(loop.matching(MULTIPLY))
            print(f"{where} {loop.function}: {multiplies} multiplies, {len(spills)} spills")
        yield not spills

    tiles = {loop.function for loop in loops if isa == "neon" and MAIN_TILE.match(loop.function)}
    for tile in sorted(tiles):
        longest = max(
            (loop for loop in loops if loop.function == tile and loop.matching(FLOAT_MULTIPLY)),
            key=lambda x: len(x.instructions),
        )
        for core in CORES:
            share = share_of_peak(longest, core)
            print(f"{where} {tile} on {core}: {share:.0%} of peak")
            yield share >= LEAST_SHARE_OF_PEAK


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--isa", help="check this instruction set alone")
    parser.add_argument("--verbose", action="store_true", help="list every loop")
    arguments = parser.parse_args()
    results = [
        result
        for isa, header, flags in INSTRUCTION_SETS
        if arguments.isa in (None, isa)
        for compiler in (ARM_COMPILERS if header == "neon" else X86_COMPILERS)
        for result in check(isa, header, [*compiler, *flags], arguments.verbose)
    ]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
