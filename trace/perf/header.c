#include "trace/perf/header.h"

#include <string.h>

#include "base/hash.h"
#include "base/mask.h"
#include "base/text.h"
#include "trace/perf/build_id.h"

// In an entry, the header and a pid come before the id, and its size and padding before the path.
#define ID_OFFSET 12
#define PATH_OFFSET 36
#define MISC_BUILD_ID_SIZE (1 << 15)
#define MAX_COMMAND_WORDS 4096

static void read_id(const struct td_perf_record *entry, char *ret)
{
	const uint8_t *id = entry->bytes.data + ID_OFFSET;
	size_t size = TD_PERF_BUILD_ID_BYTES;
	bool has_size = entry->misc & MISC_BUILD_ID_SIZE; // since Linux 5.11
	td_hex_encode(id, has_size ? TD_MIN(id[size], size) : size, ret);
	if (!has_size)
		td_perf_build_id_trim(ret);
}

// Given a vmlinux, perf lists the kernel under that file's path.
static bool is_kernel_image(const struct td_perf_record *entry, const char *path)
{
	return (entry->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL &&
	       strstr(td_base_name(path), "vmlinux");
}

struct td_error *td_perf_build_ids_add(struct td_perf_build_ids *table,
				       const struct td_perf_record *entry)
{
	struct td_bytes bytes = entry->bytes;
	if (bytes.size <= PATH_OFFSET ||
	    !memchr(bytes.data + PATH_OFFSET, 0, bytes.size - PATH_OFFSET))
		return td_perf_damaged("a build id has no path");
	unsigned mode = entry->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return NULL;
	if (table->ids.count == TD_PERF_MAX_BUILD_IDS)
		return td_error_new(TD_TOO_LARGE,
				    "the perf.data has over %d build ids; record fewer processes",
				    TD_PERF_MAX_BUILD_IDS);
	const char *path = (const char *)bytes.data + PATH_OFFSET;
	uint32_t index;
	TD_TRY(td_names_intern(&table->paths,
			       is_kernel_image(entry, path) ? TD_PERF_KERNEL_PATH : path, &index));
	TD_TRY(td_vec_resize(&table->ids, table->paths.list.count));
	read_id(entry, table->ids.items[index].hex);
	return NULL;
}

struct td_error *td_perf_build_ids_read(struct td_perf_build_ids *table,
					const struct td_perf_file *file)
{
	struct td_bytes entries = file->features[TD_PERF_FEATURE_BUILD_ID];
	for (size_t offset = 0; offset < entries.size;) {
		struct td_perf_record entry;
		TD_CLEANUP(td_error_freep)
		struct td_error *err = td_perf_record_next(entries, &offset, &entry);
		if (err)
			return td_perf_damaged("its table of build ids is malformed");
		TD_TRY(td_perf_build_ids_add(table, &entry));
	}
	return NULL;
}

void td_perf_build_ids_apply(const struct td_perf_build_ids *table, struct td_perf_mmap *mmap)
{
	uint32_t index = td_names_find(&table->paths, mmap->path);
	if (!*mmap->build_id && index != TD_NONE)
		memcpy(mmap->build_id, table->ids.items[index].hex, sizeof(mmap->build_id));
}

void td_perf_build_ids_deinit(struct td_perf_build_ids *table)
{
	td_names_deinit(&table->paths);
	td_vec_free(&table->ids);
}

// A string is its size, and then that many bytes, padded with zeroes. NULL if there is none.
static const char *take_string(struct td_bytes feature, size_t *offset)
{
	size_t size = td_perf_number(feature, *offset, 4), start = *offset + 4;
	if (!size || size > feature.size - start || !memchr(feature.data + start, 0, size))
		return NULL;
	*offset = start + size;
	return (const char *)feature.data + start;
}

// As in "GenuineIntel,6,78,3". Only Intel's processors have Intel PT.
static struct td_cpu_info parse_cpu(const char *text)
{
	unsigned long numbers[3] = { 0 };
	for (size_t i = 0; text && i < TD_COUNT(numbers) && (text = strchr(text, ',')); i++)
		numbers[i] = strtoul(++text, NULL, 10);
	return (struct td_cpu_info){ .is_intel = true,
				     .family = (uint16_t)numbers[0],
				     .model = (uint8_t)numbers[1],
				     .stepping = (uint8_t)numbers[2] };
}

const char *td_perf_header_release(const struct td_perf_file *file)
{
	return take_string(file->features[TD_PERF_FEATURE_OSRELEASE], &(size_t){ 0 });
}

struct td_error *td_perf_header_export(const struct td_perf_file *file, struct td_bundle *bundle)
{
	const struct td_bytes *features = file->features;
	bundle->cpu_info = parse_cpu(take_string(features[TD_PERF_FEATURE_CPUID], &(size_t){ 0 }));

	struct td_recording *recording = &bundle->recording;
	const char *host = take_string(features[TD_PERF_FEATURE_HOSTNAME], &(size_t){ 0 });
	if (host)
		TD_TRY_ALLOC(recording->host, strdup(host));

	size_t offset = 4; // past the number of words
	const char *word;
	// Only "--" tells where perf's own options end.
	do
		word = take_string(features[TD_PERF_FEATURE_CMDLINE], &offset);
	while (word && !td_text_equal(word, "--"));
	while (recording->command.count < MAX_COMMAND_WORDS &&
	       (word = take_string(features[TD_PERF_FEATURE_CMDLINE], &offset))) {
		TD_TRY(td_vec_push(&recording->command, NULL));
		TD_TRY_ALLOC(*td_vec_last(&recording->command), strdup(word));
	}
	return td_mask_words(recording->command.items, recording->command.count);
}
