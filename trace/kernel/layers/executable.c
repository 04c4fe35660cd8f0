#include "trace/kernel/layers/executable.h"

#include <elf.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "trace/kernel/layers/layer_writer.h"
#include "trace/kernel/layers/layers.h"
#include "trace/kernel/layers/page_cache.h"

// On an overlay file system, the mapped file is not the one that was executed, but it is the
// lowest.
const struct td_machine_mapping *td_executable_mapping(const struct td_machine_process *process)
{
	const struct td_machine_mapping *lowest = NULL;
	td_vec_each (mapping, &process->mappings) {
		if (!mapping->file || mapping->offset)
			continue;
		if (mapping->file == process->executable_file)
			return mapping;
		lowest = lowest ?: mapping;
	}
	return lowest;
}

bool td_executable_first_page(struct td_dump *dump, const struct td_machine_process *process,
			      uint8_t page[TD_DUMP_PAGE_SIZE])
{
	const struct td_machine_mapping *mapping = td_executable_mapping(process);
	if (!mapping)
		return false;
	TD_CLEANUP(td_error_freep)
	struct td_error *unmapped = td_dump_read_user(dump, process->page_table, mapping->start,
						      page, TD_DUMP_PAGE_SIZE);
	TD_CLEANUP(td_error_freep)
	struct td_error *uncached =
		unmapped ? td_page_cache_read(dump, mapping->file, 0, page) : NULL;
	return !uncached;
}

// Go's linker leaves the GNU note out of the program headers, so they are no guide.
struct td_bytes td_executable_note(const uint8_t page[TD_DUMP_PAGE_SIZE], const char owner[4],
				   uint32_t type)
{
	struct {
		Elf64_Nhdr header;
		char owner[4];
	} note;
	for (size_t at = 0; at + sizeof(note) <= TD_DUMP_PAGE_SIZE; at += 4) {
		memcpy(&note, page + at, sizeof(note));
		if (note.header.n_namesz == 4 && note.header.n_type == type &&
		    memcmp(note.owner, owner, 4) == 0 &&
		    note.header.n_descsz <= TD_DUMP_PAGE_SIZE - at - sizeof(note))
			return (struct td_bytes){ page + at + sizeof(note), note.header.n_descsz };
	}
	return (struct td_bytes){ 0 };
}

// A failure's message continues "the executable".
static struct td_error *open_cached(struct td_dump *dump, uint64_t file, struct td_executable *ret)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(td_error_wrap(td_page_cache_extract(dump, file, &fd),
			     "is not whole in the dump (levels 23 and 31 drop cached files)"));
	TD_TRY(td_error_wrap(td_elf_open(fd, &ret->code), "in the dump is unreadable"));
	if (!ret->code->has_debug_info)
		return td_error_new(TD_NOT_FOUND, "was stripped of its DWARF");
	ret->debug = ret->code;
	return NULL;
}

static struct td_error *want(struct td_machine *machine, const struct td_machine_process *process)
{
	struct td_index_summary *summary = machine->modules->summary;
	TD_TRY(td_vec_push(&summary->wanted, (struct td_module){ 0 }));
	struct td_module *module = td_vec_last(&summary->wanted);
	TD_TRY_ALLOC(module->system_path, process->executable ?
						  strdup(process->executable) :
						  td_format("/proc/%u/exe", process->pid));
	uint8_t page[TD_DUMP_PAGE_SIZE];
	if (!td_executable_first_page(machine->dump, process, page))
		return NULL;
	struct td_bytes id = td_executable_note(page, "GNU", NT_GNU_BUILD_ID);
	if (id.size < 4 || id.size > TD_BUILD_ID_MAX_BYTES)
		return NULL;
	TD_TRY_ALLOC(module->build_id, malloc(2 * id.size + 1));
	td_hex_encode(id.data, id.size, module->build_id);
	return NULL;
}

// Leaves *ret alone without a key.
static struct td_error *open_stored(const struct td_files *files, const char *key,
				    struct td_elf **ret)
{
	TD_AUTO_CLOSE int fd = -1;
	if (!key || *ret)
		return NULL;
	TD_TRY(files->open(files->context, key, &fd));
	return td_elf_open(fd, ret);
}

// For the module that was wanted last.
static struct td_error *open_given(const struct td_layer_modules *modules,
				   struct td_executable *ret)
{
	size_t place = modules->summary->wanted.count - 1;
	if (place >= modules->input->executables.count)
		return NULL;
	const struct td_module *given = &modules->input->executables.items[place];
	TD_TRY(open_stored(modules->files, given->file, &ret->code));
	if (ret->code && ret->code->has_debug_info)
		ret->debug = ret->code;
	return open_stored(modules->files, given->debug_file ?: given->file, &ret->debug);
}

static struct td_error *ask_for(const struct td_module *module, const char *cause)
{
	if (module->build_id)
		return td_error_new(
			TD_NOT_FOUND,
			"the executable %s; send it with DWARF (build id %s) to POST /v1/modules",
			cause, module->build_id);
	return td_error_new(
		TD_NOT_FOUND,
		"the executable %s; send it with DWARF to POST /v1/modules?trace=ID&systemPath=%s",
		cause, module->system_path);
}

struct td_error *td_executable_open(struct td_machine *machine,
				    const struct td_machine_process *process,
				    struct td_executable *ret)
{
	TD_CLEANUP(td_error_freep)
	struct td_error *err =
		open_cached(machine->dump, td_executable_mapping(process)->file, ret);
	if (!err || td_layer_is_fatal(err))
		return TD_TAKE(err);
	TD_TRY(want(machine, process));
	TD_TRY(open_given(machine->modules, ret));
	if (ret->debug && ret->debug->has_debug_info)
		return NULL;
	struct td_index_summary *summary = machine->modules->summary;
	const struct td_module *module = td_vec_last(&summary->wanted);
	TD_CLEANUP(td_error_freep) struct td_error *lack = ask_for(module, err->message);
	TD_TRY(td_warn(&summary->warnings, "missing-module", "%s: %s", module->system_path,
		       lack->message));
	return TD_TAKE(lack);
}

void td_executable_close(struct td_executable *executable)
{
	if (executable->debug != executable->code)
		td_elf_close(executable->debug);
	td_elf_close(executable->code);
	*executable = (struct td_executable){ 0 };
}
