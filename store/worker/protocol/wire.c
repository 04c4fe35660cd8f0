#include "store/worker/protocol/wire.h"

// Both ends are the same program, so numbers cross in the host's byte order. A text is its size
// with the NUL, then its bytes. In a list, a flag before each item and at the end says if one
// comes.

struct td_wire td_wire_reader(const struct td_writer *message)
{
	return (struct td_wire){ .in = { (const uint8_t *)message->data, message->size } };
}

struct td_error *td_wire_finish(struct td_wire *wire)
{
	td_wire_require(wire, !wire->in.size);
	return wire->out ? td_writer_finish(wire->out) : TD_TAKE(wire->error);
}

struct td_error *td_wire_nonsense(void)
{
	return td_error_new(TD_INTERNAL, "a message from or to the worker process is malformed");
}

void td_wire_require(struct td_wire *wire, bool condition)
{
	if (!condition && !wire->out && !wire->error)
		wire->error = td_wire_nonsense();
}

static const void *take(struct td_wire *wire, size_t size)
{
	td_wire_require(wire, size <= wire->in.size);
	if (wire->error)
		return NULL;
	const uint8_t *data = wire->in.data;
	wire->in = (struct td_bytes){ data + size, wire->in.size - size };
	return data;
}

uint64_t td_wire_value(struct td_wire *wire, uint64_t value, uint64_t max)
{
	if (wire->out) {
		td_write(wire->out, &value, sizeof(value));
		return value;
	}
	const void *data = take(wire, sizeof(value));
	if (data)
		memcpy(&value, data, sizeof(value));
	td_wire_require(wire, value <= max);
	return wire->error ? 0 : value;
}

void td_wire_u64(struct td_wire *wire, uint64_t *field)
{
	*field = td_wire_value(wire, *field, UINT64_MAX);
}

void td_wire_flag(struct td_wire *wire, bool *field)
{
	*field = td_wire_value(wire, *field, true);
}

void td_wire_borrowed(struct td_wire *wire, const char **field, enum td_presence presence)
{
	size_t size = td_wire_value(wire, wire->out && *field ? strlen(*field) + 1 : 0, SIZE_MAX);
	if (wire->out) {
		if (*field)
			td_write(wire->out, *field, size);
		return;
	}
	const char *text = size ? take(wire, size) : NULL;
	td_wire_require(wire, text ? strnlen(text, size) == size - 1 : presence == TD_OPTIONAL);
	*field = wire->error ? NULL : text;
}

void td_wire_text(struct td_wire *wire, char **field, enum td_presence presence)
{
	const char *text = *field;
	td_wire_borrowed(wire, &text, presence);
	if (wire->out || !text)
		return;
	*field = strdup(text);
	if (!*field)
		wire->error = td_error_no_memory();
}

void td_wire_digest(struct td_wire *wire, struct td_digest *field, enum td_presence presence)
{
	const char *text = field->hex[0] ? field->hex : NULL;
	td_wire_borrowed(wire, &text, presence);
	if (!wire->out && text)
		td_wire_require(wire, td_digest_parse(text, field));
}

void *td_wire_next(struct td_wire *wire, void *vec, size_t item_size, void *previous)
{
	TD_VEC(char) any;
	memcpy(&any, vec, sizeof(any));
	size_t next = previous ? (size_t)((char *)previous - any.items) / item_size + 1 : 0;
	if (!td_wire_value(wire, next < any.count, true))
		return NULL;
	if (!wire->out) {
		wire->error = td_vec_resize_items(&any.items, &any.count, &any.capacity, item_size,
						  next + 1);
		memcpy(vec, &any, sizeof(any));
	}
	return wire->error ? NULL : any.items + next * item_size;
}

void td_wire_put_error(struct td_writer *out, const struct td_error *err)
{
	struct td_wire wire = { .out = out };
	td_wire_value(&wire, err->code, TD_INTERNAL);
	td_wire_borrowed(&wire, &(const char *){ err->message }, TD_REQUIRED);
	for (size_t i = 0; i < err->fault_count; i++) {
		td_wire_text(&wire, &err->faults[i].pointer, TD_REQUIRED);
		td_wire_text(&wire, &err->faults[i].detail, TD_REQUIRED);
	}
}

struct td_error *td_wire_get_error(const struct td_writer *message)
{
	struct td_wire wire = td_wire_reader(message);
	enum td_code code = (enum td_code)td_wire_value(&wire, 0, TD_INTERNAL);
	const char *text = NULL;
	td_wire_borrowed(&wire, &text, TD_REQUIRED);
	if (wire.error)
		return wire.error;

	TD_CLEANUP(td_error_freep) struct td_error *err = td_error_new(code, "%s", text);
	while (wire.in.size) {
		const char *pointer = NULL, *detail = NULL;
		td_wire_borrowed(&wire, &pointer, TD_REQUIRED);
		td_wire_borrowed(&wire, &detail, TD_REQUIRED);
		if (wire.error)
			return wire.error;
		td_error_add_fault(err, pointer, detail);
	}
	return TD_TAKE(err);
}
