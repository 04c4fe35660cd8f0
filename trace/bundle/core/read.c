#include <elf.h>
#include <string.h>
#include <sys/procfs.h>

#include "trace/bundle/core/core.h"
#include "trace/symbols/scan.h"

void td_core_deinit(struct td_core *core)
{
	td_vec_free(&core->threads);
	td_vec_free(&core->segments);
	td_vec_free(&core->files);
}

uint64_t td_core_kept_bytes(const struct td_core *core)
{
	uint64_t bytes = 0;
	td_vec_each (segment, &core->segments)
		bytes += segment->kept;
	return bytes;
}

static struct td_error *damaged(const char *part)
{
	return td_error_new(TD_INVALID, "the core file is damaged or cut short, in its %s", part);
}

static bool take(struct td_scan *scan, void *to, size_t size)
{
	struct td_scan part = td_scan_take(scan, size);
	if (!scan->failed)
		memcpy(to, part.at, size);
	return !scan->failed;
}

static struct td_bytes rest_of(struct td_scan scan)
{
	return (struct td_bytes){ scan.at, td_scan_left(&scan) };
}

static struct td_error *read_thread(struct td_core *core, struct td_scan body)
{
	struct elf_prstatus status;
	if (!take(&body, &status, sizeof(status)) || core->threads.count == TD_MAX_CORE_THREADS)
		return damaged("threads");
	struct td_core_thread thread = { (uint32_t)status.pr_pid };
	memcpy(&thread.registers, status.pr_reg, sizeof(thread.registers));
	return td_vec_push(&core->threads, thread);
}

static struct td_error *read_vectors(struct td_core *core, struct td_bytes area)
{
	if (!core->threads.count ||
	    (area.size != TD_XSAVE_HEADER && area.size != TD_XSAVE_AVX_END &&
	     area.size != TD_XSAVE_AVX512_END))
		return damaged("vector registers");
	td_vec_last(&core->threads)->vectors = area;
	return NULL;
}

static struct td_error *read_process(struct td_core *core, struct td_scan body)
{
	struct elf_prpsinfo process;
	if (!take(&body, &process, sizeof(process)))
		return damaged("process");
	core->pid = (uint32_t)process.pr_pid;
	memcpy(core->name, process.pr_fname, sizeof(core->name) - 1);
	return NULL;
}

static struct td_error *read_files(struct td_core *core, struct td_scan body)
{
	uint64_t count = td_scan_unsigned(&body, 8), unit = td_scan_unsigned(&body, 8);
	struct td_scan rows = td_scan_take(&body, TD_MIN(count, UINT32_MAX) * 3 * 8);
	for (uint64_t i = 0; i < count && !body.failed; i++) {
		struct td_mapped_file file = { .start = td_scan_unsigned(&rows, 8) };
		file.end = td_scan_unsigned(&rows, 8);
		file.offset = td_scan_unsigned(&rows, 8) * unit;
		file.path = td_scan_string(&body);
		if (file.start >= file.end ||
		    (core->files.count && file.start < td_vec_last(&core->files)->end))
			return damaged("mapped files");
		TD_TRY(td_vec_push(&core->files, file));
	}
	return body.failed ? damaged("mapped files") : NULL;
}

static struct td_error *read_note(struct td_core *core, uint64_t type, struct td_scan body)
{
	switch (type) {
	case NT_PRSTATUS:
		return read_thread(core, body);
	case NT_FPREGSET:
	case NT_X86_XSTATE:
		return read_vectors(core, rest_of(body));
	case NT_PRPSINFO:
		return read_process(core, body);
	case NT_SIGINFO:
		return take(&body, &core->signal, sizeof(core->signal)) ? NULL : damaged("signal");
	case NT_FILE:
		return read_files(core, body);
	case NT_AUXV:
		core->auxiliary = rest_of(body);
		return NULL;
	case TD_CORE_NOTE_OMITTED:
		return take(&body, &core->omitted_bytes, 8) ? NULL : damaged("notes");
	default:
		return NULL;
	}
}

static struct td_scan take_padded(struct td_scan *notes, uint64_t size)
{
	struct td_scan part = td_scan_take(notes, size);
	td_scan_take(notes, -size % 4);
	return part;
}

// In a core file of the kernel's, a segment without bytes may stand for anything.
static struct td_error *not_ours(void)
{
	return td_error_new(TD_INVALID, "it is no core file that 'record --keep-memory' wrote");
}

// Ours is the first.
static struct td_error *read_notes(struct td_core *core, struct td_scan notes)
{
	for (bool is_first = true; td_scan_left(&notes); is_first = false) {
		Elf64_Nhdr header;
		if (!take(&notes, &header, sizeof(header)))
			return damaged("notes");
		if (is_first && header.n_type != TD_CORE_NOTE_OMITTED)
			return not_ours();
		take_padded(&notes, header.n_namesz);
		struct td_scan body = take_padded(&notes, header.n_descsz);
		TD_TRY(notes.failed ? damaged("notes") : read_note(core, header.n_type, body));
	}
	return NULL;
}

static struct td_error *read_segment(struct td_core *core, const Elf64_Phdr *header)
{
	uint64_t end = 0;
	if (core->segments.count)
		end = td_vec_last(&core->segments)->address + td_vec_last(&core->segments)->size;
	if (header->p_filesz > header->p_memsz ||
	    header->p_vaddr + header->p_memsz <= header->p_vaddr || header->p_vaddr < end)
		return damaged("segments");
	return td_vec_push(&core->segments,
			   (struct td_core_segment){ header->p_vaddr, header->p_memsz,
						     header->p_offset, header->p_filesz,
						     header->p_flags });
}

struct td_error *td_core_read(struct td_bytes file, struct td_core *core)
{
	Elf64_Ehdr header;
	struct td_scan table = td_scan_at(file, 0);
	if (!take(&table, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_type != ET_CORE ||
	    header.e_machine != EM_X86_64 || header.e_phentsize != sizeof(Elf64_Phdr))
		return not_ours();
	table = td_scan_at(file, header.e_phoff);
	for (unsigned i = 0; i < header.e_phnum; i++) {
		Elf64_Phdr segment;
		if (!take(&table, &segment, sizeof(segment)))
			return damaged("segments");
		struct td_scan rest = td_scan_at(file, segment.p_offset);
		struct td_scan bytes = td_scan_take(&rest, segment.p_filesz);
		if (rest.failed || segment.p_type != (i ? PT_LOAD : PT_NOTE))
			return damaged("segments");
		TD_TRY(i ? read_segment(core, &segment) : read_notes(core, bytes));
	}
	return core->threads.count ? NULL : damaged("threads");
}
