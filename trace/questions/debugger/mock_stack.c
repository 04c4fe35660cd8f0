// Made-up registers and words of the stack, for a debugger to unwind.
#include "trace/replay/debugger/mock_stack.h"

#include "trace/index/stack/stack.h"
#include "trace/questions/debugger/moment.h"

#define DEFAULT_LIMIT 200

static struct td_error *write_stack(struct td_json *json, const struct td_replay_thread *thread,
				    uint64_t index, struct td_mock_stack *stack)
{
	static const char *const names[TD_DWARF_REGISTERS] = {
		"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8",
		"r9",  "r10", "r11", "r12", "r13", "r14", "r15", "rip",
	};
	TD_TRY(td_mock_stack_at(thread, index, stack));
	td_json_begin_object(json, NULL);
	td_json_begin_object(json, "registers");
	for (unsigned i = 0; i < TD_DWARF_REGISTERS; i++)
		if (stack->known >> i & 1)
			td_json_address(json, names[i], stack->registers[i]);
	td_json_end_object(json);
	td_json_begin_array(json, "words");
	td_vec_each (word, &stack->words) {
		td_json_begin_object(json, NULL);
		td_json_address(json, "address", word->address);
		td_json_address(json, "value", word->value);
		td_json_end_object(json);
	}
	td_json_end_array(json);
	td_json_address(json, "end", stack->end);
	td_json_address(json, "top", stack->top);
	td_json_end_object(json);
	return NULL;
}

static struct td_error *answer_mock_stack(const struct td_query *query)
{
	struct td_replay_thread thread;
	uint64_t index = 0;
	TD_TRY(td_read_point(query, &thread, &index));
	struct td_mock_stack stack = { td_get_u64(query->args, "limit", DEFAULT_LIMIT) };
	struct td_error *err = write_stack(&(struct td_json){ query->out }, &thread, index, &stack);
	td_vec_free(&stack.words);
	return err;
}

static const struct td_parameter parameters[] = {
	{ "at", TD_INTEGER, INT64_MIN, INT64_MAX },
	{ "limit", TD_INTEGER, 1, TD_MAX_STACK_DEPTH },
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_mock_stack_question = {
	.path = "/v1/traces/{id}/threads/{tid}/mock-stack",
	.parameters = parameters,
	.formats = TD_CHOICES("json"),
	.on_pt = answer_mock_stack,
};
