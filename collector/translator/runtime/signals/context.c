#include "collector/translator/runtime/signals/context.h"

#include "collector/translator/runtime/code/cache.h"
#include "collector/translator/runtime/switch.h"

static const uint8_t places[TD_REGISTER_COUNT] = { REG_RAX, REG_RCX, REG_RDX, REG_RBX,
						   REG_RSP, REG_RBP, REG_RSI, REG_RDI,
						   REG_R8,  REG_R9,  REG_R10, REG_R11,
						   REG_R12, REG_R13, REG_R14, REG_R15 };

void td_context_save(const struct td_signal_context *context, struct td_guest_thread *thread,
		     unsigned loaded)
{
	const greg_t *values = context->machine.gregs;
	for (unsigned i = 0; i < TD_REGISTER_COUNT; i++)
		if (!(TD_LOADED_BOTH & ~loaded & 1U << i))
			thread->registers[i] = (uint64_t)values[places[i]];
	if (!(loaded & 1U << TD_R11))
		thread->cursor = td_pointer((uint64_t)values[REG_R11]);
	thread->flags = (uint64_t)values[REG_EFL];
}

void td_context_load(struct td_signal_context *context, const struct td_guest_thread *thread)
{
	greg_t *values = context->machine.gregs;
	for (unsigned i = 0; i < TD_REGISTER_COUNT; i++)
		values[places[i]] = (greg_t)thread->registers[i];
	values[REG_EFL] = (greg_t)thread->flags;
	values[REG_RIP] = (greg_t)thread->pc;
}

void td_context_redispatch(struct td_signal_context *context, const struct td_guest_thread *thread)
{
	greg_t *values = context->machine.gregs;
	values[REG_RIP] = (greg_t)td_redispatch;
	values[REG_RSP] = (greg_t)thread->stack;
	values[REG_EFL] = TD_PLAIN_FLAGS;
}
