#include "trace/questions/rows.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/text.h"
#include "trace/replay/instruction.h"
#include "trace/replay/places.h"

#define TEXT_INDEX_WIDTH 10

enum field {
	INDEX,
	ADDRESS,
	MODULE,
	FUNCTION,
	OFFSET,
	SOURCE_FILE,
	LINE,
	TEXT,
	KIND,
	TSC,
	TIME_NS,
	CPU,
	ENTRY, // only on request
	FIELD_COUNT,
};

static const char *const field_names[FIELD_COUNT] = {
	"index", "address", "module", "function", "offset", "file",  "line",
	"text",	 "kind",    "tsc",    "timeNs",	  "cpu",    "entry",
};

#define PLACE_FIELDS \
	(1 << MODULE | 1 << FUNCTION | 1 << OFFSET | 1 << SOURCE_FILE | 1 << LINE | 1 << ENTRY)

static bool wants(const struct td_rows *rows, enum field field)
{
	return rows->fields >> field & 1;
}

static struct td_error *unknown_field(const char *name, size_t length)
{
	TD_AUTO_WRITER struct td_writer known = { 0 };
	for (size_t i = 0; i < FIELD_COUNT; i++)
		td_writef(&known, "%s%s", i ? ", " : "", field_names[i]);
	TD_TRY(td_writer_finish(&known));
	return td_error_new(TD_BAD_ARGUMENT, "parameter \"fields\" has \"%.*s\"; choose from %s",
			    (int)TD_MIN(length, 80), name, known.data);
}

static struct td_error *parse_fields(const char *list, unsigned *ret)
{
	*ret = 0;
	while (*(list += strspn(list, ", "))) {
		size_t length = strcspn(list, ", "), field = 0;
		while (field < FIELD_COUNT && (strlen(field_names[field]) != length ||
					       strncmp(field_names[field], list, length) != 0))
			field++;
		if (field == FIELD_COUNT)
			return unknown_field(list, length);
		*ret |= 1U << field;
		list += length;
	}
	*ret = *ret ?: (1U << ENTRY) - 1;
	return NULL;
}

struct td_error *td_rows_init(struct td_rows *rows, const struct td_query *query)
{
	const char *format = td_get_string(query->args, "format") ?: "json";
	bool is_intel = td_text_equal(td_get_string(query->args, "syntax"), "intel");
	*rows = (struct td_rows){
		.trace = query->trace,
		.is_text = strcmp(format, "text") == 0,
		.is_array = strcmp(format, "json") == 0,
		.syntax = is_intel ? TD_SYNTAX_INTEL : TD_SYNTAX_ATT,
		.last_heading = TD_NONE,
	};
	const char *fields = td_get_string(query->args, "fields");
	if (!fields && rows->is_text)
		fields = "index,address,module,function,file,line,text";
	return parse_fields(fields ?: "", &rows->fields);
}

void td_rows_deinit(struct td_rows *rows)
{
	td_map_free(&rows->by_block);
	td_vec_free(&rows->renderings);
	td_writer_deinit(&rows->text);
	td_writer_deinit(&rows->scratch);
	td_names_deinit(&rows->headings);
}

bool td_rows_need_time(const struct td_rows *rows)
{
	return wants(rows, TSC) || wants(rows, TIME_NS);
}

static const char *kind_of(const struct td_instruction *insn)
{
	static const char *const kinds[] = {
		[TD_EXIT_JUMP] = "jump",
		[TD_EXIT_CALL] = "call",
		[TD_EXIT_CALL_NEXT] = "call",
		[TD_EXIT_CONDITIONAL] = "conditional-jump",
		[TD_EXIT_RETURN] = "return",
		[TD_EXIT_INDIRECT_JUMP] = "jump",
		[TD_EXIT_INDIRECT_CALL] = "call",
		[TD_EXIT_FAR_CALL] = "far-call",
		[TD_EXIT_FAR_RETURN] = "far-return",
		[TD_EXIT_FAR_JUMP] = "far-jump",
	};
	return kinds[insn->exit] ?: td_starts_with(insn->text, "ptwrite") ? "ptwrite" : "other";
}

static void number_or_null(struct td_json *json, enum field field, bool known, uint64_t value)
{
	if (known)
		td_json_i64(json, field_names[field], (int64_t)value);
	else
		td_json_null(json, field_names[field]);
}

// Each member follows a comma.
static void render_json(struct td_rows *rows, const struct td_instruction *insn)
{
	struct td_json json = { &rows->text, .needs_comma = true };
	const struct td_place *place = &insn->place;
	if (wants(rows, ADDRESS))
		td_json_address(&json, "address", insn->address);
	if (wants(rows, MODULE))
		td_json_string(&json, "module", place->module);
	if (wants(rows, FUNCTION))
		td_json_string(&json, "function", place->function);
	if (wants(rows, OFFSET))
		number_or_null(&json, OFFSET, place->function, insn->offset);
	if (wants(rows, ENTRY))
		td_json_address(&json, "entry", place->entry);
	if (wants(rows, SOURCE_FILE))
		td_json_string(&json, "file", place->file);
	if (wants(rows, LINE))
		number_or_null(&json, LINE, place->line, place->line);
	if (wants(rows, TEXT))
		td_json_string(&json, "text", insn->text[0] ? insn->text : NULL);
	if (wants(rows, KIND))
		td_json_string(&json, "kind", kind_of(insn));
}

// As "libc.so.6`abort at abort.c:79", or "a.out`main [inlined check] at main.c:9".
static void render_heading(const struct td_rows *rows, const struct td_place *place,
			   const char *inlined, struct td_writer *out)
{
	if (wants(rows, MODULE))
		td_write_printable(out, place->module);
	if (wants(rows, FUNCTION) && place->function) {
		td_write_text(out, out->size ? "`" : "");
		td_write_printable(out, place->function);
	} else if (wants(rows, FUNCTION)) {
		td_writef(out, "+0x%" PRIx64, place->entry);
	}
	if (wants(rows, FUNCTION) && inlined) {
		td_write_text(out, " [inlined ");
		td_write_printable(out, inlined);
		td_write_char(out, ']');
	}
	if (place->file && (wants(rows, SOURCE_FILE) || wants(rows, LINE))) {
		td_write_text(out, out->size ? " at " : "");
		td_write_printable(out, place->file);
		td_writef(out, ":%u", place->line);
	}
}

static struct td_error *render_text(struct td_rows *rows, const struct td_instruction *insn,
				    uint32_t *ret_heading)
{
	if (wants(rows, ADDRESS))
		td_writef(&rows->text, "  0x%" PRIx64, insn->address);
	if (wants(rows, OFFSET))
		td_writef(&rows->text, "  <%+" PRId64 ">", (int64_t)insn->offset);
	if (wants(rows, KIND))
		td_writef(&rows->text, "  %-16s", kind_of(insn));
	if (wants(rows, TEXT))
		td_writef(&rows->text, "  %s", insn->text[0] ? insn->text : "(bad)");
	struct td_inlining inlining = { 0 };
	if (insn->place.inlining)
		TD_TRY(td_place_inlining(rows->trace, insn->place.inlining, &inlining));
	rows->scratch.size = 0;
	render_heading(rows, &insn->place, inlining.function, &rows->scratch);
	TD_TRY(td_writer_finish(&rows->scratch));
	return td_names_intern(&rows->headings, rows->scratch.data, ret_heading);
}

static struct td_error *render_block(struct td_rows *rows, const struct td_block *block)
{
	const struct td_instruction_wants details = {
		.place = rows->fields & PLACE_FIELDS,
		.text = wants(rows, TEXT) || wants(rows, KIND),
		.syntax = rows->syntax,
	};
	for (unsigned i = 0; i < block->count; i++) {
		struct td_instruction insn;
		TD_TRY(td_block_instruction(rows->trace, block, i, &details, &insn));
		struct td_rendering rendering = { .start = rows->text.size };
		if (rows->is_text)
			TD_TRY(render_text(rows, &insn, &rendering.heading));
		else
			render_json(rows, &insn);
		rendering.size = rows->text.size - rendering.start;
		TD_TRY(td_vec_push(&rows->renderings, rendering));
	}
	return td_writer_finish(&rows->text);
}

static void render_wide(const struct td_rows *rows, struct td_json *json, enum field field,
			bool known, uint64_t value)
{
	if (!wants(rows, field))
		return;
	if (rows->is_text && known)
		td_writef(json->out, "  %s=%" PRIu64, field_names[field], value);
	else if (known && field != CPU)
		td_json_wide(json, field_names[field], value);
	else if (!rows->is_text)
		number_or_null(json, field, known, value);
}

// Leaves in `scratch` what all instructions of the cursor's block share.
static struct td_error *render_moment(struct td_rows *rows, struct td_cursor *cursor)
{
	const struct td_clock *clock = &rows->trace->bundle.clock;
	const struct td_cpu *cpu = td_cursor_cpu(cursor);
	uint64_t tsc = td_rows_need_time(rows) ? td_cursor_tsc(cursor) : 0;
	bool has_ns = tsc && clock->time_mult;
	struct td_json json = { &rows->scratch, .needs_comma = true };
	rows->scratch.size = 0;
	render_wide(rows, &json, TSC, tsc, tsc);
	render_wide(rows, &json, TIME_NS, has_ns, has_ns ? td_clock_to_ns(clock, tsc) : 0);
	render_wide(rows, &json, CPU, cpu, cpu ? cpu->id : 0);
	return td_writer_finish(&rows->scratch);
}

static void write_json(struct td_rows *rows, const struct td_rendering *rendering, uint64_t index,
		       struct td_writer *out)
{
	if (rows->is_array && rows->has_begun)
		td_write_char(out, ',');
	rows->has_begun = true;
	td_write_char(out, '{');
	size_t skip = 1; // the comma before the first member
	if (wants(rows, INDEX)) {
		td_write_text(out, "\"index\":");
		td_write_decimal(out, index);
		skip = 0;
	}
	if (rendering->size) {
		td_write(out, rows->text.data + rendering->start + skip, rendering->size - skip);
		skip = 0;
	}
	if (rows->scratch.size)
		td_write(out, rows->scratch.data + skip, rows->scratch.size - skip);
	td_write(out, "}\n", rows->is_array ? 1 : 2);
}

static void write_text(struct td_rows *rows, const struct td_rendering *rendering, uint64_t index,
		       struct td_writer *out)
{
	const char *heading = rows->headings.list.items[rendering->heading];
	if (rendering->heading != rows->last_heading && heading[0])
		td_writef(out, "%s\n", heading);
	rows->last_heading = rendering->heading;
	if (wants(rows, INDEX))
		td_writef(out, "%*" PRIu64, TEXT_INDEX_WIDTH, index);
	td_write(out, rows->text.data + rendering->start, rendering->size);
	td_write(out, rows->scratch.data, rows->scratch.size);
	td_write_char(out, '\n');
}

struct td_error *td_rows_write(struct td_rows *rows, struct td_cursor *cursor,
			       const struct td_cursor_item *item, uint64_t start, uint64_t end,
			       struct td_writer *out)
{
	const struct td_block *block = td_trace_block(rows->trace, item->block);
	uint32_t first = td_map_get(&rows->by_block, item->block);
	if (first == TD_NONE) {
		first = (uint32_t)rows->renderings.count;
		TD_TRY(render_block(rows, block));
		TD_TRY(td_map_put(&rows->by_block, item->block, first));
	}
	TD_TRY(render_moment(rows, cursor));
	end = TD_MIN(end, item->index + block->count);
	for (uint64_t index = TD_MAX(start, item->index); index < end; index++) {
		const struct td_rendering *rendering =
			&rows->renderings.items[first + (index - item->index)];
		if (rows->is_text)
			write_text(rows, rendering, index, out);
		else
			write_json(rows, rendering, index, out);
	}
	return NULL;
}
