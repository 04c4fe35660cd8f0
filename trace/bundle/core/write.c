#include <elf.h>
#include <sys/procfs.h>
#include <unistd.h>

#include "base/writer.h"
#include "trace/bundle/core/core.h"

static void pad(struct td_writer *out, size_t unit)
{
	while (out->size % unit && !out->error)
		td_write_char(out, 0);
}

static void write_note(struct td_writer *out, const char *owner, uint32_t type, const void *body,
		       size_t size)
{
	Elf64_Nhdr header = { (uint32_t)strlen(owner) + 1, (uint32_t)size, type };
	td_write(out, &header, sizeof(header));
	td_write(out, owner, header.n_namesz);
	pad(out, 4);
	td_write(out, body, size);
	pad(out, 4);
}

// GDB takes the signal's note for that of the thread before it.
static void write_thread(struct td_writer *out, const struct td_core *core,
			 const struct td_core_thread *thread)
{
	struct elf_prstatus status;
	memset(&status, 0, sizeof(status));
	status.pr_info.si_signo = status.pr_cursig = (short)core->signal.si_signo;
	status.pr_pid = (pid_t)thread->tid;
	status.pr_fpvalid = thread->vectors.size > 0;
	memcpy(status.pr_reg, &thread->registers, sizeof(status.pr_reg));
	write_note(out, "CORE", NT_PRSTATUS, &status, sizeof(status));
	if (thread == core->threads.items && core->signal.si_signo)
		write_note(out, "CORE", NT_SIGINFO, &core->signal, sizeof(core->signal));
	if (thread->vectors.size)
		write_note(out, "CORE", NT_FPREGSET, thread->vectors.data, TD_XSAVE_HEADER);
	if (thread->vectors.size > TD_XSAVE_HEADER)
		write_note(out, "LINUX", NT_X86_XSTATE, thread->vectors.data, thread->vectors.size);
}

static void write_process(struct td_writer *out, const struct td_core *core)
{
	struct elf_prpsinfo process;
	memset(&process, 0, sizeof(process));
	process.pr_pid = (pid_t)core->pid;
	memcpy(process.pr_fname, core->name, sizeof(core->name));
	memcpy(process.pr_psargs, core->name, sizeof(core->name));
	write_note(out, "CORE", NT_PRPSINFO, &process, sizeof(process));
	if (core->auxiliary.size)
		write_note(out, "CORE", NT_AUXV, core->auxiliary.data, core->auxiliary.size);
}

static struct td_error *write_files(struct td_writer *out, const struct td_core *core)
{
	TD_AUTO_WRITER struct td_writer body = { 0 };
	const uint64_t head[] = { core->files.count, PAGE_SIZE };
	td_write(&body, head, sizeof(head));
	td_vec_each (file, &core->files) {
		const uint64_t row[] = { file->start, file->end, file->offset / PAGE_SIZE };
		td_write(&body, row, sizeof(row));
	}
	td_vec_each (file, &core->files)
		td_write(&body, file->path, strlen(file->path) + 1);
	TD_TRY(td_writer_finish(&body));
	write_note(out, "CORE", NT_FILE, body.data, body.size);
	return NULL;
}

static struct td_error *write_at(int fd, uint64_t offset, const void *data, size_t size)
{
	if (lseek(fd, (off_t)offset, SEEK_SET) < 0)
		return td_error_os("cannot write");
	return td_write_all(fd, data, size);
}

struct td_error *td_core_write(const struct td_core *core, int fd, uint64_t size)
{
	TD_AUTO_WRITER struct td_writer out = { 0 };
	write_note(&out, TD_CORE_NOTE_OWNER, TD_CORE_NOTE_OMITTED, &core->omitted_bytes, 8);
	write_process(&out, core);
	TD_TRY(write_files(&out, core));
	td_vec_each (thread, &core->threads)
		write_thread(&out, core, thread);
	Elf64_Phdr notes = { PT_NOTE, .p_offset = size, .p_filesz = out.size, .p_align = 4 };
	pad(&out, 8);

	const Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_CORE,
		.e_machine = EM_X86_64,
		.e_version = EV_CURRENT,
		.e_phoff = size + out.size,
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = (Elf64_Half)(1 + core->segments.count),
	};
	td_write(&out, &notes, sizeof(notes));
	td_vec_each (segment, &core->segments) {
		const Elf64_Phdr load = { .p_type = PT_LOAD,
					  .p_flags = segment->flags,
					  .p_offset = segment->offset,
					  .p_vaddr = segment->address,
					  .p_filesz = segment->kept,
					  .p_memsz = segment->size,
					  .p_align = PAGE_SIZE };
		td_write(&out, &load, sizeof(load));
	}
	TD_TRY(td_writer_finish(&out));
	return write_at(fd, size, out.data, out.size) ?: write_at(fd, 0, &header, sizeof(header));
}
