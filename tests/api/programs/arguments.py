"""Runs inside GDB: prints each frame's arguments at the first signal, as a line of JSON."""

import json

import gdb


def shown(symbol, frame):
    try:
        return symbol.value(frame).format_string(symbols=False, deref_refs=True)
    except gdb.error:
        return "<optimized out>"


def frames():
    frame = gdb.newest_frame()
    while frame:
        if frame.type() in (gdb.NORMAL_FRAME, gdb.INLINE_FRAME) and frame.function():
            block = frame.block()
            while not block.function:
                block = block.superblock
            yield [frame.name(),
                   {each.name: shown(each, frame) for each in block if each.is_argument}]
        frame = frame.older()


gdb.execute("run")
print("frames", json.dumps(list(frames())))
