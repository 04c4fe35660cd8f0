#include "store/catalog/outcomes.h"

#include "base/text.h"
#include "store/catalog/terms.h"
#include "store/model/baseline.h"
#include "store/model/command.h"
#include "store/model/failure_group.h"
#include "store/model/signature_text.h"
#include "trace/compare/keys.h"

// A run's text is its mark and then these numbers, with six bits to a character.
enum { DAY_WIDTH = 3, BRANCH_WIDTH = 5, COMMIT_WIDTH = 7, COMMAND_WIDTH = 8, SIGNATURE_WIDTH = 8 };
#define RUN_WIDTH (1 + DAY_WIDTH + BRANCH_WIDTH + COMMIT_WIDTH + COMMAND_WIDTH)

static void write_number(struct td_writer *out, uint64_t number, int width)
{
	while (width--)
		td_write_char(out, (char)('0' + (number >> 6 * width & 63)));
}

static uint64_t take_number(const char **text, int width)
{
	uint64_t number = 0;
#pragma GCC unroll 8
	for (int i = 0; i < width; i++)
		number = number << 6 | (((*text)[i] - '0') & 63);
	*text += width;
	return number;
}

bool td_run_parse(const char *text, size_t size, struct td_run_facts *ret, size_t *ret_signatures)
{
	if (size < RUN_WIDTH)
		return false;
	ret->mark = (enum td_run_mark) * text++;
	ret->day = (uint32_t)take_number(&text, DAY_WIDTH);
	ret->branch = (uint32_t)take_number(&text, BRANCH_WIDTH);
	ret->commit = take_number(&text, COMMIT_WIDTH);
	ret->command = take_number(&text, COMMAND_WIDTH);
	*ret_signatures = TD_MIN((size - RUN_WIDTH) / SIGNATURE_WIDTH, (size_t)TD_MAX_FINDINGS);
	return true;
}

uint64_t td_run_signature(const char *text, size_t place)
{
	text += RUN_WIDTH + place * SIGNATURE_WIDTH;
	return take_number(&text, SIGNATURE_WIDTH);
}

static uint64_t command_key(struct td_tx *tx, const struct td_trace_record *trace, const char *name)
{
	TD_AUTO_WRITER struct td_writer text = { 0 };
	td_writef(&text, "%s\n", name);
	td_tx_fail(tx, td_command_write_essence(&trace->recording, &text));
	td_tx_fail(tx, td_writer_finish(&text));
	return tx->error ? 0 : td_key_mix(td_map_hash(text.data, text.size), 0);
}

static void add_finding(struct td_tx *tx, const struct td_trace_record *trace, size_t place,
			const struct td_finding *finding, bool has_several_tests)
{
	uint64_t key = finding->signature;
	if (finding->is_vague)
		key = td_key_mix(key, command_key(tx, trace, ""));
	td_sql_run(tx,
		   "INSERT INTO findings VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) "
		   "ON CONFLICT DO NOTHING",
		   td_sql_int(trace->row), td_sql_int(place), td_sql_int(td_signature_shorten(key)),
		   td_sql_text(finding->kind), td_sql_text(finding->test),
		   td_sql_text(finding->message), td_sql_text(finding->function),
		   td_sql_text(finding->file), td_sql_int(finding->line),
		   td_sql_int(has_several_tests));
}

void td_catalog_set_findings(struct td_tx *tx, const struct td_trace_record *trace,
			     const struct td_findings *findings)
{
	if (td_trace_outcome(trace) != TD_OUTCOME_FAILED)
		return;
	td_sql_run(tx, "DELETE FROM findings WHERE trace = $1", td_sql_int(trace->row));
	for (size_t i = 0; i < findings->list.count; i++)
		add_finding(tx, trace, i, &findings->list.items[i], findings->has_several_tests);
	if (!findings->list.count)
		add_finding(tx, trace, 0,
			    &(struct td_finding){ .is_vague = true, .kind = (char *)"unknown" },
			    findings->has_several_tests);
}

void td_row_finding(const struct td_row *row, int column, struct td_finding *ret)
{
	if (td_row_is_null(row, column))
		return;
	*ret = (struct td_finding){
		.signature = td_row_u64(row, column),
		.kind = td_row_copy(row, column + 1),
		.test = td_row_copy(row, column + 2),
		.message = td_row_copy(row, column + 3),
		.function = td_row_copy(row, column + 4),
		.file = td_row_copy(row, column + 5),
		.line = (uint32_t)td_row_u64(row, column + 6),
	};
}

static uint64_t tag_key(const struct td_trace_record *trace, const char *key, int width)
{
	const char *value = td_trace_tag(trace, key);
	return value ? td_key_mix(td_key_of(value), 0) >> (64 - 6 * width) ?: 1 : 0;
}

static void add_run(struct td_tx *tx, const struct td_trace_record *trace, bool has_passed)
{
	const char *flaky = td_trace_tag(trace, TD_TAG_FLAKY);
	bool is_flaky = flaky && !td_text_equal(flaky, "false");
	uint64_t command = td_signature_shorten(command_key(tx, trace, td_trace_given_name(trace)));
	uint64_t signatures[TD_MAX_FINDINGS] = { command };
	size_t count = has_passed && is_flaky;
	enum td_run_mark mark = is_flaky ? TD_RUN_PASSED_AGAIN : TD_RUN_PASSED;
	if (!has_passed) {
		td_sql_each(row, tx,
			    "SELECT signature, has_several_tests FROM findings WHERE trace = $1 "
			    "ORDER BY place LIMIT $2",
			    td_sql_int(trace->row), td_sql_int(TD_MAX_FINDINGS))
		{
			signatures[count++] = td_row_u64(&row, 0);
			mark = td_row_i64(&row, 1) ? TD_RUN_FAILED_AMONG_TESTS : TD_RUN_FAILED;
		}
		if (!count)
			return;
		mark = is_flaky ? TD_RUN_FAILED_FLAKY : mark;
	}
	TD_AUTO_WRITER struct td_writer text = { 0 };
	td_write_char(&text, (char)mark);
	write_number(&text, (uint64_t)(trace->created_at_ms / TD_DAY_MS), DAY_WIDTH);
	write_number(&text, tag_key(trace, TD_TAG_BRANCH, BRANCH_WIDTH), BRANCH_WIDTH);
	write_number(&text, tag_key(trace, TD_TAG_COMMIT, COMMIT_WIDTH), COMMIT_WIDTH);
	write_number(&text, command, COMMAND_WIDTH);
	for (size_t i = 0; i < count; i++) {
		write_number(&text, signatures[i], SIGNATURE_WIDTH);
		td_catalog_add_term(tx, trace->row, TD_TERM_SIGNATURE,
				    td_signature_format(signatures[i]).hex);
	}
	td_tx_fail(tx, td_writer_finish(&text));
	if (!tx->error)
		td_catalog_add_term_text(tx, trace->row, TD_TERM_RUN, "", text.data);
}

void td_catalog_index_outcome(struct td_tx *tx, const struct td_trace_record *trace)
{
	enum td_outcome outcome = td_trace_outcome(trace);
	td_catalog_add_term(tx, trace->row, TD_TERM_OUTCOME, td_outcome_name(outcome));
	if (outcome == TD_OUTCOME_UNKNOWN)
		return;
	td_catalog_clear_terms(tx, trace->row, TD_TERM_SIGNATURE);
	add_run(tx, trace, outcome == TD_OUTCOME_PASSED);
}
