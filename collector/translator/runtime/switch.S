// See switch.h.
#include <sys/syscall.h>

#include "collector/translator/runtime/layout.h"

#define LABEL(name) .globl name; name:
#define AT(offset) %gs:offset
#define REGISTER(number) %gs:TD_AT_REGISTER(number)
#define START_STACK_BYTES 65536

// Applies a macro to each register that translated code leaves to the program, but %rsp.
.macro each_register action
	\action rax, 0
	\action rcx, 1
	\action rdx, 2
	\action rsi, 6
	\action rdi, 7
	\action r8, 8
	\action r9, 9
	each_preserved \action
.endm

.macro each_preserved action
	\action rbx, 3
	\action rbp, 5
	\action r12, 12
	\action r13, 13
	\action r14, 14
	\action r15, 15
.endm

.macro save name, number
	mov %\name, REGISTER(\number)
.endm

.macro load name, number
	mov REGISTER(\number), %\name
.endm

.macro load_natively name, number
	mov TD_AT_REGISTER(\number)(%r11), %\name
.endm

.macro push_preserved
	.irp name, rbx, rbp, r12, r13, r14, r15
	push %\name
	.endr
	mov %rsp, AT(TD_AT_SAVED_STACK)
.endm

.macro pop_preserved
	mov AT(TD_AT_SAVED_STACK), %rsp
	.irp name, r15, r14, r13, r12, rbp, rbx
	pop %\name
	.endr
.endm

// From a struct td_system_call in %rdi, and a stack pointer in %rsi.
.macro load_call
	mov %rsi, %rsp
	mov (%rdi), %rax
	mov 16(%rdi), %rsi
	mov 24(%rdi), %rdx
	mov 32(%rdi), %r10
	mov 40(%rdi), %r8
	mov 48(%rdi), %r9
	mov 8(%rdi), %rdi
.endm

	.lcomm start_stack, START_STACK_BYTES
	.text

LABEL(_start)
	mov %rsp, %rdi
	mov $start_stack + START_STACK_BYTES, %esp
	and $-16, %rsp
	call td_start

// A signal that comes in these two is stepped out of, as in the cache.
LABEL(td_return_unmatched)
	mov %r10, -8(%rsp)
	movb $0, AT(TD_AT_RETURN_TOP)
	movzwl %r10w, %ecx
	mov td_entries(, %rcx, 4), %ecx
	lea td_indirect_missed(%rcx), %ecx
	jmp *%rcx

LABEL(td_indirect_missed)
	mov AT(TD_AT_SPILL), %rcx
	mov %r10, AT(TD_AT_TARGET)
	mov $TD_MISSED, %r10d

LABEL(td_enter)
	mov %r11, AT(TD_AT_CURSOR)
	mov %rsp, REGISTER(4)
	mov AT(TD_AT_STACK), %rsp
	pushfq
	popq AT(TD_AT_FLAGS)
	each_register save
	mov %r10, %rsi
	jmp 1f

LABEL(td_redispatch)
	mov AT(TD_AT_STACK), %rsp
	xor %esi, %esi
1:	// Neither the direction nor the alignment check may be set.
	push $2
	popfq
	mov AT(TD_AT_SELF), %rdi
	call td_dispatch

LABEL(td_resume)
	cmpb $0, AT(TD_AT_HAS_SIGNAL)
	jne td_redispatch
	mov %rax, %r10
	each_register load
	pushq AT(TD_AT_FLAGS)
	popfq
	mov AT(TD_AT_CURSOR), %r11
	mov REGISTER(4), %rsp
	jmp *%r10
LABEL(td_resume_end)

LABEL(td_go_native)
	mov %rdi, %r11
	each_register load_natively
	load_natively r10, 10
	pushq TD_AT_FLAGS(%r11)
	popfq
	load_natively rsp, 4
	mov TD_AT_FLAGS(%r11), %r11
	jmp *%rcx

LABEL(td_call_handler)
	ud2

LABEL(td_program_syscall)
	push_preserved
	each_preserved load
	load_call
	xor %ecx, %ecx
LABEL(td_syscall_guard)
	cmpb $0, AT(TD_AT_HAS_SIGNAL)
	jne td_syscall_put_off
LABEL(td_syscall_instruction)
	syscall
	movb $TD_CALL_MADE, AT(TD_AT_OUTCOME)
1:	pop_preserved
	ret
// If the kernel has wound the call back, %rcx is no longer 0.
LABEL(td_syscall_put_off)
	movb $TD_CALL_NOT_MADE, AT(TD_AT_OUTCOME)
	mov $-4, %rax // EINTR
	jrcxz 1b
	movb $TD_CALL_RESTARTS, AT(TD_AT_OUTCOME)
	jmp 1b

LABEL(td_program_clone)
	push_preserved
	mov %rdx, %rbx
	load_call
	syscall
	test %rax, %rax
	jz 1f
	pop_preserved
	ret
1:	mov %rsp, %rsi
	mov TD_AT_STACK(%rbx), %rsp
	mov %rbx, %rdi
	call td_thread_begin

LABEL(td_own_calls)
LABEL(td_own_syscall)
	mov %rdi, %rax
	mov %rsi, %rdi
	mov %rdx, %rsi
	mov %rcx, %rdx
	mov %r8, %r10
	mov %r9, %r8
	mov 8(%rsp), %r9
	syscall
	ret

LABEL(td_exit_thread)
	test %rsi, %rsi
	jz 1f
	movb $1, (%rsi)
1:	mov $SYS_exit, %eax
	syscall

LABEL(td_handler_return)
	mov $SYS_rt_sigreturn, %eax
	syscall
	hlt
LABEL(td_own_calls_end)

LABEL(td_copy_or_fault)
	mov %rdx, %rcx
LABEL(td_copy_instruction)
	rep movsb
LABEL(td_copy_end)
	mov %rcx, %rax
	ret

LABEL(td_save_vectors)
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	movups %xmm\n, 16 * \n(%rdi)
	.endr
	ret

LABEL(td_restore_vectors)
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	movups 16 * \n(%rdi), %xmm\n
	.endr
	ret
