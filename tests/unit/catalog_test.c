#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "store/catalog/garbage.h"
#include "store/catalog/jobs.h"
#include "store/catalog/references.h"
#include "store/catalog/schema.h"
#include "store/catalog/search.h"
#include "store/catalog/traces.h"
#include "store/common/disk.h"
#include "store/model/build_id.h"
#include "tests/unit/kit/check.h"

#define BLOB_COUNT 6
#define TRACE_COUNT 60

struct fixture {
	struct td_blobs blobs; // a back end that only notes what is removed
	bool is_stored[BLOB_COUNT];
	char *folder;
	struct td_db *db;
};

static struct td_blob blob_of(uint64_t number)
{
	struct td_blob blob = { 0 };
	snprintf(blob.digest.hex, sizeof(blob.digest.hex), "%064" PRIx64, number);
	return blob;
}

static struct td_error *note_removal(struct td_blobs *blobs, const struct td_digest *digest)
{
	uint64_t number = strtoull(digest->hex, NULL, 16);
	if (number < BLOB_COUNT)
		((struct fixture *)blobs)->is_stored[number] = false;
	return NULL;
}

static struct td_error *note_remote_removal(struct td_blobs *blobs, const struct td_blob *blob,
					    bool *may_linger)
{
	*may_linger = false;
	return note_removal(blobs, &blob->digest);
}

// tests/api/test_postgres.py gives a database that may be emptied. Otherwise NULL.
static const char *postgres_url(void)
{
	return getenv("TRACEDEPOT_TEST_SCRATCH_DATABASE");
}

static int open_empty(void **state)
{
	struct fixture *fixture = *state = calloc(1, sizeof(*fixture));
	fixture->blobs.remove = note_removal;
	fixture->blobs.remove_remote = note_remote_removal;
	fixture->folder = td_format("%s/catalog-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	assert_non_null(mkdtemp(fixture->folder));
	TD_AUTO_FREE char *path = td_format("%s/catalog", fixture->folder);
	assert_ok(postgres_url() ? td_db_open_postgres(postgres_url(), TD_DB_DAEMON, &fixture->db) :
				   td_db_open_sqlite(path, &fixture->db));
	if (postgres_url()) {
		struct td_tx tx = td_tx_begin(fixture->db, TD_TX_LAZY);
		td_sql_run(&tx, "DROP SCHEMA public CASCADE");
		td_sql_run(&tx, "CREATE SCHEMA public");
		assert_ok(td_tx_commit(&tx));
	}
	return 0;
}

static int open_catalog(void **state)
{
	open_empty(state);
	assert_ok(td_catalog_migrate(((struct fixture *)*state)->db));
	return 0;
}

static int close_catalog(void **state)
{
	struct fixture *fixture = *state;
	td_db_close(fixture->db);
	assert_ok(td_disk_remove(AT_FDCWD, fixture->folder));
	free(fixture->folder);
	free(fixture);
	return 0;
}

static struct td_tx begin(void **state, enum td_tx_kind kind)
{
	return td_tx_begin(((struct fixture *)*state)->db, kind);
}

static int64_t ask(void **state, const char *sql)
{
	struct td_tx tx = begin(state, TD_TX_READ);
	int64_t result = td_sql_run(&tx, sql);
	assert_ok(td_tx_commit(&tx));
	return result;
}

static int64_t add_trace(struct td_tx *tx, const char *name, struct td_tag *tags, size_t tag_count)
{
	char empty[] = "";
	struct td_trace_record record = {
		.name = (char *)name,
		.kind = empty,
		.mode = empty,
		.tags = { tags, tag_count },
		.description = blob_of(BLOB_COUNT).digest,
	};
	assert_ok(td_random_hex(sizeof(record.id.text) / 2, record.id.text));
	return td_catalog_add_trace(tx, &record, NULL);
}

static void migrations_run_once_and_all_or_none(void **state)
{
	struct td_db *db = ((struct fixture *)*state)->db;
	const struct td_migration steps[] = {
		{ (const char *[]){ "CREATE TABLE t (a BIGINT PRIMARY KEY)", NULL } },
		{ (const char *[]){ "INSERT INTO t VALUES (1)", NULL } },
		{ (const char *[]){ "INSERT INTO absent VALUES (1)", NULL } },
	};
	assert_ok(td_db_migrate(db, steps, 1));
	assert_fails(td_db_migrate(db, steps, 3), TD_INTERNAL, "absent");
	assert_int_equal(ask(state, "SELECT COUNT(*) FROM t"), 0);
	assert_ok(td_db_migrate(db, steps, 2));
	assert_ok(td_db_migrate(db, steps, 2));
	assert_int_equal(ask(state, "SELECT COUNT(*) FROM t"), 1);
	assert_fails(td_db_migrate(db, steps, 1), TD_CONFLICT, "newer");
}

static void readers_pass_a_writer_and_see_only_commits(void **state)
{
	struct td_tx tx = begin(state, TD_TX_WRITE);
	add_trace(&tx, "", NULL, 0);
	assert_int_equal(ask(state, "SELECT COUNT(*) FROM traces"), 0);
	assert_ok(td_tx_commit(&tx));
	assert_int_equal(ask(state, "SELECT COUNT(*) FROM traces"), 1);
}

static void a_full_database_is_a_full_disk(void **state)
{
	if (postgres_url())
		skip();
	struct td_tx tx = begin(state, TD_TX_WRITE);
	td_sql_run(&tx, "PRAGMA max_page_count = 1");
	for (int i = 0; i < 1000; i++)
		add_trace(&tx, "", NULL, 0);
	assert_fails(td_tx_commit(&tx), TD_NO_SPACE, "full");
	assert_int_equal(ask(state, "SELECT COUNT(*) FROM traces"), 0);
}

static void any_bytes_come_back_as_they_went(void **state)
{
	const char *const pieces[] = { "a",	   "'",	   "\\",   "é",	   "\xff",
				       "\xf4\x8f", "\xba", "\xbb", "\x80", "\xed\xa0" };
	uint64_t seed = 3;
	struct td_tx tx = begin(state, TD_TX_READ);
	for (int turn = 0; turn < 2000; turn++) {
		char text[32] = "", *end = text;
		for (uint64_t left = random_below(&seed, 10); left--;)
			end = stpcpy(end, pieces[random_below(&seed, TD_COUNT(pieces))]);
		td_sql_each(row, &tx, "SELECT $1", td_sql_text(text))
			assert_string_equal(td_row_text(&row, 0), text);
	}
	assert_ok(td_tx_commit(&tx));
}

static void a_failure_undoes_its_transaction_and_no_other(void **state)
{
	for (int copies = 2; copies; copies--) {
		struct td_tx tx = begin(state, TD_TX_LAZY);
		for (int i = 0; i < copies; i++)
			td_sql_run(&tx, "INSERT INTO garbage VALUES ($1)", td_sql_text("same"));
		struct td_error *err = td_tx_commit(&tx);
		assert_int_equal(err != NULL, copies == 2);
		td_error_free(err);
		assert_int_equal(ask(state, "SELECT COUNT(*) FROM garbage"), copies == 1);

		tx = begin(state, TD_TX_LAZY);
		for (int i = 0; i < 2; i++)
			td_sql_run(&tx, "INSERT INTO garbage VALUES ($1)", td_sql_text("dropped"));
		td_tx_deinit(&tx);
	}
}

// One of several uploads, whose steps interleave.
struct writer {
	enum { IDLE, HOLDING, STORED } step;
	uint64_t blob;
	int64_t trace;
};

static void advance(struct fixture *fixture, struct writer *writer, const char *holder,
		    uint64_t *seed)
{
	struct td_tx tx = td_tx_begin(fixture->db, TD_TX_LAZY);
	if (writer->step == IDLE)
		writer->blob = random_below(seed, BLOB_COUNT);
	struct td_blob blob = blob_of(writer->blob);
	if (writer->step == IDLE) {
		td_catalog_hold(&tx, holder, &blob, 1);
		fixture->is_stored[writer->blob] = true;
		writer->step = HOLDING;
	} else if (writer->step == HOLDING) {
		writer->step = random_below(seed, 3) ? STORED : IDLE;
		if (writer->step == STORED) {
			writer->trace = add_trace(&tx, "", NULL, 0);
			td_catalog_refer(&tx, writer->trace, blob.digest.hex);
		}
		td_catalog_release(&tx, holder);
	} else {
		td_catalog_delete_trace(&tx, writer->trace);
		writer->step = IDLE;
	}
	assert_ok(td_tx_commit(&tx));
}

static void collection_keeps_exactly_the_blobs_in_use(void **state)
{
	struct fixture *fixture = *state;
	const char *const holders[] = { "a", "b", "c", "d" };
	struct writer writers[TD_COUNT(holders)] = { 0 };
	uint64_t seed = 1;
	for (int turn = 0; turn < 1000; turn++) {
		uint64_t which = random_below(&seed, TD_COUNT(writers));
		advance(fixture, &writers[which], holders[which], &seed);
		if (random_below(&seed, 3))
			continue;
		fixture->blobs.is_local = random_below(&seed, 2);
		assert_ok(td_catalog_collect(fixture->db, &fixture->blobs));
		bool in_use[BLOB_COUNT] = { 0 };
		for (size_t i = 0; i < TD_COUNT(writers); i++)
			in_use[writers[i].blob] |= writers[i].step != IDLE;
		assert_memory_equal(fixture->is_stored, in_use, sizeof(in_use));
	}
}

static struct td_error *note_trace(void *context, const struct td_trace_record *trace)
{
	int64_t **next = context;
	*(*next)++ = trace->row;
	return NULL;
}

static void check_pages(void **state, const struct td_trace_filter *filter, uint64_t limit,
			const int64_t *expected)
{
	int64_t found[TRACE_COUNT] = { 0 }, *next = found;
	struct td_page page = { .limit = limit };
	do {
		struct td_tx tx = begin(state, TD_TX_READ);
		td_catalog_list_traces(&tx, filter, &page, note_trace, &next);
		assert_ok(td_tx_commit(&tx));
	} while ((page.cursor = page.next_cursor));
	assert_memory_equal(found, expected, sizeof(found));
}

static void any_paging_of_a_filter_gives_its_traces_newest_first(void **state)
{
	const char *const values[] = { "x", "y", "100%" };
	struct td_tag tags[TRACE_COUNT][2];
	uint64_t seed = 2;
	struct td_tx tx = begin(state, TD_TX_LAZY);
	for (size_t i = 0; i < TRACE_COUNT; i++) {
		tags[i][0] = (struct td_tag){ "os", values[random_below(&seed, 3)] };
		tags[i][1] = (struct td_tag){ "job", values[random_below(&seed, 3)] };
		add_trace(&tx, i % 2 ? "Été_1" : "étéx1", tags[i], 2);
	}
	assert_ok(td_tx_commit(&tx));

	for (int turn = 0; turn < 100; turn++) {
		struct td_trace_filter filter = {
			.tags = tags[random_below(&seed, TRACE_COUNT)],
			.tag_count = random_below(&seed, 3),
			.text = random_below(&seed, 2) ? "éTÉ_" : NULL,
		};
		int64_t expected[TRACE_COUNT] = { 0 }, *next = expected;
		for (int64_t i = TRACE_COUNT; i--;) {
			bool passes = !filter.text || i % 2;
			for (size_t k = 0; k < filter.tag_count; k++)
				passes &= tags[i][k].value == filter.tags[k].value;
			if (passes)
				*next++ = i + 1;
		}
		check_pages(state, &filter, 1 + random_below(&seed, 12), expected);
	}
}

static void a_filter_reads_on_past_a_batch_of_shelves(void **state)
{
	struct td_tag tags[] = { { "all", "" }, { "rare", "" } };
	int64_t expected[TRACE_COUNT] = { 0 };
	struct td_tx tx = begin(state, TD_TX_LAZY);
	for (int i = 0; i < 200; i++) {
		td_sql_run(&tx, "UPDATE counters SET value = value + 63 WHERE name = 'traces'");
		int64_t trace = add_trace(&tx, "", tags, i % 7 ? 1 : 2);
		if (i % 7 == 0)
			expected[199 / 7 - i / 7] = trace;
	}
	assert_ok(td_tx_commit(&tx));
	check_pages(state, &(struct td_trace_filter){ .tags = tags, .tag_count = 2 }, 50, expected);
}

// Gives the job's trace, or 0.
static int64_t claim(struct td_tx *tx, int64_t now_ms, struct td_job *job)
{
	*job = (struct td_job){ 0 };
	assert_ok(td_random_hex(sizeof(job->holder) / 2, job->holder.text));
	if (td_catalog_claim_job(tx, now_ms, job))
		td_catalog_begin_lease(tx, job->holder.text, 1000);
	td_warnings_deinit(&job->upload_warnings);
	return job->trace;
}

static void jobs_come_by_priority_and_only_to_one_runner(void **state)
{
	struct td_tx tx = begin(state, TD_TX_LAZY);
	td_catalog_queue_job(&tx, add_trace(&tx, "", NULL, 0), TD_PRIORITY_REFRESH);
	td_catalog_queue_job(&tx, add_trace(&tx, "", NULL, 0), TD_PRIORITY_NEEDED);
	struct td_job job, other;
	assert_int_equal(claim(&tx, 0, &job), 2);
	assert_int_equal(claim(&tx, 0, &other), 1);
	assert_int_equal(claim(&tx, 0, &other), 0);

	td_catalog_put_back_job(&tx, &job, 50);
	assert_int_equal(td_catalog_next_job_ms(&tx), 50);
	assert_int_equal(claim(&tx, 49, &job), 0);
	td_catalog_resume_jobs(&tx);
	assert_int_equal(claim(&tx, 0, &job), 2);
	assert_int_equal(job.tries, 1);
	assert_ok(td_tx_commit(&tx));
}

static void a_job_that_is_asked_for_while_it_runs_runs_again(void **state)
{
	struct td_tx tx = begin(state, TD_TX_LAZY);
	int64_t trace = add_trace(&tx, "", NULL, 0);
	td_catalog_queue_job(&tx, trace, TD_PRIORITY_NEEDED);
	struct td_job job, other;
	assert_int_equal(claim(&tx, 0, &job), trace);
	td_catalog_queue_job(&tx, trace, TD_PRIORITY_REFRESH);
	assert_int_equal(claim(&tx, 0, &other), 0);
	assert_false(td_catalog_finish_job(&tx, &job));
	assert_int_equal(claim(&tx, 0, &job), trace);
	assert_true(td_catalog_finish_job(&tx, &job));
	assert_int_equal(td_catalog_next_job_ms(&tx), INT64_MAX);
	assert_ok(td_tx_commit(&tx));
}

static void a_lease_that_runs_out_frees_its_job_for_another(void **state)
{
	struct td_tx tx = begin(state, TD_TX_LAZY);
	td_catalog_queue_job(&tx, add_trace(&tx, "", NULL, 0), TD_PRIORITY_NEEDED);
	struct td_job job, other;
	int64_t now_ms = td_catalog_now_ms(&tx);
	assert_true(claim(&tx, now_ms, &job));
	assert_int_equal(td_catalog_end_lapsed_leases(&tx, now_ms), 0);
	assert_true(td_catalog_owns_job(&tx, &job));

	assert_int_equal(td_catalog_end_lapsed_leases(&tx, INT64_MAX), 1);
	assert_true(claim(&tx, now_ms, &other));
	assert_false(td_catalog_owns_job(&tx, &job));
	td_catalog_put_back_job(&tx, &job, 0);
	assert_true(td_catalog_owns_job(&tx, &other));
	assert_ok(td_tx_commit(&tx));
}

static bool is_removing(struct fixture *fixture, uint64_t number)
{
	struct td_blob blob = blob_of(number);
	struct td_tx tx = td_tx_begin(fixture->db, TD_TX_LAZY);
	bool found = !td_catalog_prepare_put(&tx, &blob, 1);
	assert_ok(td_tx_commit(&tx));
	return found;
}

// It could not write if a transaction were open.
static struct td_error *fail_under_tombstone(struct td_blobs *blobs, const struct td_blob *blob,
					     bool *may_linger)
{
	*may_linger = true;
	assert_true(is_removing((struct fixture *)blobs, strtoull(blob->digest.hex, NULL, 16)));
	assert_false(is_removing((struct fixture *)blobs, BLOB_COUNT));
	return td_error_new(TD_UNAVAILABLE, "away");
}

static void a_remote_blob_is_removed_under_a_tombstone(void **state)
{
	struct fixture *fixture = *state;
	struct td_tx tx = begin(state, TD_TX_LAZY);
	for (uint64_t i = 0; i < 2; i++) {
		struct td_blob blob = blob_of(i);
		td_catalog_discard(&tx, &blob.digest);
	}
	assert_ok(td_tx_commit(&tx));
	fixture->blobs.remove_remote = fail_under_tombstone;
	assert_fails(td_catalog_collect(fixture->db, &fixture->blobs), TD_UNAVAILABLE, "away");
	assert_int_equal(is_removing(fixture, 0) + is_removing(fixture, 1), 1);
	assert_int_equal(ask(state, "SELECT COUNT(*) FROM garbage"), 2);

	tx = begin(state, TD_TX_LAZY);
	td_sql_run(&tx, "UPDATE tombstones SET until_ms = 0");
	assert_ok(td_tx_commit(&tx));
	fixture->blobs.remove_remote = note_remote_removal;
	assert_ok(td_catalog_collect(fixture->db, &fixture->blobs));
	assert_int_equal(ask(state, "SELECT COUNT(*) FROM garbage"), 0);
	assert_int_equal(ask(state, "SELECT COUNT(*) FROM tombstones"), 0);
}

static void build_ids_are_read_as_people_copy_them(void **state)
{
	(void)state;
	struct td_build_id id;
	assert_true(td_build_id_parse("0A1B-2c3D", &id));
	assert_string_equal(id.hex, "0a1b2c3d");
	char too_long[sizeof(id.hex) + 2] = { 0 };
	memset(too_long, 'a', sizeof(too_long) - 1);
	const char *const refused[] = { "", "--", "abc", "0x12", "../a", too_long };
	for (size_t i = 0; i < TD_COUNT(refused); i++)
		assert_false(td_build_id_parse(refused[i], &id));
}

static struct td_trace_record read_back(struct td_tx *tx, int64_t trace)
{
	struct td_trace_record record = { 0 };
	td_catalog_read_trace(tx, trace, &record);
	assert_null(tx->error);
	return record;
}

static void a_records_facts_come_back_as_they_went(void **state)
{
	char text[256] = "\xc3\xa9\xe2\x80\xa8\xf0\x9f\x90\x9b\\u0041", empty[] = "";
	for (size_t at = strlen(text), byte = 1; byte < 0x80; byte++)
		text[at++] = (char)byte;
	struct td_trace_record sent = {
		.name = empty,
		.kind = empty,
		.mode = empty,
		.description = blob_of(BLOB_COUNT).digest,
		.recording = { .host = text,
			       .command = { (char *[]){ empty, text }, 2 },
			       .has_exit_status = true,
			       .exit_status = -3,
			       .timed_out = true },
		.is_command_cut = true,
		.warnings.list = { (struct td_warning[]){ { empty, text }, { text, empty } }, 2 },
		.has_cpu_info = true,
		.cpu_info = { true, UINT16_MAX, UINT8_MAX, 0 },
		.cpus = { (uint32_t[]){ 0, UINT32_MAX }, 2 },
	};
	TD_AUTO_TX struct td_tx tx = begin(state, TD_TX_WRITE);
	TD_AUTO_RECORD struct td_trace_record got =
		read_back(&tx, td_catalog_add_trace(&tx, &sent, NULL));
	assert_null(got.recording.backend);
	assert_string_equal(got.recording.host, text);
	assert_int_equal(got.recording.command.count, 2);
	assert_string_equal(got.recording.command.items[1], text);
	assert_int_equal(got.recording.exit_status, -3);
	assert_true(got.recording.timed_out && got.is_command_cut && got.cpu_info.is_intel);
	assert_int_equal(got.warnings.list.count, 2);
	assert_string_equal(got.warnings.list.items[0].detail, text);
	assert_string_equal(got.warnings.list.items[1].code, text);
	assert_int_equal(got.cpu_info.family, UINT16_MAX);
	assert_int_equal(got.cpus.count, 2);
	assert_int_equal(got.cpus.items[1], UINT32_MAX);
}

static void a_column_that_is_cut_anywhere_gives_a_warning(void **state)
{
	static const char whole[] =
		"{\"host\":null,\"command\":[\"a\\\"\",\"\\u00e9\\u2026\"],\"timedOut\":true}";
	TD_AUTO_TX struct td_tx tx = begin(state, TD_TX_WRITE);
	int64_t trace = add_trace(&tx, "", NULL, 0);
	for (size_t length = 0; length < sizeof(whole); length++) {
		TD_AUTO_FREE char *start = strndup(whole, length);
		td_sql_run(&tx, "UPDATE traces SET recording = $1", td_sql_text(start));
		TD_AUTO_RECORD struct td_trace_record got = read_back(&tx, trace);
		assert_int_equal(got.warnings.list.count, whole[length] != 0);
		if (!whole[length])
			assert_string_equal(got.recording.command.items[1], "\xc3\xa9\xe2\x80\xa6");
	}
}

#define CATALOG_TEST(name) cmocka_unit_test_setup_teardown(name, open_catalog, close_catalog)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(migrations_run_once_and_all_or_none, open_empty,
						close_catalog),
		CATALOG_TEST(readers_pass_a_writer_and_see_only_commits),
		CATALOG_TEST(a_full_database_is_a_full_disk),
		CATALOG_TEST(any_bytes_come_back_as_they_went),
		CATALOG_TEST(a_failure_undoes_its_transaction_and_no_other),
		CATALOG_TEST(collection_keeps_exactly_the_blobs_in_use),
		CATALOG_TEST(any_paging_of_a_filter_gives_its_traces_newest_first),
		CATALOG_TEST(a_filter_reads_on_past_a_batch_of_shelves),
		CATALOG_TEST(jobs_come_by_priority_and_only_to_one_runner),
		CATALOG_TEST(a_job_that_is_asked_for_while_it_runs_runs_again),
		CATALOG_TEST(a_lease_that_runs_out_frees_its_job_for_another),
		CATALOG_TEST(a_remote_blob_is_removed_under_a_tombstone),
		CATALOG_TEST(a_records_facts_come_back_as_they_went),
		CATALOG_TEST(a_column_that_is_cut_anywhere_gives_a_warning),
		CATALOG_TEST(build_ids_are_read_as_people_copy_them),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
