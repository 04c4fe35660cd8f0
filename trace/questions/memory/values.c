#include "trace/questions/memory/values.h"

#include "trace/questions/stack.h"

static void write_arguments(struct td_json *json, const struct td_argument_list *arguments)
{
	td_json_begin_array(json, "arguments");
	td_vec_each (argument, &arguments->list) {
		td_json_begin_object(json, NULL);
		td_json_string(json, "name", argument->name);
		td_json_string(json, "value", argument->value);
		td_json_end_object(json);
	}
	td_json_end_array(json);
}

void td_json_valued_stack(struct td_json *json, const struct td_backtrace *stack,
			  const struct td_failure_values *values)
{
	if (values->has_fault_address)
		td_json_address(json, "faultAddress", values->fault_address);
	td_json_begin_array(json, "stack");
	for (size_t i = 0; i < stack->frames.count; i++) {
		td_json_begin_object(json, NULL);
		td_backtrace_write_members(&stack->frames.items[i], json);
		if (i < values->frames.count && values->frames.items[i].is_known)
			write_arguments(json, &values->frames.items[i].arguments);
		td_json_end_object(json);
	}
	td_json_end_array(json);
}
