#include "trace/perf/survey.h"

#include <string.h>

#define INTEL_PT 1 // the kind of an AUXTRACE_INFO
#define NO_ID UINT32_MAX
#define PACKET_TSC_BITS 56
#define MAX_SWITCHED_TASKS 1000000

// The numbers in AUXTRACE_INFO, as in perf's util/intel-pt.h. Older files stop earlier.
enum setting {
	PMU_TYPE,
	TIME_SHIFT,
	TIME_MULT,
	TIME_ZERO,
	HAS_TIME_ZERO,
	TSC_BIT,
	SNAPSHOT_MODE = 8,
	PER_CPU,
	MTC_PERIOD_BITS = 11,
	CTC_RATIO_NUMERATOR,
	CTC_RATIO_DENOMINATOR,
	NOMINAL_RATIO = 15,
	FILTER_BYTES, // of the text that follows
	SETTING_COUNT,
};

struct auxtrace_record {
	struct perf_event_header header;
	uint64_t size, position, reference_tsc;
	uint32_t index, tid, cpu, reserved;
};

struct surveyor {
	struct td_perf_survey *survey;
	bool has_settings, has_packets;
	uint64_t settings[SETTING_COUNT];
	uint64_t reference_tsc; // when perf read the first chunk
	size_t piece_count;
	// What has come since perf last finished a round of reading the kernel's buffers.
	struct {
		bool has_records, has_reports, has_packets;
	} round;
};

static struct td_error *too_much(const char *what)
{
	return td_error_new(TD_TOO_LARGE,
			    "the perf.data has too many %s; record for a shorter time", what);
}

static struct td_error *read_settings(struct surveyor *surveyor, struct td_bytes record)
{
	if (td_perf_number(record, 8, 4) != INTEL_PT)
		return td_perf_refuse(
			"the perf.data holds no Intel PT, but another kind of hardware trace");
	if (surveyor->has_settings)
		return td_perf_damaged("it holds two recordings");
	surveyor->has_settings = true;
	for (size_t i = 0; i < SETTING_COUNT; i++)
		surveyor->settings[i] = td_perf_number(record, 16 + 8 * i, 8);
	surveyor->survey->is_per_cpu = surveyor->settings[PER_CPU];
	surveyor->survey->is_snapshot = surveyor->settings[SNAPSHOT_MODE];
	size_t filter_at = 16 + sizeof(surveyor->settings);
	if (surveyor->settings[FILTER_BYTES] && record.size > filter_at)
		TD_TRY_ALLOC(
			surveyor->survey->filter,
			strndup((const char *)record.data + filter_at, record.size - filter_at));
	return NULL;
}

static struct td_error *find_lane(struct td_perf_survey *survey, uint32_t id,
				  struct td_perf_lane **ret)
{
	uint32_t index = td_map_get(&survey->lane_by_id, id);
	if (index == TD_NONE) {
		index = (uint32_t)survey->lanes.count;
		if (index == TD_PERF_MAX_LANES)
			return too_much("threads or CPUs");
		TD_TRY(td_vec_push(&survey->lanes, (struct td_perf_lane){ id }));
		TD_TRY(td_map_put(&survey->lane_by_id, id, index));
	}
	*ret = &survey->lanes.items[index];
	return NULL;
}

static struct td_error *add_chunk(struct surveyor *surveyor, struct td_bytes bytes,
				  struct td_bytes packets)
{
	struct td_perf_survey *survey = surveyor->survey;
	struct auxtrace_record record;
	if (!surveyor->has_settings || bytes.size < sizeof(record))
		return td_perf_damaged("its trace data is not described");
	memcpy(&record, bytes.data, sizeof(record));
	uint32_t id = survey->is_per_cpu ? record.cpu : record.tid;
	if (id == NO_ID || (!id && !survey->is_per_cpu))
		return td_perf_damaged("its trace data belongs to no thread or CPU");
	if (!packets.size)
		return NULL;
	if (++surveyor->piece_count > TD_PERF_MAX_PIECES)
		return too_much("pieces of trace");
	if (!surveyor->has_packets)
		surveyor->reference_tsc = record.reference_tsc;
	surveyor->has_packets = true;
	survey->is_system_wide |= record.tid == NO_ID;
	struct td_perf_lane *lane;
	TD_TRY(find_lane(survey, id, &lane));
	return td_vec_push(&lane->chunks, (struct td_perf_chunk){ packets, record.position });
}

static struct td_error *add_report(struct surveyor *surveyor, const struct td_perf_record *record)
{
	struct td_perf_survey *survey = surveyor->survey;
	survey->has_partial_data |= record->aux.flags & PERF_AUX_FLAG_PARTIAL;
	if (!surveyor->has_settings || survey->is_snapshot)
		return NULL;
	struct td_perf_lane *lane;
	TD_TRY(find_lane(survey, survey->is_per_cpu ? record->sample.cpu : record->tid, &lane));
	lane->end = record->aux.offset + record->aux.size;
	if (!(record->aux.flags & PERF_AUX_FLAG_TRUNCATED))
		return NULL;
	if (++surveyor->piece_count > TD_PERF_MAX_PIECES)
		return too_much("pieces of trace");
	return td_vec_push(&lane->truncations, lane->end);
}

static struct td_error *add_note(struct td_perf_survey *survey, const struct td_perf_record *record)
{
	size_t offset = survey->note_bytes.size;
	if (offset > TD_PERF_MAX_NOTE_BYTES)
		return too_much("records of tasks and mappings");
	td_write(&survey->note_bytes, record->bytes.data, record->bytes.size);
	return td_vec_push(&survey->notes, (struct td_perf_note){ record->sample.time_ns, offset });
}

static struct td_error *add_switch(struct td_perf_survey *survey,
				   const struct td_perf_record *record)
{
	survey->has_switches = true;
	survey->has_cpu_wide_switches |= record->type == PERF_RECORD_SWITCH_CPU_WIDE;
	if (td_map_get(&survey->switched_tids, record->tid) != TD_NONE)
		return NULL;
	if (survey->switched.count == MAX_SWITCHED_TASKS)
		return too_much("tasks");
	TD_TRY(td_map_put(&survey->switched_tids, record->tid, 0));
	return td_vec_push(&survey->switched, (uint64_t)record->pid << 32 | record->tid);
}

static struct td_error *visit(void *context, const struct td_perf_record *record,
			      struct td_bytes payload)
{
	struct surveyor *surveyor = context;
	struct td_perf_survey *survey = surveyor->survey;
	// The records that perf makes up, some of them at its end, have no time.
	surveyor->round.has_records |= record->type < TD_PERF_ATTR &&
				       record->type != PERF_RECORD_SAMPLE && record->sample.time_ns;
	surveyor->round.has_reports |= record->type == PERF_RECORD_AUX;
	surveyor->round.has_packets |= record->type == TD_PERF_AUXTRACE;
	switch (record->type) {
	case TD_PERF_FINISHED_ROUND:
		memset(&surveyor->round, 0, sizeof(surveyor->round));
		return NULL;
	case TD_PERF_AUXTRACE_INFO:
		return read_settings(surveyor, record->bytes);
	case TD_PERF_AUXTRACE:
		return add_chunk(surveyor, record->bytes, payload);
	case TD_PERF_BUILD_ID:
		return td_perf_build_ids_add(&survey->build_ids, record);
	case PERF_RECORD_AUX:
		return add_report(surveyor, record);
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return add_switch(survey, record);
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return record->mmap.is_code ? add_note(survey, record) : NULL;
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
	case PERF_RECORD_ITRACE_START:
	case PERF_RECORD_LOST:
		return add_note(survey, record);
	default:
		return NULL;
	}
}

static struct td_clock read_clock(const struct surveyor *surveyor, uint64_t config)
{
	const uint64_t *settings = surveyor->settings;
	struct td_clock clock = { .nominal_ratio = (uint8_t)settings[NOMINAL_RATIO] };
	uint64_t period_bits = settings[MTC_PERIOD_BITS];
	if (period_bits)
		clock.mtc_period = ((config & period_bits) >> __builtin_ctzll(period_bits)) & 15;
	if ((uint32_t)settings[CTC_RATIO_NUMERATOR]) {
		clock.ctc_ratio_numerator = (uint32_t)settings[CTC_RATIO_NUMERATOR];
		clock.ctc_ratio_denominator = (uint32_t)settings[CTC_RATIO_DENOMINATOR];
	}
	if (!settings[HAS_TIME_ZERO] || !(config & settings[TSC_BIT]) ||
	    !(uint32_t)settings[TIME_MULT] || settings[TIME_SHIFT] > 63)
		return clock;
	clock.time_mult = (uint32_t)settings[TIME_MULT];
	clock.time_shift = (uint8_t)settings[TIME_SHIFT];
	clock.time_zero = settings[TIME_ZERO];
	// The bits that packets lack become part of the conversion.
	clock.time_zero = td_clock_to_ns(&clock, surveyor->reference_tsc >>
							 PACKET_TSC_BITS << PACKET_TSC_BITS);
	return clock;
}

static const struct perf_event_attr *find_pt_event(const struct td_perf_file *file,
						   const struct surveyor *surveyor)
{
	td_vec_each (event, &file->events)
		if (surveyor->has_settings && event->type == surveyor->settings[PMU_TYPE])
			return event;
	return NULL;
}

static int compare_notes(const void *a, const void *b)
{
	const struct td_perf_note *left = a, *right = b;
	return TD_COMPARE(left->time_ns, right->time_ns) ?: TD_COMPARE(left->offset, right->offset);
}

static bool awaits_packets(const struct td_perf_survey *survey)
{
	td_vec_each (lane, &survey->lanes) {
		const struct td_perf_chunk *last =
			lane->chunks.count ? td_vec_last(&lane->chunks) : NULL;
		if (lane->end > (last ? last->position + last->bytes.size : 0))
			return true;
	}
	return false;
}

// A pipe has no length, but perf finishes each round. Only a last snapshot may follow that, and the
// records that `perf inject` held back to sort them.
static struct td_error *check_end_of_pipe(const struct surveyor *surveyor)
{
	struct td_perf_survey *survey = surveyor->survey;
	if (!survey->is_snapshot && (surveyor->round.has_packets ||
				     (surveyor->round.has_reports && awaits_packets(survey))))
		return td_perf_cut();
	survey->may_be_cut = surveyor->round.has_records;
	return NULL;
}

struct td_error *td_perf_survey(struct td_perf_file *file, struct td_perf_survey *survey)
{
	struct surveyor surveyor = { survey };
	TD_TRY(td_perf_file_walk(file, visit, &surveyor));
	const struct perf_event_attr *event = find_pt_event(file, &surveyor);
	if (!event)
		return td_perf_refuse(
			"the perf.data holds no Intel PT: it has only other events, or is cut short");
	if (!surveyor.has_packets)
		return td_perf_refuse(
			"the perf.data holds no Intel PT data: it is cut short, no snapshot was taken, or it has only --aux-sample's samples");
	if (file->is_pipe)
		TD_TRY(check_end_of_pipe(&surveyor));
	survey->traces_kernel = !event->exclude_kernel;
	survey->clock = read_clock(&surveyor, event->config);
	if (survey->is_per_cpu && !survey->clock.time_mult)
		return td_error_new(
			TD_INVALID,
			"the perf.data is per-CPU but has no timestamps, so its threads cannot be told apart; record without tsc=0, or with: perf record -e intel_pt//u --per-thread -- COMMAND");
	td_vec_sort(&survey->notes, compare_notes);
	TD_TRY(td_writer_finish(&survey->note_bytes));
	return td_perf_build_ids_read(&survey->build_ids, file);
}

void td_perf_survey_deinit(struct td_perf_survey *survey)
{
	td_vec_each (lane, &survey->lanes) {
		td_vec_free(&lane->chunks);
		td_vec_free(&lane->truncations);
	}
	td_vec_free(&survey->lanes);
	free(survey->filter);
	td_map_free(&survey->lane_by_id);
	td_perf_build_ids_deinit(&survey->build_ids);
	td_writer_deinit(&survey->note_bytes);
	td_vec_free(&survey->notes);
	td_vec_free(&survey->switched);
	td_map_free(&survey->switched_tids);
}
