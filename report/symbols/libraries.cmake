# What naming and disassembling link to.
