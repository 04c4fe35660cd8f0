"""Runs inside GDB: prints the backtrace at each entry to probe(), as a line of JSON."""

import json

import gdb


def frames():
    frame = gdb.newest_frame()
    while frame:
        # GDB makes up frames for tail calls, and shows the kernel's signal frame.
        if frame.type() in (gdb.NORMAL_FRAME, gdb.INLINE_FRAME):
            place = frame.find_sal()
            yield {"function": frame.name(), "file": place.symtab and place.symtab.filename,
                   "line": place.line, "inlined": frame.type() == gdb.INLINE_FRAME}
        frame = frame.older()


gdb.execute("handle SIGUSR1 SIGUSR2 SIGHUP SIGSEGV nostop noprint pass")
gdb.execute("set backtrace past-main on")
gdb.execute("break *probe")
gdb.execute("run")
while gdb.selected_inferior().pid:
    print("backtrace", json.dumps(list(frames())))
    gdb.execute("continue")
