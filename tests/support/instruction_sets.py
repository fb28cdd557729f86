"""The values of LINNET_ISA in this build. One that the CPU lacks stands for a lesser one."""

import linnet

INSTRUCTION_SETS = [device.description for device in linnet.devices("cpu")]

# These differ from another set in their integer kernels alone.
_DOT_PRODUCTS = ("vnni", "dot", "i8mm")
FLOAT_INSTRUCTION_SETS = [name for name in INSTRUCTION_SETS if not name.endswith(_DOT_PRODUCTS)]
