#include "trace/perf/kernel.h"

#include <inttypes.h>

#include "base/text.h"
#include "trace/symbols/elf.h"
#include "trace/symbols/kcore.h"

// An upload may hold a whole build-id cache, with one for each boot.
#define MAX_KCORES 16

bool td_perf_is_kernel(const struct td_module *module)
{
	return td_starts_with(module->system_path, "[kernel.kallsyms]");
}

bool td_perf_is_kernel_module(const struct td_module *module)
{
	static const char *const suffixes[] = { ".ko", ".ko.gz", ".ko.xz", ".ko.zst" };
	for (size_t i = 0; i < TD_COUNT(suffixes); i++)
		if (td_ends_with(module->system_path, suffixes[i]))
			return true;
	// Where perf finds no file, it gives the module's name in brackets.
	const char *path = module->system_path;
	return *path == '[' && !td_perf_is_kernel(module) && !td_starts_with(path, "[vdso") &&
	       !td_text_equal(path, "[vsyscall]");
}

const char *td_perf_file_name(const struct td_module *module)
{
	return td_perf_is_kernel(module) ? "vmlinux" : module->system_path;
}

struct td_error *td_perf_warn_of_kernel_modules(const struct td_bundle *bundle,
						struct td_warnings *warnings)
{
	size_t count = 0;
	const char *first = NULL;
	td_vec_each (module, &bundle->modules)
		if (!module->file && td_perf_is_kernel_module(module) && !count++)
			first = td_base_name(module->system_path);
	if (!count)
		return NULL;
	return td_warn(
		warnings, "missing-module",
		"the code of %zu kernel %s, such as %s, is missing; record with perf record --kcore, or send the .ko files, unpacked, to POST /v1/modules",
		count, count == 1 ? "module" : "modules", first);
}

static struct td_mapping *find_kernel(const struct td_bundle *bundle)
{
	td_vec_each (mapping, &bundle->kernel.mappings)
		if (td_perf_is_kernel(&bundle->modules.items[mapping->module]))
			return mapping;
	return NULL;
}

static struct td_error *read_kallsyms(const struct td_listing *listing,
				      const struct td_files *files, const struct td_entry *core,
				      struct td_kcore *kcore)
{
	struct td_match match;
	TD_TRY(td_listing_match(listing, core->path, "kallsyms", &match));
	if (!match.entry || match.quality != TD_EXACT)
		return td_error_new(TD_INVALID, "it has no kallsyms beside it");
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(files->open(files->context, match.entry->key, &fd));
	TD_CLEANUP(fclosep) FILE *kallsyms = NULL;
	TD_TRY_ALLOC(kallsyms, fdopen(fd, "r"));
	td_take_fd(&fd);
	return td_kcore_read_symbols(kcore, kallsyms);
}

// The kernel lies elsewhere at each boot, which is all that tells one kcore from another.
static struct td_error *open_kcore(const struct td_listing *listing, const struct td_files *files,
				   const struct td_entry *core, uint64_t text,
				   struct td_kcore *kcore)
{
	TD_TRY(read_kallsyms(listing, files, core, kcore));
	if (text != kcore->text && text != kcore->stext)
		return td_error_new(TD_INVALID,
				    "it is from another boot, with the kernel at 0x%" PRIx64
				    " and not at 0x%" PRIx64,
				    kcore->text ?: kcore->stext, text);
	int fd = -1;
	TD_TRY(files->open(files->context, core->key, &fd));
	return td_kcore_open(kcore, fd);
}

static struct td_error *write_to_spool(void *context, const void *data, size_t size)
{
	return td_spool_write(context, (struct td_bytes){ data, size });
}

static struct td_error *copy_mapping(const struct td_kcore *kcore, struct td_mapping *mapping,
				     uint64_t size, struct td_module *module,
				     struct td_spool *spool)
{
	TD_CLEANUP(td_elf_writer_deinit) struct td_elf_writer image = { 0 };
	TD_TRY(td_kcore_copy(kcore, mapping->address, size, &image));
	if (!image.code.count)
		return NULL;
	TD_TRY(td_spool_count(spool, module->system_path, NULL));
	TD_TRY(td_spool_begin(spool, image.code.items[0].size));
	TD_AUTO_WRITER struct td_writer out = { .sink = write_to_spool, .context = spool };
	TD_TRY(td_elf_writer_write(&image, &out));
	struct td_spooled file;
	TD_TRY(td_spool_end(spool, &file));
	TD_TRY_ALLOC(module->file, strdup(file.digest.hex));
	// Patched code must not pass for the file that has this id.
	free(TD_TAKE(module->build_id));
	mapping->address = image.code.items[0].address;
	mapping->length = mapping->file_offset = 0;
	return NULL;
}

static int compare_mappings(const void *left, const void *right)
{
	const struct td_mapping *a = left, *b = right;
	return TD_COMPARE(a->address, b->address) ?: TD_COMPARE(a->module, b->module);
}

static struct td_error *copy_mappings(const struct td_kcore *kcore, struct td_bundle *bundle,
				      struct td_spool *spool)
{
	__auto_type mappings = &bundle->kernel.mappings;
	td_vec_each (mapping, mappings) {
		struct td_module *module = &bundle->modules.items[mapping->module];
		// A module's size counts its data, which lies elsewhere since Linux 6.4.
		uint64_t size = mapping->length;
		if (mapping != td_vec_last(mappings))
			size = TD_MIN(size, mapping[1].address - mapping->address);
		if (!module->file)
			TD_TRY(copy_mapping(kcore, mapping, size, module, spool));
	}
	return NULL;
}

static struct td_error *use_kcore(struct td_bundle *bundle, const struct td_listing *listing,
				  const struct td_files *files, uint64_t text,
				  struct td_spool *spool, struct td_warnings *warnings)
{
	TD_CLEANUP(td_error_freep) struct td_error *err = NULL;
	size_t tried = 0;
	td_vec_each (entry, &listing->entries) {
		if (!td_text_equal(td_base_name(entry->path), "kcore") || ++tried > MAX_KCORES)
			continue;
		td_error_free(TD_TAKE(err));
		TD_CLEANUP(td_kcore_deinit) struct td_kcore kcore = { .fd = -1 };
		err = open_kcore(listing, files, entry, text, &kcore) ?:
			      copy_mappings(&kcore, bundle, spool);
		if (!err || err->code != TD_INVALID)
			return TD_TAKE(err);
		err = td_error_wrap(err, "\"%s\" cannot be used", entry->path);
	}
	return err ? td_warn(warnings, "wrong-module", "%s", err->message) : NULL;
}

struct td_error *td_perf_place_kernel(struct td_bundle *bundle, const struct td_listing *listing,
				      const struct td_files *files, struct td_spool *spool,
				      struct td_warnings *warnings)
{
	const struct td_mapping *kernel = find_kernel(bundle);
	if (!kernel)
		return NULL;
	uint64_t text = kernel->file_offset ?: kernel->address;
	if (!text) {
		bundle->kernel.mappings.count = 0;
		return td_warn(
			warnings, "hidden-kernel",
			"perf could not see the kernel's address, so kernel code is not decoded; record as root, with sysctl kernel.kptr_restrict below 2");
	}
	td_vec_sort(&bundle->kernel.mappings, compare_mappings);
	TD_TRY(use_kcore(bundle, listing, files, text, spool, warnings));
	size_t kept = 0;
	td_vec_each (mapping, &bundle->kernel.mappings) {
		const struct td_module *module = &bundle->modules.items[mapping->module];
		// A vmlinux that comes later is taken to begin at `_text`, as Linux links it.
		if (!module->file && td_perf_is_kernel(module))
			*mapping = (struct td_mapping){ mapping->module, text };
		// A copy of a module fits only the place that it was taken from.
		if (!module->file || !mapping->length)
			bundle->kernel.mappings.items[kept++] = *mapping;
	}
	bundle->kernel.mappings.count = kept;
	return NULL;
}

struct td_error *td_perf_place_vmlinux(struct td_bundle *bundle, const struct td_files *files)
{
	struct td_mapping *kernel = find_kernel(bundle);
	const char *key = kernel ? bundle->modules.items[kernel->module].file : NULL;
	if (!key)
		return NULL;
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(files->open(files->context, key, &fd));
	TD_CLEANUP(td_elf_closep) struct td_elf *elf = NULL;
	TD_TRY(td_elf_open(fd, &elf));
	if (elf->segment_count)
		kernel->address -= (td_elf_find_symbol(elf, "_text") ?: elf->segments[0].address) -
				   elf->first_load_address;
	return NULL;
}
