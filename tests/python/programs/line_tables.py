"""Prints a line for each code object of a large module: its first line, its table, and pairs of offset and line."""
import argparse
import dis
import types


def show(code):
    if hasattr(code, "co_lines"):
        table = code.co_linetable
        places = [(at, line) for start, end, line in code.co_lines() if line and start < end for at in (start, end - 2)]
    else:
        table = code.co_lnotab
        places = list(dis.findlinestarts(code))
    print(code.co_firstlineno, "x" + table.hex(), *[number for place in places for number in place])
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            show(constant)


with open(argparse.__file__, encoding="utf-8") as source:
    show(compile(source.read() + "while x:" + "\n" * 5000 + " y = [" + "x," * 400 + "]", "argparse", "exec"))
