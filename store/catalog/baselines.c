// A passing run has a key for each likeness: a digest of its branch and of what must be equal. So a
// choice takes a few look-ups in an index, however many runs other branches and tests have.
#include "store/catalog/baselines.h"

#include "base/text.h"
#include "store/catalog/traces.h"
#include "store/model/command.h"

#define RECENT_MS (INT64_C(24) * 60 * 60 * 1000)

// $1 is the key. An index has the rows in this order. Their numbers would give the same, but might
// tempt PostgreSQL to read all traces by the primary key.
#define RUNS(key, side, order)                                                            \
	"SELECT trace FROM traces WHERE " key " = $1 AND (created_at_ms, trace) " side    \
	" ($2, $3) AND (state = 'ready' AND instructions > 0 OR state = $4)"              \
	" AND (test_key = $5) IS NOT TRUE ORDER BY created_at_ms " order ", trace " order \
	" LIMIT $6"
#define BEFORE_THEN_AFTER(key)                                \
	{                                                     \
		RUNS(key, "<", "DESC"), RUNS(key, ">", "ASC") \
	}

static const char *const queries[TD_LIKENESS_COUNT][2] = {
	[TD_SAME_NAME_AND_COMMAND] = BEFORE_THEN_AFTER("test_key"),
	[TD_SAME_NAME] = BEFORE_THEN_AFTER("name_key"),
	[TD_SAME_COMMAND] = BEFORE_THEN_AFTER("command_key"),
};

// Either may be empty. A fork's pull request may well come from a branch named "main", so its
// target is part of it.
struct branch {
	const char *name, *target;
};

// The rounds of a series count as a branch of their own, with a target that no tag can name.
#define OF_SERIES "\t"

static struct branch branch_of(const struct td_trace_record *trace)
{
	return (struct branch){ td_trace_tag(trace, TD_TAG_BRANCH) ?: "",
				td_trace_tag(trace, TD_TAG_TARGET_BRANCH) ?: "" };
}

static bool is_of_default_branch(const struct td_trace_record *trace)
{
	return td_tags_name_default_branch(trace->tags.items, trace->tags.count);
}

// A key is empty where that likeness would say nothing.
struct keys {
	struct td_digest of[TD_LIKENESS_COUNT];
};

static struct td_error *make_keys(const struct td_trace_record *trace, struct branch branch,
				  struct keys *keys)
{
	const struct td_recording *recording = &trace->recording;
	// All runs of `sh` have that name, unless they were given one.
	bool name_tells = !td_text_equal(trace->name, td_command_launcher(recording));
	const char *names[TD_LIKENESS_COUNT] = { td_trace_given_name(trace), trace->name, "" };
	for (enum td_likeness likeness = 0; likeness < TD_LIKENESS_COUNT; likeness++) {
		if (likeness == TD_SAME_NAME ? !name_tells : !recording->command.count)
			continue;
		TD_AUTO_WRITER struct td_writer text = { 0 };
		td_writef(&text, "%s\n%s\n%s\n", branch.name, branch.target, names[likeness]);
		if (likeness != TD_SAME_NAME)
			TD_TRY(td_command_write_essence(recording, &text));
		TD_TRY(td_writer_finish(&text));
		TD_TRY(td_hash_bytes(text.data, text.size, &keys->of[likeness]));
	}
	return NULL;
}

static struct td_sql_value key_or_null(const struct td_digest *key)
{
	return td_sql_text(*key->hex ? key->hex : NULL);
}

void td_catalog_offer_baseline(struct td_tx *tx, const struct td_trace_record *trace)
{
	if (td_trace_outcome(trace) != TD_OUTCOME_PASSED)
		return;
	const char *series = td_trace_tag(trace, TD_TAG_SERIES);
	struct branch branch = series ? (struct branch){ series, OF_SERIES } : branch_of(trace);
	bool serves_all =
		(!*branch.name && !*branch.target) || (!series && is_of_default_branch(trace));
	struct keys keys = { 0 };
	td_tx_fail(tx, make_keys(trace, branch, &keys));
	td_sql_run(
		tx,
		"UPDATE traces SET test_key = $2, name_key = $3, command_key = $4, serves_all = $5 "
		"WHERE trace = $1",
		td_sql_int(trace->row), key_or_null(&keys.of[TD_SAME_NAME_AND_COMMAND]),
		key_or_null(&keys.of[TD_SAME_NAME]), key_or_null(&keys.of[TD_SAME_COMMAND]),
		td_sql_int(serves_all && *keys.of[TD_SAME_NAME_AND_COMMAND].hex));
}

bool td_catalog_wants_baseline(struct td_tx *tx, const struct td_trace_record *run, int64_t now_ms)
{
	if (!is_of_default_branch(run))
		return false;
	struct keys keys = { 0 };
	td_tx_fail(tx, make_keys(run, branch_of(run), &keys));
	return !td_sql_run(
		tx, "SELECT 1 FROM traces WHERE test_key = $1 AND created_at_ms > $2 LIMIT 1",
		td_sql_text(keys.of[TD_SAME_NAME_AND_COMMAND].hex), td_sql_int(now_ms - RECENT_MS));
}

#define MAX_BRANCHES 7

struct branches {
	struct branch items[MAX_BRANCHES];
	size_t count;
};

static void add_branch(struct branches *branches, const char *name, const char *target)
{
	for (size_t i = 0; i < branches->count; i++)
		if (td_text_equal(branches->items[i].name, name) &&
		    td_text_equal(branches->items[i].target, target))
			return;
	if (name)
		branches->items[branches->count++] = (struct branch){ name, target };
}

// The best first. Any other branch has edits of its own, which would be taken for this one's.
static struct branches branches_for(const struct td_trace_record *trace)
{
	struct branches branches = { 0 };
	struct branch own = branch_of(trace);
	const char *usual = td_trace_tag(trace, TD_TAG_DEFAULT_BRANCH);
	add_branch(&branches, td_trace_tag(trace, TD_TAG_SERIES), OF_SERIES);
	add_branch(&branches, td_trace_tag(trace, TD_TAG_TARGET_BRANCH), "");
	add_branch(&branches, usual ?: "main", "");
	add_branch(&branches, usual ?: "master", "");
	add_branch(&branches, own.name, own.target);
	add_branch(&branches, own.name, "");
	add_branch(&branches, "", "");
	return branches;
}

struct listing {
	struct td_tx *tx;
	const struct td_trace_record *trace;
	struct td_baseline_filter filter;
	td_baseline_visitor *visit;
	void *context;
	uint64_t count;
};

static void list_runs(struct listing *listing, const struct keys *keys, enum td_likeness likeness,
		      const char *query)
{
	if (!*keys->of[likeness].hex || listing->count == listing->filter.limit)
		return;
	struct td_tx *tx = listing->tx;
	bool is_alike = likeness == TD_SAME_NAME_AND_COMMAND;
	// Runs of different branches differ in ways that would pass for noise.
	bool may_choose = is_alike && !listing->count;
	td_sql_each(row, tx, query, td_sql_text(keys->of[likeness].hex),
		    td_sql_int(listing->trace->created_at_ms), td_sql_int(listing->trace->row),
		    td_sql_text(listing->filter.admits_indexing ? "indexing" : NULL),
		    td_sql_text(is_alike ? NULL : keys->of[TD_SAME_NAME_AND_COMMAND].hex),
		    td_sql_int(listing->filter.limit - listing->count))
	{
		TD_AUTO_RECORD struct td_trace_record record = { 0 };
		td_catalog_read_trace(tx, td_row_i64(&row, 0), &record);
		struct td_baseline baseline = {
			&record, likeness, may_choose && listing->count < TD_MAX_CHOSEN_BASELINES
		};
		if (!tx->error)
			td_tx_fail(tx, listing->visit(listing->context, &baseline));
		listing->count++;
	}
}

void td_catalog_list_baselines(struct td_tx *tx, const struct td_trace_record *trace,
			       struct td_baseline_filter filter, td_baseline_visitor *visit,
			       void *context)
{
	if (tx->error)
		return;
	struct branches branches = branches_for(trace);
	struct keys keys[MAX_BRANCHES] = { 0 };
	for (size_t i = 0; i < branches.count; i++)
		td_tx_fail(tx, make_keys(trace, branches.items[i], &keys[i]));
	struct listing listing = { tx, trace, filter, visit, context };
	for (enum td_likeness likeness = 0; likeness < TD_LIKENESS_COUNT; likeness++)
		for (size_t i = 0; i < branches.count; i++)
			for (size_t side = 0; side < TD_COUNT(*queries); side++)
				list_runs(&listing, &keys[i], likeness, queries[likeness][side]);
}
