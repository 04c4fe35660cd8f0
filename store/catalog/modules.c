#include "store/catalog/modules.h"

#include "base/text.h"
#include "store/catalog/jobs.h"
#include "store/catalog/leases.h"
#include "store/catalog/pager.h"
#include "store/catalog/references.h"
#include "store/catalog/terms.h"

static const char *hex_or_null(const struct td_digest *digest)
{
	return digest->hex[0] ? digest->hex : NULL;
}

static void note_change(struct td_tx *tx, int64_t trace, bool has_new_code)
{
	if (has_new_code)
		td_sql_run(tx, "UPDATE traces SET code_version = code_version + 1 WHERE trace = $1",
			   td_sql_int(trace));
	td_catalog_queue_job(tx, trace, TD_PRIORITY_REFRESH);
}

// Gives the file to each of the trace's modules that has its build id and lacks what it holds.
static void supply(struct td_tx *tx, int64_t trace, const struct td_module_file *file)
{
	bool has_new_code =
		file->has_code &&
		td_sql_run(
			tx,
			"UPDATE trace_modules SET file = $3, has_debug_info = has_debug_info | $4 "
			"WHERE trace = $1 AND build_id = $2 AND file IS NULL RETURNING 1",
			td_sql_int(trace), td_sql_text(file->build_id),
			td_sql_text(file->digest.hex), td_sql_int(file->has_debug_info));
	if (file->has_debug_info)
		td_sql_run(tx,
			   "UPDATE trace_modules SET debug_file = $3, has_debug_info = 1 "
			   "WHERE trace = $1 AND build_id = $2 AND has_debug_info = 0",
			   td_sql_int(trace), td_sql_text(file->build_id),
			   td_sql_text(file->digest.hex));
	td_catalog_refer(tx, trace, file->digest.hex);
	note_change(tx, trace, has_new_code);
}

// Posting a file again makes it new again.
static void keep(struct td_tx *tx, const struct td_module_file *file)
{
	int64_t posting = td_sql_run(
		tx,
		"UPDATE counters SET value = value + 1 WHERE name = 'postings' RETURNING value");
	td_sql_run(tx,
		   "UPDATE module_files SET kept = 1, posting = $3, posted_at_ms = $4 "
		   "WHERE build_id = $1 AND digest = $2",
		   td_sql_text(file->build_id), td_sql_text(file->digest.hex), td_sql_int(posting),
		   td_sql_int(td_catalog_now_ms(tx)));
}

uint64_t td_catalog_add_module_file(struct td_tx *tx, const struct td_module_file *file,
				    const struct td_uploader *uploader)
{
	bool is_news = td_sql_run(
		tx,
		"INSERT INTO module_files AS m"
		" (build_id, digest, has_code, has_debug_info, kept, is_trusted) "
		"VALUES ($1, $2, $3, $4, 0, $5) "
		"ON CONFLICT (build_id, digest) DO UPDATE SET has_code = m.has_code | $3,"
		" has_debug_info = m.has_debug_info | $4, is_trusted = m.is_trusted | $5 "
		"WHERE m.has_code < $3 OR m.has_debug_info < $4 OR m.is_trusted < $5 RETURNING 1",
		td_sql_text(file->build_id), td_sql_text(file->digest.hex),
		td_sql_int(file->has_code), td_sql_int(file->has_debug_info),
		td_sql_int(!uploader->is_confined));
	if (file->kept)
		keep(tx, file);
	// A posted file may be known from another confined uploader.
	if (!is_news && !file->kept)
		return 0;

	TD_AUTO_VEC TD_VEC(int64_t) traces = { 0 };
	td_sql_each(row, tx,
		    "SELECT DISTINCT trace FROM trace_modules m WHERE build_id = $1 "
		    "AND (($2 = 1 AND file IS NULL) OR ($3 = 1 AND has_debug_info = 0)) "
		    "AND ($4 = 0 OR $5 = (SELECT uploader FROM traces t WHERE t.trace = m.trace))",
		    td_sql_text(file->build_id), td_sql_int(file->has_code),
		    td_sql_int(file->has_debug_info), td_sql_int(uploader->is_confined),
		    td_sql_text(uploader->token.text))
		td_tx_fail(tx, td_vec_push(&traces, td_row_i64(&row, 0)));
	td_vec_each (trace, &traces)
		supply(tx, *trace, file);
	return traces.count;
}

void td_catalog_require_module(struct td_tx *tx, int64_t trace, const char *system_path)
{
	if (!td_sql_run(tx, "SELECT 1 FROM trace_modules WHERE trace = $1 AND system_path = $2",
			td_sql_int(trace), td_sql_text(system_path)))
		td_tx_fail(
			tx,
			td_error_new(
				TD_NOT_FOUND,
				"the trace has no module at '%s'; use a systemPath from its list of modules",
				system_path));
}

// The modules of the trace $1 at the path $2 that may have the build id $3.
#define FITTING "trace = $1 AND system_path = $2 AND COALESCE(build_id, $3) = $3"

bool td_catalog_attach_module(struct td_tx *tx, int64_t trace, const char *system_path,
			      const struct td_module_file *file)
{
	const struct td_sql_value *values = TD_SQL_VALUES(
		td_sql_int(trace), td_sql_text(system_path), td_sql_text(file->build_id),
		td_sql_text(file->digest.hex), td_sql_int(file->has_debug_info));
	td_catalog_require_module(tx, trace, system_path);
	if (!td_sql_run_values(tx, "SELECT 1 FROM trace_modules WHERE " FITTING, values))
		td_tx_fail(
			tx,
			td_error_new(
				TD_INVALID,
				"the file has the build id %s, but the trace ran another build of '%s'; its list of modules says which",
				file->build_id, system_path));
	td_catalog_refer(tx, trace, file->digest.hex);

	// Only a module without a build id needs this; the others get the file by their id.
	bool changed = td_sql_run_values(
		tx,
		file->has_code ?
			"UPDATE trace_modules SET file = $4, debug_file = NULL, has_debug_info = $5 "
			"WHERE " FITTING
			" AND build_id IS NULL AND COALESCE(file, '') <> $4 RETURNING 1" :
			"UPDATE trace_modules SET debug_file = $4, has_debug_info = $5 "
			"WHERE " FITTING
			" AND build_id IS NULL AND COALESCE(debug_file, '') <> $4 RETURNING 1",
		values);
	if (changed)
		note_change(tx, trace, file->has_code);
	return changed;
}

// Of several files with code, one with debug information serves both roles.
static bool find_file(struct td_tx *tx, const char *build_id, enum td_module_role role,
		      struct td_digest *ret, bool *ret_has_debug_info)
{
	td_sql_each(row, tx,
		    "SELECT digest, has_debug_info FROM module_files "
		    "WHERE build_id = $1 AND has_code >= $2 AND has_debug_info >= $3 "
		    "ORDER BY is_trusted DESC, has_debug_info DESC, digest LIMIT 1",
		    td_sql_text(build_id), td_sql_int(role == TD_MODULE_EXECUTABLE),
		    td_sql_int(role == TD_MODULE_DEBUG_INFO))
	{
		*ret_has_debug_info |= td_row_i64(&row, 1);
		return td_digest_parse(td_row_text(&row, 0), ret);
	}
	return false;
}

bool td_catalog_find_module_file(struct td_tx *tx, const char *build_id, enum td_module_role role,
				 struct td_digest *ret)
{
	bool has_debug_info = false;
	return find_file(tx, build_id, role, ret, &has_debug_info);
}

static void share_files(struct td_tx *tx, const struct td_upload_module *module,
			const struct td_uploader *uploader)
{
	const struct td_module_file files[] = {
		{ module->build_id, module->file, true, module->has_debug_info },
		{ module->build_id, module->debug_file, false, true },
	};
	for (size_t i = 0; module->build_id && i < TD_COUNT(files); i++)
		if (hex_or_null(&files[i].digest))
			td_catalog_add_module_file(tx, &files[i], uploader);
}

// Returns whether it has a file.
static bool add_trace_module(struct td_tx *tx, int64_t trace, size_t place,
			     const struct td_upload_module *module)
{
	struct td_digest file = module->file, debug_file = module->debug_file;
	bool has_debug_info = module->has_debug_info || hex_or_null(&debug_file);
	if (!hex_or_null(&file))
		find_file(tx, module->build_id, TD_MODULE_EXECUTABLE, &file, &has_debug_info);
	if (!has_debug_info)
		find_file(tx, module->build_id, TD_MODULE_DEBUG_INFO, &debug_file, &has_debug_info);

	td_sql_run(tx, "INSERT INTO trace_modules VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
		   td_sql_int(trace), td_sql_int(place), td_sql_text(module->system_path),
		   td_sql_text(module->build_id),
		   td_sql_int_if(module->has_load_address, module->load_address),
		   td_sql_text(hex_or_null(&file)), td_sql_text(hex_or_null(&debug_file)),
		   td_sql_int(has_debug_info), td_sql_int(module->is_own));
	if (hex_or_null(&file))
		td_catalog_refer(tx, trace, file.hex);
	if (hex_or_null(&debug_file))
		td_catalog_refer(tx, trace, debug_file.hex);
	if (*module->system_path) {
		td_catalog_add_term(tx, trace, TD_TERM_MODULE, module->system_path);
		td_catalog_add_term(tx, trace, TD_TERM_MODULE, td_base_name(module->system_path));
		td_catalog_add_term(tx, trace, TD_TERM_MODULE, module->build_id);
	}
	return hex_or_null(&file) || hex_or_null(&debug_file);
}

void td_catalog_add_trace_modules(struct td_tx *tx, int64_t trace,
				  const struct td_upload_module *modules, size_t count,
				  const struct td_uploader *uploader)
{
	for (size_t i = 0; i < count; i++)
		share_files(tx, &modules[i], uploader);
	for (size_t i = 0; i < count; i++)
		add_trace_module(tx, trace, i, &modules[i]);
}

// It takes the next place, unless it has one. A trace that was deleted meanwhile has no modules.
static void want_supplement(struct td_tx *tx, int64_t trace,
			    const struct td_upload_module *supplement)
{
	int64_t place = td_sql_run(
		tx,
		"SELECT COALESCE(MAX(place) + 1, 0) FROM trace_modules WHERE trace = $1 AND NOT EXISTS"
		" (SELECT 1 FROM trace_modules WHERE trace = $1 AND build_id = $2)",
		td_sql_int(trace), td_sql_text(supplement->build_id));
	if (place && add_trace_module(tx, trace, (size_t)place, supplement))
		note_change(tx, trace, false);
}

void td_catalog_add_wanted(struct td_tx *tx, int64_t trace, const struct td_index_summary *summary)
{
	for (size_t i = 0; i < summary->wanted.count; i++) {
		const struct td_module *wanted = &summary->wanted.items[i];
		struct td_upload_module module = { wanted->system_path, wanted->build_id };
		if (!*wanted->system_path) {
			want_supplement(tx, trace, &module);
			continue;
		}
		size_t place = TD_FIRST_EXECUTABLE + i;
		// The trace may have been deleted meanwhile.
		if (td_sql_run(tx,
			       "SELECT 1 FROM traces WHERE trace = $1 AND NOT EXISTS"
			       " (SELECT 1 FROM trace_modules WHERE trace = $1 AND place = $2)",
			       td_sql_int(trace), td_sql_int(place)) &&
		    add_trace_module(tx, trace, place, &module))
			note_change(tx, trace, true);
	}
}

void td_catalog_list_modules(struct td_tx *tx, int64_t trace, struct td_page *page,
			     td_module_visitor *visit, void *context)
{
	struct td_pager pager = td_pager_start(page);
	td_sql_each(
		row, tx,
		"SELECT place, system_path, build_id, load_address, file, has_debug_info, is_own "
		"FROM trace_modules WHERE trace = $1 AND place >= $2 AND system_path <> '' "
		"ORDER BY place LIMIT $3",
		td_sql_int(trace), td_sql_int(pager.cursor), td_sql_int(pager.rows))
	{
		if (!td_pager_takes(&pager, td_row_u64(&row, 0)))
			break;
		struct td_module_record module = {
			.name = td_base_name(td_row_text(&row, 1)),
			.system_path = td_row_text(&row, 1),
			.build_id = td_row_text(&row, 2),
			.has_load_address = !td_row_is_null(&row, 3),
			.load_address = td_row_u64(&row, 3),
			.present = !td_row_is_null(&row, 4),
			.has_debug_info = td_row_i64(&row, 5),
			.is_own = td_row_i64(&row, 6),
		};
		td_tx_fail(tx, visit(context, &module));
	}
}

void td_catalog_list_posted_modules(struct td_tx *tx, struct td_page *page,
				    td_posted_module_visitor *visit, void *context)
{
	struct td_pager pager = td_pager_start(page);
	td_sql_each(
		row, tx,
		"SELECT posting, build_id, m.digest, has_code, has_debug_info, size_bytes,"
		" posted_at_ms, (SELECT 1 FROM trace_blobs r WHERE r.digest = m.digest LIMIT 1) "
		"FROM module_files m JOIN blobs b ON b.digest = m.digest "
		"WHERE kept = 1 AND posting <= $1 ORDER BY posting DESC LIMIT $2",
		td_sql_int(pager.cursor ?: INT64_MAX), td_sql_int(pager.rows))
	{
		if (!td_pager_takes(&pager, td_row_u64(&row, 0)))
			break;
		struct td_posted_module module = {
			.build_id = td_row_text(&row, 1),
			.digest = td_row_text(&row, 2),
			.has_code = td_row_i64(&row, 3),
			.has_debug_info = td_row_i64(&row, 4),
			.size_bytes = td_row_u64(&row, 5),
			.posted_at_ms = td_row_i64(&row, 6),
			.in_use = td_row_i64(&row, 7),
		};
		td_tx_fail(tx, visit(context, &module));
	}
}

void td_catalog_read_fills(struct td_tx *tx, int64_t trace, struct td_module_fills *ret)
{
	td_sql_each(row, tx, "SELECT place, file, debug_file FROM trace_modules WHERE trace = $1",
		    td_sql_int(trace))
	{
		struct td_module_fill fill = { .module = (uint32_t)td_row_u64(&row, 0) };
		td_digest_parse(td_row_text(&row, 1), &fill.file);
		td_digest_parse(td_row_text(&row, 2), &fill.debug_file);
		td_tx_fail(tx, td_vec_push(&ret->list, fill));
	}
}
