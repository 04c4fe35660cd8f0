"""Prepares GDB for a trace. `tracedepot gdb` puts it beside the trace's files: see files.h.

This text is the same for every trace, and no name from one becomes part of a command.
"""
import os
import re
import sys

import gdb

MOCK_STACK_PREFIX = 0xfa4e  # as in trace/replay/debugger/mock_stack.h
NO_VALUES = "needs values, and a trace has only the path that was taken"
# The letters are those of enum td_gdb_command.
RESUMING = {"step": "s", "next": "n", "nexti": "i", "until": "u", "continue": "c",
            "stepi": "", "advance": ""}
NO_COMMAND = ("c", 0)  # as for -exec-continue, which runs no hook


def quoted(path: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", path) + '"'


def quietly(command: str) -> None:
    gdb.execute(command, to_string=True)


def use_files(folder: str) -> None:
    # GDB trusts the scripts in debug files, in whichever languages it was built with.
    has_local_init = gdb.parameter("auto-load local-gdbinit")
    for setting in ("auto-load off", f"auto-load local-gdbinit {has_local_init:d}",
                    "debuginfod enabled off", "sysroot",
                    "non-stop off", "remotetimeout 600", "print thread-events off",
                    "may-call-functions off", "breakpoint condition-evaluation host"):
        quietly(f"set {setting}")
    gdb.set_parameter("debug-file-directory",
                      f"{folder}/debug:{gdb.parameter('debug-file-directory')}")
    if os.path.isdir(f"{folder}/relative"):
        quietly(f"directory {quoted(folder + '/relative/_/_/_')}")
    if os.path.isdir(f"{folder}/source"):
        if not os.path.isdir(f"{folder}/source/usr/include"):
            quietly("set substitute-path /usr/include /usr/include")
        quietly(f"set substitute-path / {quoted(folder + '/source')}")


def use_own_printers() -> None:
    """GDB would load libstdc++'s for the library's path. These are the user's, not the trace's."""
    sys.path.append("/usr/share/gcc/python")
    try:
        from libstdcxx.v6 import register_libstdcxx_printers
    except ImportError:
        return
    if not any(getattr(each, "name", "") == "libstdc++-v6" for each in gdb.pretty_printers):
        register_libstdcxx_printers(None)


class MadeUp:
    """Shows as unavailable an address that GDB has computed from the mock stack pointer."""

    def to_string(self) -> str:
        return "<unavailable>"

    @staticmethod
    def choose(value: gdb.Value) -> "MadeUp | None":
        kind = value.type.strip_typedefs()
        try:
            if kind.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
                value = value.referenced_value().address
            elif kind.code not in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_INT) or kind.sizeof != 8:
                return None
            is_mock = value is not None and int(value) >> 48 & 0xffff == MOCK_STACK_PREFIX
            return MadeUp() if is_mock else None
        except gdb.error:
            return None


def send(packet: str) -> str:
    """The stub's reply, or nothing if GDB is not connected."""
    connection = gdb.selected_inferior().connection
    if not isinstance(connection, gdb.RemoteTargetConnection):
        return ""
    return (connection.send_packet(packet) or b"").decode()


def thread_id(thread: gdb.InferiorThread) -> int:
    return thread.ptid[1] or thread.ptid[2]


def count_real_frames(frame: gdb.Frame) -> int:
    """How many of the trace's real frames lie within this one."""
    count, inner = 0, gdb.newest_frame()
    while inner != frame:
        is_running_restorer = inner.type() == gdb.SIGTRAMP_FRAME and not inner.newer()
        count += inner.type() == gdb.NORMAL_FRAME or is_running_restorer
        inner = inner.older()
    # The trace has no frame for what GDB shows of a tail call or a signal, but for their callee.
    return count - (count and frame.type() in (gdb.TAILCALL_FRAME, gdb.SIGTRAMP_FRAME))


def count_inlining(frame: gdb.Frame) -> int:
    return 1 + count_inlining(frame.older()) if frame.type() == gdb.INLINE_FRAME else 0


def is_in_reverse() -> bool:
    """The parameter itself stays as it is during a command such as reverse-next."""
    return gdb.execute("show exec-direction", to_string=True).startswith("Reverse")


def aim_at_line(letter: str) -> bool:
    """Whether a step backwards can go straight to a line's start, and GDB would stop there."""
    if not is_in_reverse() or gdb.parameter("scheduler-locking") == "on":
        return False
    goal = send(f"Qtracedepot.line:{letter};{thread_id(gdb.selected_thread()):x},"
                f"{count_inlining(gdb.newest_frame()):x}")
    if not goal.startswith("=") or not goal[1:]:
        return False
    address = int(goal[1:], 16)
    here, there = gdb.find_pc_line(gdb.newest_frame().pc()), gdb.find_pc_line(address)
    statements = there.symtab and there.line and there.symtab.linetable().line(there.line)
    return (any(entry.pc == address for entry in statements or ())
            and (there.line != here.line or address == here.pc))


class Replay:
    """Tells the stub what a command is after, and looks at a stop as at a tracepoint's frame.

    Only in such a frame does GDB show unknown memory as <unavailable> and not as an error. It
    cannot resume from one, and no hook runs before -exec-continue, so editors go without.
    """

    def __init__(self) -> None:
        self.uses_frame = not is_driven_by_editor()
        self.is_in_frame = False
        self.has_values = False
        self.command = NO_COMMAND

    def look(self) -> None:
        """After a stop, or a monitor command."""
        state = send("qtracedepot.state")
        if not state:
            return
        thread, has_jumped, self.has_values = (int(field, 16) for field in state.split(","))
        if has_jumped:
            quietly("maintenance flush register-cache")
            quietly("maintenance flush dcache")
            next(each for each in gdb.selected_inferior().threads()
                 if thread_id(each) == thread).switch()
            self.set_frame(False)
        self.set_frame(self.uses_frame and not self.has_values)
        if has_jumped:
            gdb.execute("frame 0")

    def set_frame(self, is_wanted: bool) -> None:
        if is_wanted != self.is_in_frame and gdb.selected_thread():
            level = gdb.selected_frame().level()
            quietly("tfind 0" if is_wanted else "tfind none")
            if level:
                quietly(f"select-frame level {level}")
        self.is_in_frame = is_wanted

    def prepare(self, letter: str) -> None:
        """Before a command that resumes."""
        if not gdb.selected_thread() or self.command[0] == "f":
            return
        if letter in ("s", "n") and not gdb.newest_frame().name():
            raise gdb.GdbError('GDB cannot step through a function without a symbol. Leave it, or '
                               'a frame further "up", with "reverse-finish" or "finish".')
        self.set_frame(False)
        if letter in ("s", "n", "i") and self.has_values:
            # A step compares frames by their addresses, which must be the mock ones throughout.
            send(f"Qtracedepot.leave:{thread_id(gdb.selected_thread()):x}")
            quietly("maintenance flush register-cache")
        if letter in ("s", "n") and aim_at_line(letter):
            letter += "<"
        self.command = (letter, count_inlining(gdb.newest_frame()))
        # The command may yet be refused.
        gdb.post_event(self.forget)

    def recover(self) -> None:
        """A command that was refused has left the frame, and come to no stop."""
        thread = gdb.selected_thread()
        if self.uses_frame and not self.is_in_frame and thread and thread.is_stopped():
            self.look()

    def forget(self) -> None:
        self.command = NO_COMMAND

    def announce(self, _: object = None) -> None:
        letter, inlined = self.command
        self.forget()
        addresses = list_breakpoints() if letter else ()
        if gdb.selected_thread():
            send(f"Qtracedepot.command:{letter};{thread_id(gdb.selected_thread()):x},"
                 f"{inlined:x}" + "".join(f";{address:x}" for address in addresses))

    def add_editor(self) -> None:
        self.uses_frame = False
        self.set_frame(False)


class Finish(gdb.Command):
    """Execute until the selected stack frame returns or, in reverse, until just before its call.

    A trace does not have the value that is returned."""

    def __init__(self, name: str) -> None:
        # GDB's own prints 0 for a result that is unavailable. In reverse, it goes to the last entry
        # of the innermost function: wrong in a recursion, and for an outer or inlined frame.
        super().__init__(name, gdb.COMMAND_RUNNING, gdb.COMPLETE_NONE)
        self.name = name

    def invoke(self, argument: str, from_tty: bool) -> None:
        if not gdb.selected_thread():
            raise gdb.GdbError("The program is not being run.")
        frame = gdb.selected_frame()
        if argument not in ("", "&"):
            raise gdb.GdbError(f'The "{self.name}" command does not take any arguments.')
        if not frame.older():
            raise gdb.GdbError(f'"{self.name}" not meaningful in the outermost frame.')
        is_backward = self.name != "finish" or is_in_reverse()
        goal = send(f"Qtracedepot.aim:{thread_id(gdb.selected_thread()):x},{is_backward:x};"
                    f"{count_real_frames(frame):x},{count_inlining(frame):x}")
        if not goal.startswith("="):
            raise gdb.GdbError("The server did not say where this frame is left.")
        if from_tty:
            shown = gdb.execute("frame", to_string=True).partition("\n")[0]
            gdb.write(f"Run {'back to call of' if is_backward else 'till exit from'} {shown}\n")
        replay.prepare("f" if goal[1:] else "c")
        command = f"advance *{int(goal[1:], 16):#x}" if goal[1:] else "continue"
        direction = "reverse" if is_backward else "forward"
        try:
            gdb.execute(f"with exec-direction {direction} -- {command} {argument}")
        finally:
            replay.forget()


def is_driven_by_editor() -> bool:
    with open("/proc/self/cmdline", "rb") as file:
        return bool(re.search(rb"\0--?(i|int\w*|ui)[=\0]mi", file.read()))


def is_watchpoint(point: gdb.Breakpoint) -> bool:
    return point.type in (gdb.BP_WATCHPOINT, gdb.BP_HARDWARE_WATCHPOINT,
                          gdb.BP_READ_WATCHPOINT, gdb.BP_ACCESS_WATCHPOINT)


def list_breakpoints() -> set[int]:
    """The addresses of the user's. Python is not shown those of dprintf."""
    rows = re.findall(r"^[\d.]+ +(?:dprintf +\w+ +)?y +(0x[\da-f]+)",
                      gdb.execute("info breakpoints", to_string=True), re.M)
    return {int(address, 16) for address in rows} | {
        location.address for point in gdb.breakpoints() if point.enabled
        and not is_watchpoint(point) for location in point.locations if location.enabled}


def needs_values(condition: str) -> bool:
    """Whether it has more than constants and GDB's own variables and functions."""
    registers = {each.name for each in gdb.selected_inferior().architecture().registers()}
    registers |= {"sp", "fp", "ps"}
    names = re.findall(r"\$?\b[A-Za-z_]\w*", re.sub(r'"(\\.|[^"])*"', "", condition))
    return any(name[0] != "$" or name[1:] in registers - {"rip"} for name in names)


def check_breakpoint(point: gdb.Breakpoint) -> None:
    if point.enabled and (is_watchpoint(point) or needs_values(point.condition or "")):
        what = "a watchpoint" if is_watchpoint(point) else "its condition"
        gdb.write(f"tracedepot: breakpoint {point.number} is disabled: {what} {NO_VALUES}.\n",
                  gdb.STDERR)
        point.enabled = False


class Hook(gdb.Command):
    """What tracedepot's hooks run."""

    def __init__(self) -> None:
        super().__init__("tracedepot-hook", gdb.COMMAND_MAINTENANCE)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if argument in RESUMING:
            replay.prepare(RESUMING[argument])
        elif argument.endswith("watch"):
            raise gdb.GdbError(f"tracedepot: a watchpoint {NO_VALUES}.")
        elif argument == "edit":
            # GDB would give the file's name to a shell.
            raise gdb.GdbError("tracedepot: a trace's source cannot be edited.")
        else:
            others = {"stop": replay.look, "monitor": replay.announce, "new-ui": replay.add_editor}
            others[argument]()


def define(hook: str, event: str) -> None:
    quietly(f"define {hook}\ntracedepot-hook {event}\nend")


replay = Replay()
use_files(os.path.dirname(os.path.abspath(__file__)))
use_own_printers()
gdb.pretty_printers.insert(0, MadeUp.choose)
gdb.events.before_prompt.connect(replay.recover)
gdb.events.cont.connect(replay.announce)
gdb.events.breakpoint_created.connect(check_breakpoint)
gdb.events.breakpoint_modified.connect(check_breakpoint)
Hook()
Finish("finish")
Finish("reverse-finish")
for hooked in (*RESUMING, "watch", "rwatch", "awatch", "edit", "stop", "monitor", "new-ui"):
    define(f"hook-{hooked}", hooked)
define("hookpost-monitor", "stop")
