#include "store/catalog/columns.h"

#include "base/text.h"
#include "store/catalog/cell.h"

#define COMMAND_CUT "commandCut"

// Without the newline that ends a top-level value.
static char *take_text(struct td_tx *tx, struct td_writer *out)
{
	td_tx_fail(tx, td_writer_finish(out));
	char *text = tx->error ? NULL : td_trimmed(out->data);
	if (!text && !tx->error)
		td_tx_fail(tx, td_error_no_memory());
	return text;
}

char *td_column_of_warnings(struct td_tx *tx, const struct td_warnings *warnings)
{
	TD_AUTO_WRITER struct td_writer out = { 0 };
	td_json_warnings(&(struct td_json){ &out }, NULL, warnings);
	return take_text(tx, &out);
}

char *td_column_of_cpu_info(struct td_tx *tx, const struct td_trace_record *record)
{
	TD_AUTO_WRITER struct td_writer out = { 0 };
	if (record->has_cpu_info)
		td_json_cpu_info(&(struct td_json){ &out }, NULL, &record->cpu_info);
	else
		td_write_text(&out, "null");
	return take_text(tx, &out);
}

char *td_column_of_cpus(struct td_tx *tx, const struct td_trace_record *record)
{
	TD_AUTO_WRITER struct td_writer out = { 0 };
	struct td_json json = { &out };
	td_json_begin_array(&json, NULL);
	td_vec_each (cpu, &record->cpus)
		td_json_u64(&json, NULL, *cpu);
	td_json_end_array(&json);
	return take_text(tx, &out);
}

static bool has_own_column(const struct td_recording *recording, const struct td_fact *fact)
{
	return fact->integer == &recording->exit_status || fact->text == &recording->signal ||
	       fact->number == &recording->failing_tid;
}

char *td_column_of_recording(struct td_tx *tx, const struct td_trace_record *record)
{
	TD_AUTO_WRITER struct td_writer out = { 0 };
	struct td_json json = { &out };
	td_json_begin_object(&json, NULL);
	td_recording_each (fact, &record->recording) {
		if (has_own_column(&record->recording, &fact))
			continue;
		if (fact.text && !*fact.text)
			td_json_null(&json, fact.key);
		else
			td_json_fact(&json, &fact);
		if (fact.words == &record->recording.command && record->is_command_cut)
			td_json_bool(&json, COMMAND_CUT, true);
	}
	td_json_end_object(&json);
	return take_text(tx, &out);
}

static struct td_cell scan(const struct td_row *row, int column)
{
	return (struct td_cell){ .at = td_row_text(row, column) ?: "" };
}

static void finish(const struct td_row *row, struct td_cell *in, const char *name,
		   struct td_warnings *warnings)
{
	if (in->error)
		td_tx_fail(row->tx, in->error);
	else if (in->is_damaged || *in->at)
		td_tx_fail(
			row->tx,
			td_warn(warnings, "damaged-record",
				"the catalog's copy of this trace's %s is damaged; a download has the original",
				name));
}

void td_column_read_warnings(const struct td_row *row, int column, struct td_warnings *ret)
{
	struct td_cell in = scan(row, column);
	td_cell_each (&in, "[", "]") {
		td_cell_expect(&in, "{\"code\":");
		TD_AUTO_FREE char *code = td_cell_string(&in);
		td_cell_expect(&in, ",\"detail\":");
		TD_AUTO_FREE char *detail = td_cell_string(&in);
		td_cell_expect(&in, "}");
		if (code && detail && td_cell_ok(&in, td_vec_reserve(&ret->list, 1)))
			ret->list.items[ret->list.count++] =
				(struct td_warning){ TD_TAKE(code), TD_TAKE(detail) };
	}
	finish(row, &in, "warnings", ret);
}

void td_column_read_cpu_info(const struct td_row *row, int column, struct td_trace_record *ret)
{
	struct td_cell in = scan(row, column);
	if (!td_cell_take(&in, "null")) {
		td_cell_expect(&in, "{\"vendor\":");
		ret->cpu_info.is_intel = td_cell_take(&in, "\"GenuineIntel\"");
		if (!ret->cpu_info.is_intel)
			td_cell_expect(&in, "\"unknown\"");
		td_cell_expect(&in, ",\"family\":");
		ret->cpu_info.family = (uint16_t)td_cell_number(&in, UINT16_MAX);
		td_cell_expect(&in, ",\"model\":");
		ret->cpu_info.model = (uint8_t)td_cell_number(&in, UINT8_MAX);
		td_cell_expect(&in, ",\"stepping\":");
		ret->cpu_info.stepping = (uint8_t)td_cell_number(&in, UINT8_MAX);
		td_cell_expect(&in, "}");
		ret->has_cpu_info = !in.is_damaged;
	}
	finish(row, &in, "cpuInfo", &ret->warnings);
}

void td_column_read_cpus(const struct td_row *row, int column, struct td_trace_record *ret)
{
	struct td_cell in = scan(row, column);
	td_cell_each (&in, "[", "]") {
		uint32_t cpu = (uint32_t)td_cell_number(&in, UINT32_MAX);
		if (!in.is_damaged)
			td_cell_ok(&in, td_vec_push(&ret->cpus, cpu));
	}
	finish(row, &in, "cpus", &ret->warnings);
}

static void scan_words(struct td_cell *in, struct td_word_list *words)
{
	td_cell_each (in, "[", "]") {
		TD_AUTO_FREE char *word = td_cell_string(in);
		if (word && td_cell_ok(in, td_vec_reserve(words, 1)))
			words->items[words->count++] = TD_TAKE(word);
	}
}

static void scan_fact(struct td_cell *in, const struct td_fact *fact)
{
	if (td_cell_take(in, "null"))
		return;
	if (fact->is_known)
		*fact->is_known = true;
	if (fact->text) {
		free(*fact->text);
		*fact->text = td_cell_string(in);
	} else if (fact->words) {
		scan_words(in, fact->words);
	} else if (fact->flag) {
		*fact->flag = td_cell_bool(in);
	} else if (fact->integer) {
		*fact->integer = td_cell_int(in);
	} else {
		*fact->number = td_cell_number(in, UINT64_MAX);
	}
}

static void scan_member(struct td_cell *in, struct td_trace_record *record)
{
	td_recording_each (fact, &record->recording)
		if (td_cell_key(in, fact.key)) {
			scan_fact(in, &fact);
			return;
		}
	td_cell_expect(in, "\"" COMMAND_CUT "\":");
	record->is_command_cut = td_cell_bool(in);
}

void td_column_read_recording(const struct td_row *row, int column, struct td_trace_record *ret)
{
	struct td_cell in = scan(row, column);
	td_cell_each (&in, "{", "}")
		scan_member(&in, ret);
	finish(row, &in, "recording", &ret->warnings);
}
