// A released migration is never edited: a change to the schema is a new one at the end.
#include "store/catalog/schema.h"

#define OF_TRACE "trace BIGINT NOT NULL REFERENCES traces ON DELETE CASCADE,"

// The start of a recording's JSON. The inner call cuts it after its last quote, and so between
// characters and escapes. The outer one goes back into the string that ends there.
#define RECORDING_START "substr(recording, 1, 8192)"
#define RECORDING_HEAD \
	"rtrim(rtrim(" RECORDING_START ", replace(" RECORDING_START ", '\"', '')), '\\\",')"
#define MORE_WARNINGS \
	"'[{\"code\":\"more-warnings\",\"detail\":\"there are too many warnings to list\"}]'"
#define REPLACE_IF_LONG(table, column) \
	"UPDATE " table " SET " column " = '(too long to show)' WHERE length(" column ") > 4096"
#define ADD_BASELINE_KEY(key)                                    \
	"ALTER TABLE traces ADD COLUMN " key " TEXT",            \
		"CREATE INDEX traces_by_" key " ON traces (" key \
		", created_at_ms, trace) WHERE " key " IS NOT NULL"

// NOLINTBEGIN(bugprone-suspicious-missing-comma)
static const char *const version_1[] = {
	// Numbers are never used twice, so a cursor outlives the row that it names.
	"CREATE TABLE counters (name TEXT PRIMARY KEY, value BIGINT NOT NULL)",
	"INSERT INTO counters VALUES ('traces', 0)",
	"INSERT INTO counters VALUES ('postings', 0)",
	// The sum of the sizes in `blobs`.
	"INSERT INTO counters VALUES ('stored_bytes', 0)",

	// `code_version` rises when a module's code arrives, which may renumber instructions.
	"CREATE TABLE traces ("
	" trace BIGINT PRIMARY KEY, id TEXT NOT NULL UNIQUE, name TEXT NOT NULL,"
	" kind TEXT NOT NULL, mode TEXT NOT NULL, state TEXT NOT NULL, failure TEXT,"
	" pinned BIGINT NOT NULL DEFAULT 0, revision BIGINT NOT NULL DEFAULT 1,"
	" created_at_ms BIGINT NOT NULL, expires_at_ms BIGINT, idempotency_key TEXT UNIQUE,"
	" description TEXT NOT NULL, size_bytes BIGINT NOT NULL, trace_bytes BIGINT NOT NULL,"
	" exit_status BIGINT, signal TEXT, failing_tid BIGINT,"
	" upload_warnings TEXT NOT NULL, warnings TEXT NOT NULL,"
	" cpu_info TEXT NOT NULL, recording TEXT NOT NULL, cpus TEXT NOT NULL,"
	" code_version BIGINT NOT NULL DEFAULT 0, indexed_code_version BIGINT,"
	" index_file TEXT, index_version BIGINT, index_bytes BIGINT,"
	" instructions BIGINT, errors BIGINT, unattributed_bytes BIGINT,"
	" packet_bytes BIGINT, libipt_bytes BIGINT, events BIGINT,"
	" thread_count BIGINT, main_tid BIGINT)",
	"CREATE INDEX traces_by_age ON traces (created_at_ms, trace) WHERE pinned = 0",
	"CREATE INDEX traces_by_expiry ON traces (expires_at_ms, created_at_ms, trace)"
	" WHERE pinned = 0",

	"CREATE TABLE tags (" OF_TRACE " key TEXT, value TEXT NOT NULL, PRIMARY KEY (trace, key))",

	"CREATE TABLE threads (" OF_TRACE " place BIGINT, pid BIGINT NOT NULL, tid BIGINT NOT NULL,"
	" name TEXT, instructions BIGINT NOT NULL, errors BIGINT NOT NULL,"
	" is_main BIGINT NOT NULL, PRIMARY KEY (trace, place))",

	// `owner` is a tid in per-thread mode, and otherwise a CPU.
	"CREATE TABLE streams (" OF_TRACE " owner BIGINT, file TEXT NOT NULL,"
	" PRIMARY KEY (trace, owner))",

	"CREATE TABLE trace_modules (" OF_TRACE " place BIGINT, system_path TEXT NOT NULL,"
	" build_id TEXT, load_address BIGINT, file TEXT, debug_file TEXT,"
	" has_debug_info BIGINT NOT NULL, PRIMARY KEY (trace, place))",
	"CREATE INDEX trace_modules_by_build_id ON trace_modules (build_id)",

	// A file that is not `kept` goes with the last trace that uses it.
	"CREATE TABLE module_files (build_id TEXT, digest TEXT, has_code BIGINT NOT NULL,"
	" has_debug_info BIGINT NOT NULL, kept BIGINT NOT NULL,"
	" posting BIGINT, posted_at_ms BIGINT, PRIMARY KEY (build_id, digest))",
	"CREATE INDEX module_files_by_posting ON module_files (posting) WHERE kept = 1",
	"CREATE INDEX module_files_by_age ON module_files (posted_at_ms) WHERE kept = 1",
	"CREATE INDEX module_files_by_digest ON module_files (digest)",

	// These three are derived, for filters: see terms.h. A cascade would miss the shelves.
	"CREATE TABLE terms (trace BIGINT NOT NULL REFERENCES traces, kind TEXT, term TEXT,"
	" PRIMARY KEY (trace, kind, term))",
	"CREATE TABLE shelves (kind TEXT, term TEXT, shelf BIGINT, bits BIGINT NOT NULL,"
	" PRIMARY KEY (kind, term, shelf))",
	"CREATE TABLE shelf_texts (kind TEXT, term TEXT, shelf BIGINT, slots TEXT NOT NULL,"
	" PRIMARY KEY (kind, term, shelf))",

	// See functions.h.
	"CREATE TABLE functions (name_hash BIGINT PRIMARY KEY, number BIGINT NOT NULL UNIQUE)",

	// `generation` rises when a job is asked for again, perhaps while it runs.
	"CREATE TABLE jobs (" OF_TRACE " priority BIGINT NOT NULL,"
	" generation BIGINT NOT NULL DEFAULT 0, tries BIGINT NOT NULL DEFAULT 0,"
	" available_at_ms BIGINT NOT NULL DEFAULT 0, holder TEXT, PRIMARY KEY (trace))",
	"CREATE INDEX jobs_by_holder ON jobs (holder) WHERE holder IS NOT NULL",
	"CREATE INDEX jobs_in_order ON jobs (priority, trace)",

	// See store/tokens.h.
	"CREATE TABLE tokens (name TEXT PRIMARY KEY, selector TEXT NOT NULL UNIQUE,"
	" digest TEXT NOT NULL, scopes BIGINT NOT NULL, created_at_ms BIGINT NOT NULL,"
	" expires_at_ms BIGINT, revoked_at_ms BIGINT)",

	// See references.h.
	"CREATE TABLE blobs (digest TEXT PRIMARY KEY, size_bytes BIGINT NOT NULL)",
	"CREATE TABLE trace_blobs (" OF_TRACE " digest TEXT, PRIMARY KEY (trace, digest))",
	"CREATE INDEX trace_blobs_by_digest ON trace_blobs (digest)",
	"CREATE TABLE holds (holder TEXT, digest TEXT, PRIMARY KEY (holder, digest))",
	"CREATE INDEX holds_by_digest ON holds (digest)",

	// See garbage.h and leases.h.
	"CREATE TABLE garbage (digest TEXT PRIMARY KEY)",
	"CREATE TABLE tombstones (digest TEXT PRIMARY KEY, remover TEXT NOT NULL,"
	" until_ms BIGINT NOT NULL)",
	"CREATE TABLE leases (holder TEXT PRIMARY KEY, until_ms BIGINT NOT NULL)",
	NULL,
};

static const char *const version_2[] = {
	// See store/repository/identity.h. It has one row at most.
	"CREATE TABLE repository (id TEXT PRIMARY KEY, is_bound BIGINT NOT NULL)",

	// See retention.c. `blob_bytes` is the size of all the blobs that the trace uses.
	"ALTER TABLE traces ADD COLUMN grace_from_ms BIGINT",
	"ALTER TABLE traces ADD COLUMN blob_bytes BIGINT NOT NULL DEFAULT 0",
	"UPDATE traces SET blob_bytes = (SELECT COALESCE(SUM(b.size_bytes), 0)"
	" FROM trace_blobs r JOIN blobs b ON b.digest = r.digest WHERE r.trace = traces.trace)",
	"CREATE INDEX traces_by_grace ON traces (grace_from_ms) WHERE grace_from_ms IS NOT NULL",
	"CREATE INDEX traces_by_bytes ON traces (blob_bytes) WHERE pinned = 0",
	"CREATE INDEX traces_pinned ON traces (trace) WHERE pinned = 1",

	// The room that a blob takes: less than its size if it is packed.
	"ALTER TABLE blobs ADD COLUMN stored_bytes BIGINT NOT NULL DEFAULT 0",
	"UPDATE blobs SET stored_bytes = size_bytes",

	// See garbage.h.
	"CREATE TABLE generations (digest TEXT PRIMARY KEY, generation BIGINT NOT NULL,"
	" is_doomed BIGINT NOT NULL)",

	// Every index is outdated now, and serves until it has been built again.
	"INSERT INTO jobs (trace, priority) SELECT trace, 1 FROM traces"
	" WHERE state IN ('ready', 'needs-module') AND trace NOT IN (SELECT trace FROM jobs)",

	// Records that are far over the limits of store/core/describe.c. The descriptions keep all.
	"UPDATE traces SET recording = CASE"
	" WHEN " RECORDING_HEAD " LIKE '%,\"command\":[\"_%' THEN " RECORDING_HEAD
	" WHEN " RECORDING_HEAD " LIKE '%,\"command\":[' THEN " RECORDING_HEAD " || '\"'"
	" ELSE '{\"backend\":null,\"host\":null,\"command\":[\"' END"
	" || '\\u2026\"],\"commandCut\":true,\"timedOut\":'"
	" || CASE WHEN recording LIKE '%true}' THEN 'true}' ELSE 'false}' END"
	" WHERE length(recording) > 32768",
	"UPDATE traces SET upload_warnings = " MORE_WARNINGS
	" WHERE length(upload_warnings) > 262144",
	"UPDATE traces SET warnings = " MORE_WARNINGS " WHERE length(warnings) > 262144",
	"UPDATE traces SET cpus = rtrim(rtrim(substr(cpus, 1, 100000), '0123456789'), ',') || ']'"
	" WHERE length(cpus) > 100000",
	REPLACE_IF_LONG("traces", "signal"),
	REPLACE_IF_LONG("traces", "failure"),
	REPLACE_IF_LONG("threads", "name"),
	REPLACE_IF_LONG("trace_modules", "system_path"),

	// `uploader` is a token's selector. A file is trusted unless only confined uploaders sent
	// it.
	"ALTER TABLE traces ADD COLUMN uploader TEXT",
	"ALTER TABLE module_files ADD COLUMN is_trusted BIGINT NOT NULL DEFAULT 1",

	// Earlier traces have no project, so only the system's folders count.
	"ALTER TABLE trace_modules ADD COLUMN is_own BIGINT NOT NULL DEFAULT 1",
	"UPDATE trace_modules SET is_own = 0 WHERE system_path LIKE '/lib%/%'"
	" OR system_path LIKE '/usr/lib%/%' OR system_path = '[vdso]'"
	" OR system_path LIKE 'linux-vdso%'",

	// See baselines.c. Earlier traces get their keys when they are indexed again.
	ADD_BASELINE_KEY("test_key"),
	ADD_BASELINE_KEY("name_key"),
	ADD_BASELINE_KEY("command_key"),
	"ALTER TABLE traces ADD COLUMN serves_all BIGINT",

	// See outcomes.h. Earlier traces get their findings when they are indexed again, and their
	// outcome here, as td_recording_outcome() has it.
	"CREATE TABLE findings (" OF_TRACE " place BIGINT, signature BIGINT NOT NULL,"
	" failure_kind TEXT NOT NULL, test TEXT, message TEXT, function_name TEXT, file TEXT,"
	" line BIGINT NOT NULL, has_several_tests BIGINT NOT NULL, PRIMARY KEY (trace, place))",
	"INSERT INTO terms SELECT trace, 'outcome', CASE WHEN exit_status <> 0"
	" OR signal IS NOT NULL OR recording LIKE '%\"timedOut\":true%' THEN 'failed'"
	" WHEN exit_status = 0 AND warnings NOT LIKE '%\"code\":\"interrupted\"%' THEN 'passed'"
	" ELSE 'unknown' END FROM traces",
	"INSERT INTO shelves SELECT kind, term, trace / 64,"
	" SUM(CAST(1 AS BIGINT) << CAST(trace % 64 AS INTEGER)) FROM terms"
	" WHERE kind = 'outcome' GROUP BY kind, term, trace / 64",
	NULL,
};
// NOLINTEND(bugprone-suspicious-missing-comma)

static const struct td_migration catalog_migrations[] = {
	{ version_1 },
	{ version_2 },
};

struct td_error *td_db_migrate(struct td_db *db, const struct td_migration *migrations,
			       size_t count)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(db, TD_TX_WRITE);
	td_sql_define(&tx, "CREATE TABLE IF NOT EXISTS migrations "
			   "(version BIGINT PRIMARY KEY, applied_by TEXT NOT NULL)");
	size_t version = 0;
	td_sql_each(row, &tx,
		    "SELECT version, applied_by FROM migrations ORDER BY version DESC LIMIT 1")
	{
		version = td_row_u64(&row, 0);
		if (version > count)
			return td_error_new(
				TD_CONFLICT,
				"the catalog is from a newer tracedepot (%s, schema %zu) than this one (%s, schema %zu): upgrade this one",
				td_row_text(&row, 1), version, TD_VERSION, count);
	}
	for (; version < count; version++) {
		for (const char *const *sql = migrations[version].statements; *sql; sql++)
			td_sql_define(&tx, *sql);
		td_sql_run(&tx, "INSERT INTO migrations VALUES ($1, $2)", td_sql_int(version + 1),
			   td_sql_text(TD_VERSION));
	}
	return td_tx_commit(&tx);
}

struct td_error *td_catalog_migrate(struct td_db *db)
{
	return td_db_migrate(db, catalog_migrations, TD_COUNT(catalog_migrations));
}

bool td_catalog_is_outdated(struct td_tx *tx)
{
	return td_sql_run(tx, td_db_is_shared(tx->db) ?
				      "SELECT to_regclass('migrations') IS NOT NULL" :
				      "SELECT 1 FROM sqlite_master WHERE name = 'migrations'") &&
	       td_sql_run(tx, "SELECT MAX(version) < $1 FROM migrations",
			  td_sql_int(TD_COUNT(catalog_migrations)));
}

// A daemon speaks every second. A pooler may keep the session of one that has stopped.
bool td_catalog_has_other_versions(struct td_tx *tx)
{
	return td_sql_run(tx,
			  "SELECT 1 FROM pg_stat_activity WHERE datname = current_database()"
			  " AND split_part(application_name, ' ', 1) = 'tracedepot'"
			  " AND application_name <> current_setting('application_name')"
			  " AND application_name <> $1 AND state_change > now() - interval '5s'",
			  td_sql_text("tracedepot " TD_VERSION));
}
