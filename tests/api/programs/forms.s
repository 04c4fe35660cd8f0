# What every program from kit/forms.py begins with. That adds `main`, `data` and `output_path`.
WRITE = 1; MPROTECT = 10; SIGACTION = 13; SIGRETURN = 15; SETITIMER = 38; CREAT = 85
GETUID = 102; SIGALTSTACK = 131; ARCH_PRCTL = 158; EXIT_GROUP = 231
ARCH_SET_GS = 0x1001; ARCH_SET_FS = 0x1002; ARCH_GET_GS = 0x1004
SIGTRAP = 5; SIGALRM = 14; TRAP_TRACE = 2
DATA_BYTES = 512; VECTOR_BYTES = 32 * 64 + 64; STATE_BYTES = 35 * 8
CONTEXT_RSP = 160; CONTEXT_RIP = 168; CONTEXT_FLAGS = 176

# r11 gets the flags, which have the trap flag under ptrace.
.macro SYSTEM_CALL number
	mov $\number, %eax; syscall; and $~0x100, %r11
.endm

.macro SHOW_STATE
	mov %rsp, spare(%rip); lea -128(%rsp), %rsp
	pushq spare(%rip); call show_state; lea 136(%rsp), %rsp
.endm

.macro RESUME_AT label
	push %rax; lea \label(%rip), %rax; mov %rax, resume(%rip); pop %rax
	mov %rsp, resume_rsp(%rip)
.endm

.macro LOCK_PAGE
	lea page(%rip), %rdi; mov $4096, %esi; xor %edx, %edx; SYSTEM_CALL MPROTECT
.endm

.macro SHOW address, bytes
	mov output(%rip), %edi; lea \address, %rsi; mov $\bytes, %edx; SYSTEM_CALL WRITE
.endm

.bss
.balign 4096
page: .skip 4096
signal_stack: .skip 65536
	.skip 65536
stack: .skip 4096
vectors: .skip VECTOR_BYTES
spare: .skip 8
output: .skip 8
resume: .skip 8
resume_rsp: .skip 8

.data
# SA_SIGINFO, SA_RESTORER, SA_ONSTACK and SA_NODEFER
action: .quad handler, 0x4c000004, restorer, 0
# SA_RESTORER and SA_ONSTACK
hail_action: .quad set_timer, 0x0c000000, hail_restorer, 0
timer: .quad 0, 0, 0, 0
delay_us: .byte 0
passes: .byte 3
alternate: .quad signal_stack, 0, 65536

.text
.globl _start
_start:
	mov (%rsp), %rbx
	lea stack(%rip), %rsp
	lea output_path(%rip), %rdi; mov $0600, %esi; SYSTEM_CALL CREAT; mov %eax, output(%rip)
	lea alternate(%rip), %rdi; xor %esi, %esi; SYSTEM_CALL SIGALTSTACK
	.irp signal, 4, 5, 7, 8, 11
	mov $\signal, %edi; lea action(%rip), %rsi; xor %edx, %edx; mov $8, %r10d
	SYSTEM_CALL SIGACTION
	.endr
	.irp which, ARCH_SET_FS, ARCH_SET_GS
	mov $\which, %edi; lea data(%rip), %rsi; SYSTEM_CALL ARCH_PRCTL
	.endr
	jmp hail

# With an argument, a timer interrupts the program at uneven times. Its handler leaves no mark.
hail:
	cmp $1, %rbx; je 1f
	mov $SIGALRM, %edi; lea hail_action(%rip), %rsi; xor %edx, %edx; SYSTEM_CALL SIGACTION
	call set_timer
1:	push $0; popf; jmp main
set_timer:
	addb $37, delay_us(%rip); movzbl delay_us(%rip), %eax; mul %al; shr $9, %eax; inc %eax
	mov %rax, timer+24(%rip)
	xor %edi, %edi; lea timer(%rip), %rsi; xor %edx, %edx; SYSTEM_CALL SETITIMER
	ret
hail_restorer:
	SYSTEM_CALL SIGRETURN
hail_end:

# The first pass has the code translated, and the others find it linked.
finish:
	decb passes(%rip); jnz main
	xor %edi, %edi; SYSTEM_CALL EXIT_GROUP

nothing:
	ret

# Writes a count of words, and then the registers, the red zone, the data and the vectors.
show_state:
	xchg %rax, (%rsp); mov %rax, spare(%rip); pop %rax
	pushf; andq $~0x100, (%rsp)
	.irp r, r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rbx, rdx, rcx, rax
	push %\r
	.endr
	pushq spare(%rip)
	push $(STATE_BYTES + DATA_BYTES + VECTOR_BYTES) / 8
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	.if VECTOR_BITS == 512
	vmovdqu64 %zmm\n, vectors + 64 * \n(%rip)
	.elseif VECTOR_BITS == 256
	vmovdqu %ymm\n, vectors + 64 * \n(%rip)
	.else
	movdqu %xmm\n, vectors + 64 * \n(%rip)
	.endif
	.endr
	.if VECTOR_BITS == 512
	.irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
	vmovdqu64 %zmm\n, vectors + 64 * \n(%rip)
	.endr
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	kmovw %k\n, vectors + 2048 + 8 * \n(%rip)
	.endr
	.endif
	SHOW (%rsp), 8+STATE_BYTES
	SHOW data(%rip), DATA_BYTES
	SHOW vectors(%rip), VECTOR_BYTES
	add $16, %rsp
	.irp r, rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
	pop %\r
	.endr
	popf
	pushq spare(%rip)
	ret

# Writes a count of words, and then the signal, its code and address, and the context.
handler:
	mov %rdx, %rbx; mov %rdi, %r12; mov 8(%rsi), %r13d; mov 16(%rsi), %r14
	# A step within a `rep` has the resume flag if the kernel had a page to bring in.
	cmp $SIGTRAP, %r12; jne 1f; andq $~0x10000, CONTEXT_FLAGS(%rbx)
1:	push %r14; push %r13; push %r12; push $24
	SHOW (%rsp), 32
	SHOW 40(%rbx), 21*8
	add $32, %rsp
	cmp $SIGTRAP, %r12; jne 1f
	cmp $TRAP_TRACE, %r13; jne 1f
	ret
1:	lea page(%rip), %rdi; sub %rdi, %r14; cmp $4096, %r14; jae 1f
	mov $4096, %esi; mov $3, %edx; SYSTEM_CALL MPROTECT
	ret
1:	pushq resume(%rip); popq CONTEXT_RIP(%rbx)
	pushq resume_rsp(%rip); popq CONTEXT_RSP(%rbx)
	ret

restorer:
	SYSTEM_CALL SIGRETURN
