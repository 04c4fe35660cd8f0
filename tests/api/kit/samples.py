"""Ready-made programs. Each runs for ever."""

from .bundle import per_thread_bundle
from .executor import record
from .program import assemble

DEMO = """
FUNCTION _start
    xor %ebp, %ebp
    call main
    hlt
END _start

FUNCTION main
1:  mov $3, %ecx
    call parse
    test %eax, %eax
    jz 2f
    call *{ax}                  # to walk print _ZN4shop4Cart3addEi
2:  add $1, %ebx
    jmp 1b
END main

FUNCTION parse
1:  add $1, %esi
    cmp $10, %esi
    jne 1b                      # taken 0.8
    ret
END parse

FUNCTION walk
    test %edi, %edi
    jz 1f                       # taken 0.3
    call walk
    inc %eax
1:  ret
END walk

FUNCTION print
    mov $1, %eax
    {syscall}
    jmp parse
END print

FUNCTION _ZN4shop4Cart3addEi
    imul $7, %edi, %eax
    jmp *{ax}                   # to parse walk
END _ZN4shop4Cart3addEi

FUNCTION never_called
    ret
END never_called
"""

LIBRARY = """
FUNCTION checksum
1:  xor %edi, %eax
    dec %esi
    jnz 1b                      # taken 0.7
    ret
END checksum
"""

LIBRARY_USER = """
FUNCTION _start
1:  mov $4, %esi
    call checksum@PLT
    test %eax, %eax
    jz 1b
    nop
    jmp 1b
END _start
"""

KERNEL = """
FUNCTION _start
1:  call schedule
    pause
    jmp 1b
END _start

FUNCTION schedule
1:  call pick_next_task
    test %rax, %rax
    jz 1b
    ret
END schedule

FUNCTION pick_next_task
    mov %rdi, %rax
    ret
END pick_next_task

FUNCTION timer_interrupt
    push %rax
    call pick_next_task
    pop %rax
    iretq
END timer_interrupt
"""


def demo(name="demo", *, bits=64, mark=None, **options):
    """Loops, recursion, indirect and tail calls, a system call, and the C++ shop::Cart::add.

    Each `mark` gives a file and a build id of its own, which a shared daemon has not yet seen.
    """
    source = DEMO.format(ax="%rax" if bits == 64 else "%eax",
                         syscall="syscall" if bits == 64 else "int $0x80")
    if mark is not None:
        source += f'.data\n.asciz "{mark}"\n'
    return assemble(source, name, bits=bits, **options)


def library():
    return assemble(LIBRARY, "libsum.so", link="shared")


def library_user():
    """A position-independent program that calls library() through its PLT."""
    return assemble(LIBRARY_USER, "sum", link="pie", libraries=(library(),))


def kernel():
    """Stands in for vmlinux. Its interrupt handler is timer_interrupt."""
    return assemble(KERNEL, "vmlinux", link="kernel")


def small_bundle(count=2000, *, mark=None, **options):
    """demo() as thread 100 of process 100. The result's `thread` knows what ran."""
    thread = record(demo(mark=mark), count, **{"psb_period": 256, **options})
    bundle = per_thread_bundle(thread)
    bundle.thread = thread
    return bundle
