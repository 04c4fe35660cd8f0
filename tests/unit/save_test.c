// What is stored or saved reads back as the same bundle.
#include "tests/unit/kit/check.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>

#include "base/text.h"
#include "tests/unit/kit/key_files.h"
#include "tests/unit/kit/random_bundle.h"
#include "tests/unit/kit/switch_records.h"
#include "trace/bundle/description.h"
#include "trace/bundle/reader.h"
#include "trace/bundle/save.h"
#include "trace/symbols/elf.h"

struct member {
	char *path, *data;
	size_t size;
};

struct saved {
	TD_VEC(struct member) members;
	struct td_bundle bundle; // with paths for keys
};

static void saved_deinit(struct saved *saved)
{
	td_vec_each (member, &saved->members) {
		free(member->path);
		free(member->data);
	}
	td_vec_free(&saved->members);
	td_bundle_deinit(&saved->bundle);
}

static const struct member *find(const struct saved *saved, const char *path)
{
	const struct member *found = NULL;
	td_vec_each (member, &saved->members) {
		if (!strcasecmp(member->path, path)) {
			assert_null(found);
			found = member;
		}
	}
	assert_non_null(found);
	return found;
}

static void unpack(const struct td_writer *bytes, struct saved *saved)
{
	struct archive *archive = archive_read_new();
	archive_read_support_filter_all(archive);
	archive_read_support_format_all(archive);
	assert_int_equal(archive_read_open_memory(archive, bytes->data, bytes->size), ARCHIVE_OK);
	struct archive_entry *entry;
	int status;
	while ((status = archive_read_next_header(archive, &entry)) == ARCHIVE_OK) {
		size_t size = (size_t)archive_entry_size(entry);
		struct member member = { strdup(archive_entry_pathname(entry)), calloc(1, size + 1),
					 size };
		assert_int_equal(archive_read_data(archive, member.data, size + 1), size);
		assert_ok(td_vec_push(&saved->members, member));
	}
	assert_int_equal(status, ARCHIVE_EOF);
	archive_read_free(archive);
}

static struct saved save(const struct td_bundle *bundle, struct td_save_options options)
{
	TD_AUTO_WRITER struct td_writer out = { 0 };
	assert_ok(td_save_archive(bundle, &key_files, &options, &out));
	struct saved saved = { 0 };
	unpack(&out, &saved);
	const struct member *description = find(&saved, "trace.json");
	TD_CLEANUP(td_reader_deinit) struct td_reader reader = { 0 };
	assert_ok(td_reader_read(
		&reader, (struct td_bytes){ (uint8_t *)description->data, description->size }));
	assert_ok(td_reader_take_bundle(&reader, &saved.bundle));
	return saved;
}

static void restore_key(const struct saved *saved, char **slot)
{
	TD_AUTO_FREE char *path = *slot;
	if (path)
		*slot = strdup(find(saved, path)->data);
}

static void restore_keys(struct saved *saved)
{
	td_vec_each (module, &saved->bundle.modules) {
		restore_key(saved, &module->file);
		restore_key(saved, &module->debug_file);
	}
	td_vec_each (process, &saved->bundle.processes)
		td_vec_each (thread, &process->threads)
			restore_key(saved, &thread->stream.file);
	td_vec_each (cpu, &saved->bundle.cpus) {
		restore_key(saved, &cpu->stream.file);
		restore_key(saved, &cpu->switches_file);
	}
	restore_key(saved, &saved->bundle.patches_file);
	restore_key(saved, &saved->bundle.attachments.output_file);
	td_vec_each (source, &saved->bundle.attachments.sources)
		restore_key(saved, &source->file);
}

static void a_stored_bundle_reads_back_unchanged(void **state)
{
	(void)state;
	uint64_t seed = 1;
	for (int round = 0; round < 3000; round++) {
		TD_CLEANUP(td_bundle_deinit) struct td_bundle bundle = random_bundle(&seed);
		TD_AUTO_WRITER struct td_writer text = { 0 };
		td_description_write_stored(&bundle, &text);
		TD_CLEANUP(td_bundle_deinit) struct td_bundle back = { 0 };
		assert_ok(td_description_read_stored(
			(struct td_bytes){ (uint8_t *)text.data, text.size }, &back));
		assert_bundles_equal(&bundle, &back);
	}
}

static void a_saved_bundle_reads_back_unchanged(void **state)
{
	(void)state;
	uint64_t seed = 2;
	for (unsigned round = 0; round < 400; round++) {
		TD_CLEANUP(td_bundle_deinit) struct td_bundle bundle = random_bundle(&seed);
		TD_CLEANUP(saved_deinit)
		struct saved saved =
			save(&bundle, (struct td_save_options){ round % (TD_ZIP + 1) });
		restore_keys(&saved);
		assert_bundles_equal(&bundle, &saved.bundle);
	}
}

static void compact_drops_unused_cpus_and_records(void **state)
{
	(void)state;
	struct td_cpu cpus[] = { { 0, { "a" }, "=+8-8" }, { 1, { "b" }, "=+8-8+1-1" } };
	struct td_process process = { .pid = 1 };
	struct td_bundle bundle = { TD_PER_CPU, .processes = { &process, 1 }, .cpus = { cpus, 2 } };
	const struct td_save_options compact = { .compact = true };
	TD_CLEANUP(saved_deinit) struct saved some = save(&bundle, compact);
	assert_int_equal(some.bundle.cpus.count, 1);
	assert_int_equal(some.members.count, 3);
	assert_int_equal(find(&some, "cpus/1.perf_context_switch_trace")->size, 64);

	process.pid = 5;
	TD_CLEANUP(saved_deinit) struct saved none = save(&bundle, compact);
	assert_int_equal(none.bundle.cpus.count, 1);

	bundle = (struct td_bundle){ TD_KERNEL, .cpus = { cpus, 2 } };
	TD_CLEANUP(saved_deinit) struct saved kernel = save(&bundle, compact);
	assert_int_equal(kernel.bundle.cpus.count, 2);
	assert_memory_equal(find(&kernel, TD_KERNEL_PLACEHOLDER)->data, "\177ELF", 4);
}

static void lldb_gets_a_load_address_for_a_mapped_range(void **state)
{
	(void)state;
	TD_AUTO_CLOSE int fd = open(OWN_PROGRAM, O_RDONLY | O_CLOEXEC);
	TD_CLEANUP(td_elf_closep) struct td_elf *elf = NULL;
	assert_ok(td_elf_open(fd, &elf));
	const struct td_code_segment *code = &elf->segments[0];
	struct td_module modules[] = { { "/bin/own", .file = OWN_PROGRAM }, { "/missing" } };
	struct td_mapping mappings[] = {
		{ 0, 0x7f0000000000 + code->address - elf->first_load_address + 16, 16,
		  code->file_offset + 16 },
		{ 1, 0x1000 },
	};
	struct td_thread thread = { .stream = { "t" } };
	struct td_process process = { .threads = { &thread, 1 }, .space = { { mappings, 2 } } };
	struct td_bundle bundle = { .modules = { modules, 2 }, .processes = { &process, 1 } };
	TD_CLEANUP(saved_deinit) struct saved saved = save(&bundle, (struct td_save_options){ 0 });

	TD_AUTO_JSON struct json_object *root =
		json_tokener_parse(find(&saved, "trace.json")->data);
	struct json_object *listed = NULL;
	assert_int_equal(json_pointer_get(root, "/processes/0/modules", &listed), 0);
	assert_int_equal(td_get_length(listed), 1);
	assert_string_equal(td_get_string(json_object_array_get_idx(listed, 0), "loadAddress"),
			    "0x7f0000000000");
}

static struct td_error *hang_up(void *context, const void *data, size_t size)
{
	(void)context, (void)data, (void)size;
	return td_error_new(TD_UNAVAILABLE, "the client left");
}

static void a_failed_save_does_not_look_whole(void **state)
{
	(void)state;
	struct td_thread threads[] = { { 1, .stream = { OWN_PROGRAM } },
				       { 2, .stream = { "absent" } } };
	struct td_process process = { .threads = { threads, 2 } };
	struct td_bundle bundle = { .processes = { &process, 1 } };
	for (enum td_archive_format format = TD_TAR; format <= TD_ZIP; format++) {
		const struct td_save_options options = { format };
		TD_AUTO_WRITER struct td_writer part = { 0 }, gone = { .sink = hang_up };
		assert_fails(td_save_archive(&bundle, &key_files, &options, &part), TD_NOT_FOUND,
			     "cannot save threads/2.intelpt_trace: no such blob");
		if (format == TD_ZIP)
			assert_memory_not_equal(part.data + part.size - 22, "PK\5\6", 4);
		if (format == TD_TAR)
			assert_fails(td_save_archive(&bundle, &key_files, &options, &gone),
				     TD_UNAVAILABLE, "the client left");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stored_bundle_reads_back_unchanged),
		cmocka_unit_test(a_saved_bundle_reads_back_unchanged),
		cmocka_unit_test(compact_drops_unused_cpus_and_records),
		cmocka_unit_test(lldb_gets_a_load_address_for_a_mapped_range),
		cmocka_unit_test(a_failed_save_does_not_look_whole),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
