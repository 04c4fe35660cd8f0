#include "trace/replay/values/arguments.h"

#include "base/text.h"
#include "trace/replay/values/render.h"
#include "trace/symbols/die.h"

#define MAX_ARGUMENTS 32
#define MAX_ORIGINS 8
// A caller may have passed on what it was passed.
#define MAX_CALLERS 8
#define MAX_STUBS 3

struct dies {
	TD_VEC(Dwarf_Die) list;
};

// An evaluation in one call, which may reach into its callers.
struct inquiry {
	struct td_live_call *call;
	unsigned depth;
	struct td_error **failure;
};

void td_argument_list_deinit(struct td_argument_list *arguments)
{
	td_vec_each (argument, &arguments->list)
		free(argument->value);
	td_vec_free(&arguments->list);
}

static uint64_t own_address(const struct td_live_call *call)
{
	return td_machine_address(&call->frame->machine) - call->frame->machine.region->bias;
}

struct td_error *td_live_call_open(struct td_live_call *call)
{
	return td_debug_scopes(call->info, call->frame->machine.region->module, own_address(call),
			       &call->scopes);
}

void td_live_call_close(struct td_live_call *call)
{
	td_vec_free(&call->scopes.functions);
}

static bool find_entry_value(void *context, unsigned number, uint64_t *ret);

static struct td_evaluation begin_evaluation(struct inquiry *inquiry, Dwarf_Attribute *attribute)
{
	const struct td_live_call *call = inquiry->call;
	Dwarf_Attribute base;
	struct td_evaluation evaluation = { call->memory, &call->frame->machine, &base };
	Dwarf_Op *ops;
	size_t count;
	evaluation.has_frame_base =
		dwarf_attr(call->scopes.functions.items, DW_AT_frame_base, &base) &&
		dwarf_getlocation_addr(&base, own_address(call), &ops, &count, 1) == 1 &&
		td_evaluate_number(&evaluation, ops, count, &evaluation.frame_base);
	evaluation.attribute = attribute;
	evaluation.entry_value = find_entry_value;
	evaluation.context = inquiry;
	return evaluation;
}

static bool calls_by_name(struct td_live_call *caller, const struct td_live_call *callee)
{
	Dwarf_Die origin;
	return (td_die_follow(&caller->scopes.call, DW_AT_call_origin, &origin) ||
		td_die_follow(&caller->scopes.call, DW_AT_abstract_origin, &origin)) &&
	       td_text_equal(dwarf_diename(&origin) ?: "",
			     dwarf_diename(callee->scopes.functions.items));
}

// After a tail call, a function has other arguments than its frame's caller passed. The trace tells
// whether there was one: only a linker's stubs may lie between the two.
static struct td_error *is_called_directly(struct td_live_call *caller,
					   const struct td_live_call *callee, bool *ret)
{
	struct td_backtrace_frame frame = callee->frame->traced;
	*ret = false;
	for (int stubs = 0; stubs <= MAX_STUBS && frame.has_entry && frame.entered_at; stubs++) {
		TD_CLEANUP(td_backtrace_deinit) struct td_backtrace before = { .limit = 1 };
		TD_TRY(td_backtrace_at(callee->thread, frame.entered_at - 1, &before));
		if (!before.frames.count)
			break;
		frame = before.frames.items[0];
		*ret = frame.address == caller->frame->traced.address;
		if (*ret || !calls_by_name(caller, callee) ||
		    (frame.file && !td_starts_with(before.function ?: "", "_dl_runtime_")))
			break;
	}
	return NULL;
}

static bool find_passed_value(Dwarf_Die *call, unsigned number, Dwarf_Attribute *ret)
{
	Dwarf_Die passed;
	for (int end = dwarf_child(call, &passed); !end; end = dwarf_siblingof(&passed, &passed)) {
		Dwarf_Op *ops;
		size_t count;
		unsigned found;
		if (dwarf_attr(&passed, DW_AT_location, ret) &&
		    !dwarf_getlocation(ret, &ops, &count) &&
		    td_names_register(ops, count, &found) && found == number)
			return dwarf_attr(&passed, DW_AT_call_value, ret) ||
			       dwarf_attr(&passed, DW_AT_GNU_call_site_value, ret);
	}
	return false;
}

// An optimiser notes at a call how its arguments can be worked out in the caller. Only own code
// is asked: a library's debug information takes long to open, and seldom helps.
static bool find_entry_value(void *context, unsigned number, uint64_t *ret)
{
	const struct inquiry *inquiry = context;
	const struct td_live_call *call = inquiry->call;
	if (inquiry->depth == MAX_CALLERS || call->frame == call->outermost ||
	    call->frame[1].machine.is_stopped || !call->frame[1].traced.is_own || *inquiry->failure)
		return false;
	TD_CLEANUP(td_live_call_close)
	struct td_live_call caller = { call->info, call->memory, call->thread, call->frame + 1,
				       call->outermost };
	*inquiry->failure = td_live_call_open(&caller);
	Dwarf_Attribute value;
	Dwarf_Op *ops;
	size_t count;
	if (*inquiry->failure || !caller.scopes.has_call ||
	    !find_passed_value(&caller.scopes.call, number, &value) ||
	    dwarf_getlocation(&value, &ops, &count))
		return false;
	bool is_direct = false;
	*inquiry->failure = is_called_directly(&caller, call, &is_direct);
	struct inquiry further = { &caller, inquiry->depth + 1, inquiry->failure };
	struct td_evaluation evaluation = begin_evaluation(&further, &value);
	return is_direct && td_evaluate_number(&evaluation, ops, count, ret);
}

static void read_constant(Dwarf_Attribute *attribute, struct td_object *object)
{
	Dwarf_Block block;
	Dwarf_Word number;
	if (!dwarf_formudata(attribute, &number))
		block = (Dwarf_Block){ sizeof(number), (uint8_t *)&number };
	else if (dwarf_formblock(attribute, &block))
		return;
	size_t size = TD_MIN(block.length, TD_MAX_OBJECT_BYTES);
	memcpy(object->bytes, block.data, size);
	memset(object->is_known, true, size);
}

static struct td_error *read_parameter(struct td_live_call *call, Dwarf_Die *parameter,
				       struct td_object *object)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;
	if (dwarf_attr(parameter, DW_AT_const_value, &attribute)) {
		read_constant(&attribute, object);
		return NULL;
	}
	if (!dwarf_attr(parameter, DW_AT_location, &attribute) ||
	    dwarf_getlocation_addr(&attribute, own_address(call), &ops, &count, 1) != 1)
		return NULL;
	// Clang moves a variable out of a register that the call overwrites only at the call's end.
	unsigned number;
	const struct td_machine_frame *frame = &call->frame->machine;
	if (!frame->is_stopped && td_names_register(ops, count, &number) &&
	    (number >= TD_DWARF_REGISTERS || !(frame->known >> number & 1)) &&
	    dwarf_getlocation_addr(&attribute, own_address(call) + 1, &ops, &count, 1) != 1)
		return NULL;
	// One place for a whole function holds only once the prologue has stored the value there.
	if (call->scopes.is_in_prologue && attribute.form == DW_FORM_exprloc &&
	    !td_names_register(ops, count, &number))
		return NULL;
	struct td_error *failure = NULL;
	struct inquiry inquiry = { call, .failure = &failure };
	struct td_evaluation evaluation = begin_evaluation(&inquiry, &attribute);
	td_evaluate_object(&evaluation, ops, count, td_variable_size(parameter), object);
	return failure;
}

// The entry that it is a copy of, or else itself.
static Dwarf_Die origin_of(Dwarf_Die die)
{
	Dwarf_Die next;
	for (int i = 0; i < MAX_ORIGINS && td_die_follow(&die, DW_AT_abstract_origin, &next); i++)
		die = next;
	return die;
}

// Go lists its results among them.
static struct td_error *add_parameter(Dwarf_Die *die, struct dies *parameters)
{
	Dwarf_Attribute attribute;
	bool is_result = false;
	dwarf_formflag(dwarf_attr(die, DW_AT_variable_parameter, &attribute), &is_result);
	if (dwarf_tag(die) != DW_TAG_formal_parameter || is_result || !dwarf_diename(die) ||
	    parameters->list.count == MAX_ARGUMENTS)
		return NULL;
	return td_vec_push(&parameters->list, *die);
}

static struct td_error *list_parameters(Dwarf_Die function, struct dies *parameters)
{
	Dwarf_Die child, packed;
	for (int end = dwarf_child(&function, &child); !end;
	     end = dwarf_siblingof(&child, &child)) {
		TD_TRY(add_parameter(&child, parameters));
		if (dwarf_tag(&child) != DW_TAG_GNU_formal_parameter_pack)
			continue;
		for (int done = dwarf_child(&child, &packed); !done;
		     done = dwarf_siblingof(&packed, &packed))
			TD_TRY(add_parameter(&packed, parameters));
	}
	return NULL;
}

static struct td_error *add_argument(struct td_live_call *call, Dwarf_Die *parameter,
				     struct td_argument_list *arguments)
{
	struct td_object object = { 0 };
	TD_TRY(read_parameter(call, parameter, &object));
	TD_AUTO_WRITER struct td_writer text = { 0 };
	bool is_known = td_variable_render(call->memory, parameter, &object, &text);
	TD_TRY(td_writer_finish(&text));
	TD_TRY(td_vec_push(&arguments->list, (struct td_argument){ dwarf_diename(parameter) }));
	if (is_known)
		td_vec_last(&arguments->list)->value = TD_TAKE(text.data);
	return NULL;
}

// A copy of a function, as an inlined one is, may leave parameters out, and has them in any order.
struct td_error *td_live_call_arguments(struct td_live_call *call, Dwarf_Die *function,
					struct td_argument_list *arguments)
{
	TD_AUTO_VEC struct dies declared = { 0 }, placed = { 0 };
	TD_TRY(list_parameters(origin_of(*function), &declared));
	TD_TRY(list_parameters(*function, &placed));
	td_vec_each (parameter, &declared.list) {
		Dwarf_Die *best = parameter;
		td_vec_each (copy, &placed.list)
			if (origin_of(*copy).addr == parameter->addr)
				best = copy;
		TD_TRY(add_argument(call, best, arguments));
	}
	return NULL;
}
