#include "collector/translator/runtime/signals/context.h"

#include "collector/translator/runtime/code/cache.h"
#include "collector/translator/runtime/switch.h"

static const uint8_t places[TD_REGISTER_COUNT] = { REG_RAX, REG_RCX, REG_RDX, REG_RBX,
						   REG_RSP, REG_RBP, REG_RSI, REG_RDI,
						   REG_R8,  REG_R9,  REG_R10, REG_R11,
						   REG_R12, REG_R13, REG_R14, REG_R15 };

// It is the lowest of the selectors in REG_CSGSFS.
static void set_code_segment(struct td_signal_context *context, uint16_t selector)
{
	greg_t *selectors = &context->machine.gregs[REG_CSGSFS];
	*selectors = (*selectors & ~(greg_t)UINT16_MAX) | selector;
}

static uint16_t own_segment(void)
{
	uint16_t selector;
	__asm__("mov %%cs, %0" : "=r"(selector));
	return selector;
}

void td_context_use_own_segment(struct td_signal_context *context)
{
	set_code_segment(context, own_segment());
}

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
	uint16_t segment = (uint16_t)values[REG_CSGSFS];
	thread->foreign_segment = segment == own_segment() ? 0 : segment;
}

void td_context_load(struct td_signal_context *context, const struct td_guest_thread *thread)
{
	greg_t *values = context->machine.gregs;
	for (unsigned i = 0; i < TD_REGISTER_COUNT; i++)
		values[places[i]] = (greg_t)thread->registers[i];
	values[REG_EFL] = (greg_t)thread->flags;
	values[REG_RIP] = (greg_t)thread->pc;
	set_code_segment(context, thread->foreign_segment ?: own_segment());
}

void td_context_redispatch(struct td_signal_context *context, const struct td_guest_thread *thread)
{
	greg_t *values = context->machine.gregs;
	values[REG_RIP] = (greg_t)td_redispatch;
	values[REG_RSP] = (greg_t)thread->stack;
	values[REG_EFL] = TD_PLAIN_FLAGS;
	td_context_use_own_segment(context);
}
