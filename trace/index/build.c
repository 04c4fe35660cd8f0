#include "trace/index/build.h"

#include "base/cores.h"
#include "trace/bundle/description.h"
#include "trace/index/arrays.h"
#include "trace/index/diagnosis.h"
#include "trace/index/function_names.h"
#include "trace/index/omissions.h"
#include "trace/index/pipeline.h"
#include "trace/index/positions.h"
#include "trace/index/schema.h"
#include "trace/index/turns.h"

// A thread that would have fewer packets than this to decode is not worth its start.
#define MIN_BYTES_PER_THREAD (64 << 10)
#define MIN_BYTES_FOR_LARGE_PAGES (64 << 10)

struct builder {
	struct td_index_db db;
	struct td_source source;
	struct td_timeline timeline;
	TD_VEC(struct td_cutter) cutters;
};

static void builder_deinit(struct builder *builder)
{
	td_vec_each (cutter, &builder->cutters)
		td_cutter_deinit(cutter);
	td_vec_free(&builder->cutters);
	td_timeline_deinit(&builder->timeline);
	td_source_deinit(&builder->source);
	td_index_close(&builder->db);
}

static size_t packet_bytes(const struct td_source *source)
{
	size_t bytes = 0;
	td_vec_each (track, &source->tracks)
		bytes += track->bytes.size;
	return bytes;
}

static size_t thread_count(const struct td_source *source, const struct td_index_options *options)
{
	if (options->threads)
		return options->threads;
	return TD_MIN((size_t)td_core_count(), 1 + packet_bytes(source) / MIN_BYTES_PER_THREAD);
}

// Leaves the sum of every cutter's tally in the first.
static struct td_error *decode(struct builder *builder, const struct td_index_options *options)
{
	TD_TRY(td_vec_resize(&builder->cutters, thread_count(&builder->source, options)));
	td_vec_each (cutter, &builder->cutters)
		TD_TRY(td_cutter_init(cutter, &builder->source, &builder->timeline.nests));
	struct td_cutter *first = builder->cutters.items;
	TD_TRY(td_pipeline_run(first, builder->cutters.count, &builder->timeline));

	for (size_t i = 1; i < builder->cutters.count; i++)
		td_tally_add(&first->tally, &first[i].tally);
	return NULL;
}

static struct td_error *write_trace(struct td_index_db *db, const struct td_source *source,
				    size_t main_thread)
{
	TD_AUTO_WRITER struct td_writer description = { 0 };
	td_description_write_stored(source->bundle, &description);
	TD_TRY(td_writer_finish(&description));
	struct td_index_row row =
		td_index_prepare(db, "INSERT INTO trace VALUES (?, ?, ?, ?)", TD_INDEX_VERSION,
				 main_thread, source->forces_libipt);
	td_index_bind_text(&row, description.data);
	td_index_finish(&row);
	return td_index_commit(db);
}

static struct td_error *want_supplements(const struct td_names *ids,
					 struct td_index_summary *summary)
{
	TD_TRY(td_vec_resize(&summary->wanted, TD_MIN(ids->list.count, TD_MAX_WANTED_SUPPLEMENTS)));
	for (size_t i = 0; i < summary->wanted.count; i++) {
		TD_TRY_ALLOC(summary->wanted.items[i].system_path, strdup(""));
		TD_TRY_ALLOC(summary->wanted.items[i].build_id, strdup(ids->list.items[i]));
	}
	return NULL;
}

struct td_error *td_index_build(const struct td_bundle *bundle, const struct td_files *files,
				const struct td_index_options *options, const char *path,
				struct td_index_summary *ret)
{
	TD_CLEANUP(builder_deinit) struct builder builder = { 0 };
	struct td_source *source = &builder.source;
	TD_TRY(td_source_init(source, bundle, files));
	source->forces_libipt = options->forces_libipt;
	td_vec_each (track, &source->tracks)
		TD_TRY(td_source_load_track(source, track));
	bool is_small = packet_bytes(source) < MIN_BYTES_FOR_LARGE_PAGES;
	TD_TRY(td_index_create(&builder.db, path, td_index_schema,
			       is_small ? TD_SMALL_PAGES : TD_LARGE_PAGES));
	TD_TRY(td_timeline_init(&builder.timeline, source, &builder.db));
	TD_TRY(decode(&builder, options));

	const struct td_cutter *sum = builder.cutters.items;
	TD_CLEANUP(td_index_summary_deinit)
	struct td_index_summary summary = {
		.unattributed_bytes = sum->tally.unattributed_bytes,
		.packet_bytes = sum->tally.packet_bytes,
		.libipt_bytes = sum->tally.libipt_bytes,
	};
	td_vec_each (warning, &bundle->warnings.list)
		TD_TRY(td_warn(&summary.warnings, warning->code, "%s", warning->detail));
	TD_TRY(td_timeline_finish(&builder.timeline, &summary));
	TD_TRY(td_turns_write(&builder.timeline, &summary.warnings));
	TD_TRY(td_diagnose(source, &sum->tally, &summary));
	TD_CLEANUP(td_names_deinit) struct td_names inlined = { 0 };
	TD_TRY(td_positions_write(&builder.db, source, &builder.timeline.counts, &inlined,
				  &summary.warnings));
	TD_TRY(want_supplements(&source->code.supplements->wanted, &summary));
	TD_TRY(td_function_names_fill(source, &builder.timeline.counts, &inlined, &summary));
	uint32_t omissions = td_omissions_of(&summary.warnings);
	td_index_write_array(&builder.db, "omissions", &omissions, sizeof(omissions));
	TD_TRY(write_trace(&builder.db, source, summary.main_thread));
	*ret = summary;
	summary = (struct td_index_summary){ 0 };
	return NULL;
}

void td_index_summary_deinit(struct td_index_summary *summary)
{
	td_vec_each (thread, &summary->threads)
		free(thread->name);
	td_vec_free(&summary->threads);
	td_vec_each (name, &summary->functions)
		free(*name);
	td_vec_free(&summary->functions);
	td_warnings_deinit(&summary->warnings);
	free(summary->needed_module);
	td_vec_each (module, &summary->wanted)
		td_module_deinit(module);
	td_vec_free(&summary->wanted);
}
