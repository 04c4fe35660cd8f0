// A filter of the program's gets a preface that lets the run-time's own calls pass, by their
// address. That is the same in every process, so it holds after an exec too.
#include <linux/filter.h>
#include <linux/seccomp.h>

#include "collector/translator/runtime/syscalls/syscalls.h"

#define ADDRESS_OFFSET offsetof(struct seccomp_data, instruction_pointer)

static long install(struct td_guest_thread *thread, struct td_system_call *call)
{
	const struct sock_filter preface[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, ADDRESS_OFFSET + 4),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 4),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, ADDRESS_OFFSET),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, (uint32_t)(uintptr_t)td_own_calls, 0, 2),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, (uint32_t)(uintptr_t)td_own_calls_end, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_LD | BPF_IMM, 0),
	};
	struct sock_filter code[BPF_MAXINSNS];
	struct sock_fprog program;
	if (!td_peek(&program, call->arguments[2], sizeof(program)) || !program.len ||
	    program.len > BPF_MAXINSNS - TD_COUNT(preface) ||
	    !td_peek(code + TD_COUNT(preface), (uintptr_t)program.filter,
		     program.len * sizeof(*code)))
		return td_pass(thread, call);
	td_copy_bytes(code, preface, sizeof(preface));
	program = (struct sock_fprog){ (uint16_t)(program.len + TD_COUNT(preface)), code };
	call->arguments[2] = (uintptr_t)&program;
	return td_pass(thread, call);
}

long td_seccomp(struct td_guest_thread *thread, struct td_system_call *call)
{
	bool is_prctl = call->number == SYS_prctl;
	uint32_t mode = (uint32_t)call->arguments[is_prctl];
	if (mode == (is_prctl ? SECCOMP_MODE_FILTER : SECCOMP_SET_MODE_FILTER))
		return install(thread, call);
	// Libraries ask whether there is seccomp by a call with flags that must fail.
	if (mode != (is_prctl ? SECCOMP_MODE_STRICT : SECCOMP_SET_MODE_STRICT) ||
	    (!is_prctl && (call->arguments[1] || call->arguments[2])))
		return td_pass(thread, call);
	thread->has_strict_seccomp = true;
	return 0;
}
