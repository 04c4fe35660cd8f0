// What a description says under "tracedepot" keys, but for modules and mappings.
#include <limits.h>

#include "trace/bundle/reader.h"

#define MAX_MTC_PERIOD 15

void td_read_losses(const struct td_reader *reader, struct td_field extension,
		    struct td_stream *stream)
{
	stream->has_wrapped = td_field_bool(td_field_optional(extension, "wrapped"));
	struct td_field array = td_field_optional(extension, "losses");
	td_faults_ok(array.faults, td_vec_resize(&stream->losses, td_field_length(array)));
	for (size_t i = 0; i < stream->losses.count; i++) {
		struct td_loss *loss = &stream->losses.items[i];
		struct td_field object = td_field_object(td_field_item(array, i));
		struct td_field offset = td_field_required(object, "offset");
		if (td_field_address(offset, &loss->offset) && i &&
		    loss->offset < loss[-1].offset && !reader->is_stored)
			td_field_fault(offset, "losses must be in the order of their offsets");
		td_field_address(td_field_optional(object, "bytes"), &loss->bytes);
	}
}

void td_read_exec_times(const struct td_reader *reader, struct td_field extension,
			struct td_process *process)
{
	struct td_field array = td_field_optional(extension, "execTscs");
	td_faults_ok(array.faults, td_vec_resize(&process->exec_tscs, td_field_length(array)));
	for (size_t i = 0; i < process->exec_tscs.count; i++) {
		uint64_t *tsc = &process->exec_tscs.items[i];
		struct td_field item = td_field_item(array, i);
		if (td_field_address(item, tsc) && i && *tsc < tsc[-1] && !reader->is_stored)
			td_field_fault(item, "the times must be in order");
	}
}

static void read_clock(struct td_field object, struct td_clock *clock)
{
	clock->mtc_period =
		(uint8_t)td_field_up_to(td_field_optional(object, "mtcPeriod"), MAX_MTC_PERIOD);
	clock->ctc_ratio_numerator = (uint32_t)td_field_up_to(
		td_field_optional(object, "ctcRatioNumerator"), UINT32_MAX);
	clock->ctc_ratio_denominator = (uint32_t)td_field_up_to(
		td_field_optional(object, "ctcRatioDenominator"), UINT32_MAX);
	clock->nominal_ratio =
		(uint8_t)td_field_up_to(td_field_optional(object, "nominalRatio"), UINT8_MAX);
}

static void read_filters(struct td_field array, struct td_bundle *bundle)
{
	if (td_field_length(array) > TD_MAX_ADDRESS_FILTERS) {
		td_field_fault(array, "a processor has at most %d", TD_MAX_ADDRESS_FILTERS);
		return;
	}
	td_faults_ok(array.faults, td_vec_resize(&bundle->filters, td_field_length(array)));
	for (size_t i = 0; i < bundle->filters.count; i++) {
		struct td_address_filter *filter = &bundle->filters.items[i];
		struct td_field object = td_field_object(td_field_item(array, i));
		filter->path = td_field_copy(td_field_optional(object, "systemPath"));
		filter->stops = td_field_bool(td_field_optional(object, "stops"));
		td_field_address(td_field_required(object, "start"), &filter->start);
		struct td_field size = td_field_required(object, "size");
		if (td_field_address(size, &filter->size) && !filter->size)
			td_field_fault(size, "a range cannot be empty");
	}
}

static bool read_int(struct td_field field, int *ret)
{
	if (!field.value)
		return false;
	*ret = json_object_get_int(field.value);
	if (!json_object_is_type(field.value, json_type_int) ||
	    json_object_get_int64(field.value) != *ret)
		td_field_fault(field, "expected an integer from %d to %d", INT_MIN, INT_MAX);
	return true;
}

static void read_words(struct td_field array, struct td_word_list *words)
{
	td_faults_ok(array.faults, td_vec_resize(words, td_field_length(array)));
	for (size_t i = 0; i < words->count; i++)
		words->items[i] = td_field_copy(td_field_item(array, i));
}

static void read_recording(struct td_field object, struct td_recording *recording)
{
	td_recording_each (fact, recording) {
		struct td_field field = td_field_optional(object, fact.key);
		if (fact.text)
			*fact.text = td_field_copy(field);
		else if (fact.words)
			read_words(field, fact.words);
		else if (fact.flag)
			*fact.flag = td_field_bool(field);
		else if (fact.integer)
			*fact.is_known = read_int(field, fact.integer);
		else
			*fact.is_known = td_field_integer(field, 0, UINT64_MAX, fact.number);
	}
}

static void read_warnings(struct td_field array, struct td_warnings *warnings)
{
	for (size_t i = 0, count = td_field_length(array); i < count; i++) {
		struct td_field object = td_field_object(td_field_item(array, i));
		const char *code = td_field_text(td_field_required(object, "code"));
		const char *detail = td_field_text(td_field_required(object, "detail"));
		if (code && detail)
			td_faults_ok(array.faults, td_warn(warnings, code, "%s", detail));
	}
}

void td_read_root_extension(struct td_field extension, struct td_bundle *bundle)
{
	td_labels_read(extension, &bundle->labels);
	read_clock(td_field_object(td_field_optional(extension, "clock")), &bundle->clock);
	read_filters(td_field_optional(extension, "addressFilters"), bundle);
	read_recording(td_field_object(td_field_optional(extension, "recording")),
		       &bundle->recording);
	read_warnings(td_field_optional(extension, "warnings"), &bundle->warnings);
}
