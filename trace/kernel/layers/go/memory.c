#include "trace/kernel/layers/go/memory.h"

#include <gelf.h>
#include <string.h>

uint64_t td_go_read(struct td_go_reader *reader, uint64_t address, size_t size)
{
	const struct td_go_process *process = reader->process;
	uint64_t value = 0;
	if (!reader->error)
		reader->error = process->read(process->context, address, &value, size);
	return reader->error ? 0 : value;
}

static bool read_file(const struct td_elf *elf, uint64_t address, void *data, size_t size)
{
	GElf_Phdr load;
	for (int i = 0; elf && gelf_getphdr(elf->handle, i, &load); i++) {
		uint64_t within = address - load.p_vaddr;
		if (load.p_type != PT_LOAD || within > load.p_filesz ||
		    size > load.p_filesz - within || load.p_offset > elf->bytes.size ||
		    load.p_filesz > elf->bytes.size - load.p_offset)
			continue;
		memcpy(data, elf->bytes.data + load.p_offset + within, size);
		return true;
	}
	return false;
}

// A page that the process never touched is not in its page tables. One that was relocated is.
static struct td_error *read_constant(const struct td_go_process *process, uint64_t address,
				      void *data, size_t size)
{
	struct td_error *err = process->read(process->context, address, data, size);
	if (!err || !read_file(process->executable, address - process->bias, data, size))
		return err;
	td_error_free(err);
	return NULL;
}

struct td_error *td_go_read_names(const struct td_go_process *process, struct td_go_variable array,
				  struct td_go_names *ret)
{
	const struct td_go_layout *layout = &process->program->layout;
	uint64_t count = layout->string_size ? array.size / layout->string_size : 0;
	memset(ret, 0, sizeof(*ret));
	for (uint64_t i = 0; i < TD_MIN(count, TD_GO_MAX_NAMES); i++) {
		uint64_t string = process->bias + array.address + i * layout->string_size;
		uint64_t data = 0, length = 0;
		TD_TRY(read_constant(process, string + layout->string_data, &data, 8));
		TD_TRY(read_constant(process, string + layout->string_length, &length, 8));
		if (length)
			TD_TRY(read_constant(process, data, ret->text[i],
					     TD_MIN(length, TD_GO_MAX_NAME_BYTES - 1)));
	}
	return NULL;
}

// The runtime records where its code ends, which differs between almost any two builds.
struct td_error *td_go_check_executable(const struct td_go_process *process)
{
	const struct td_go_layout *layout = &process->program->layout;
	if (layout->firstmoduledata.address == UINT64_MAX || layout->moduledata_etext == UINT64_MAX)
		return NULL;
	uint64_t address = layout->firstmoduledata.address + layout->moduledata_etext;
	uint64_t in_file = 0, in_memory = 0;
	if (!read_file(process->executable, address, &in_file, 8) || !in_file)
		return NULL;
	TD_TRY(process->read(process->context, process->bias + address, &in_memory, 8));
	if (in_memory == process->bias + in_file)
		return NULL;
	return td_error_new(TD_INVALID,
			    "the file is another build than the process ran; post the right one");
}
