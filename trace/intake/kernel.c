#include "trace/intake/kernel.h"

#include <unistd.h>

#include "base/text.h"
#include "trace/kernel/dat/dat.h"
#include "trace/kernel/dump/dump.h"
#include "trace/kernel/flight/tracefs.h"
#include "trace/symbols/elf.h"

bool td_kernel_file_recognise(struct td_bytes head)
{
	return td_dump_recognise(head) || td_dat_recognise(head);
}

// A kernel before 5.9 does not put its build id in a dump, so its file's name has to do.
static struct td_error *consider_vmlinux(const struct td_files *files, const struct td_entry *entry,
					 struct td_module *vmlinux)
{
	bool has_the_name = td_starts_with(td_base_name(entry->path), "vmlinux");
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(files->open(files->context, entry->key, &fd));
	TD_CLEANUP(td_elf_closep) struct td_elf *elf = NULL;
	TD_CLEANUP(td_error_freep) struct td_error *err = td_elf_open(fd, &elf);
	if (err)
		return has_the_name && err->code == TD_INVALID ?
			       td_error_wrap(TD_TAKE(err), "%s", entry->path) :
			       NULL;
	bool fits = vmlinux->build_id ? !strcmp(vmlinux->build_id, elf->build_id) : has_the_name;
	if (!fits && has_the_name)
		return td_error_new(
			TD_INVALID,
			"%s has the build id %s, but the dump is of %s; send that vmlinux, or none",
			entry->path, elf->build_id, vmlinux->build_id);
	if (fits && elf->has_debug_info && !vmlinux->file)
		TD_TRY_ALLOC(vmlinux->file, strdup(entry->key));
	return NULL;
}

static bool is_build_id(const char *text)
{
	size_t digits = text ? strspn(text, "0123456789abcdef") : 0;
	return digits && digits <= (size_t)2 * TD_BUILD_ID_MAX_BYTES && !text[digits] &&
	       text[strspn(text, "0")];
}

static struct td_error *check_dump(const struct td_listing *listing, const struct td_files *files,
				   struct td_kernel_input *input)
{
	TD_CLEANUP(td_dump_closep) struct td_dump *dump = NULL;
	TD_TRY(td_kernel_input_open_dump(input, files, &dump));
	const char *release = td_dump_info(dump, "OSRELEASE");
	const char *build_id = td_dump_info(dump, "BUILD-ID");
	if (release)
		TD_TRY_ALLOC(input->release, strdup(release));
	TD_TRY_ALLOC(input->vmlinux.system_path, strdup("vmlinux"));
	if (is_build_id(build_id))
		TD_TRY_ALLOC(input->vmlinux.build_id, strdup(build_id));
	td_vec_each (entry, &listing->entries)
		if (strcmp(entry->key, input->files.entries.items->key) != 0)
			TD_TRY(consider_vmlinux(files, entry, &input->vmlinux));
	return NULL;
}

// Indexing reads it again, and gives the warnings then.
static struct td_error *check_flight(const struct td_files *files, struct td_kernel_input *input)
{
	TD_CLEANUP(td_warnings_deinit) struct td_warnings warnings = { 0 };
	TD_CLEANUP(td_flight_deinit) struct td_flight flight = { 0 };
	TD_TRY(td_kernel_input_read_flight(input, files, &warnings, &flight));
	input->release = TD_TAKE(flight.release);
	return NULL;
}

struct td_error *td_kernel_upload_read(const struct td_listing *listing,
				       const struct td_choice *choice, struct td_spool *spool,
				       struct td_kernel_input *input)
{
	const struct td_files files = td_files_in_folder(&spool->folder_fd);
	const struct td_entry *entry = choice->entry;
	if (choice->kind == TD_CHOICE_TRACEFS) {
		input->format = TD_TRACEFS;
		TD_TRY(td_tracefs_gather(listing, entry->path, spool, &input->files));
		return check_flight(&files, input);
	}
	input->format = choice->kind == TD_CHOICE_DUMP ? TD_KERNEL_DUMP : TD_TRACE_DAT;
	TD_TRY(td_listing_add(&input->files, entry->path, entry->key, entry->size));
	return input->format == TD_KERNEL_DUMP ? check_dump(listing, &files, input) :
						 check_flight(&files, input);
}
