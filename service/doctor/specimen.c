#include "service/doctor/specimen.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

#define ADDRESS 0x400000
#define ROUNDS 40000
// Each round draws a number, whose sign decides the way.
#define MULTIPLIER 1664525
#define INCREMENT 1013904223

#define TEXT(value) #value
#define NUMBER(name) "$" TEXT(name)

// Straight-line code, in the order in which it lies.
enum part { FORK, PREPARE, DRAW, CALL, SKIP, CALL_INDIRECTLY, COUNT, EXIT, LEAF, PART_COUNT };

// clang-format off
__asm__(".pushsection .rodata\n"
	"specimen_code:\n"
	"0:	mov $57, %eax\n" // fork()
	"	syscall\n"
	"1:	xor %ebx, %ebx\n"
	"	test %eax, %eax\n"
	"	setz %bl\n"
	"	mov " NUMBER(ROUNDS) ", %ebp\n"
	"	lea 8f(%rip), %r12\n"
	"2:	imul " NUMBER(MULTIPLIER) ", %ebx, %ebx\n"
	"	add " NUMBER(INCREMENT) ", %ebx\n"
	"	js 5f\n"
	"3:	call 8f\n"
	"4:	jmp 6f\n"
	"5:	call *%r12\n"
	"6:	dec %ebp\n"
	"	jnz 2b\n"
	"7:	mov $61, %eax\n" // wait4(-1, NULL, 0, NULL)
	"	mov $-1, %edi\n"
	"	xor %esi, %esi\n"
	"	xor %edx, %edx\n"
	"	xor %r10d, %r10d\n"
	"	syscall\n"
	"	mov $231, %eax\n" // exit_group(0)
	"	xor %edi, %edi\n"
	"	syscall\n"
	"8:	ret\n"
	"9:\n"
	"specimen_offsets:\n"
	"	.byte 0, 1b - 0b, 2b - 0b, 3b - 0b, 4b - 0b, 5b - 0b, 6b - 0b, 7b - 0b, 8b - 0b, 9b - 0b\n"
	".popsection");
// clang-format on

extern const uint8_t specimen_code[], specimen_offsets[PART_COUNT + 1];

struct head {
	Elf64_Ehdr file;
	Elf64_Phdr segment;
};

struct td_error *td_specimen_write(const char *path)
{
	size_t code_bytes = specimen_offsets[PART_COUNT], size = sizeof(struct head) + code_bytes;
	const struct head head = {
		{ .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			       EV_CURRENT },
		  .e_type = ET_EXEC,
		  .e_machine = EM_X86_64,
		  .e_version = EV_CURRENT,
		  .e_entry = ADDRESS + sizeof(head),
		  .e_phoff = sizeof(head.file),
		  .e_ehsize = sizeof(head.file),
		  .e_phentsize = sizeof(head.segment),
		  .e_phnum = 1 },
		{ PT_LOAD, PF_R | PF_X, 0, ADDRESS, ADDRESS, size, size, 4096 },
	};
	TD_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
	if (fd < 0)
		return td_error_os("cannot create %s", path);
	TD_TRY(td_write_all(fd, &head, sizeof(head)));
	TD_TRY(td_write_all(fd, specimen_code, code_bytes));
	if (access(path, X_OK) < 0)
		return td_error_os("cannot run a program in %s, so set TMPDIR to another folder",
				   td_temporary_folder());
	return NULL;
}

static struct td_error *run(struct td_intervals *path, enum part part)
{
	uint64_t base = ADDRESS + sizeof(struct head);
	struct td_interval range = { base + specimen_offsets[part],
				     base + specimen_offsets[part + 1] };
	if (!path->count || td_vec_last(path)->end != range.start)
		return td_vec_push(path, range);
	td_vec_last(path)->end = range.end;
	return NULL;
}

struct td_error *td_specimen_path(bool is_child, struct td_intervals *path)
{
	if (!is_child)
		TD_TRY(run(path, FORK));
	TD_TRY(run(path, PREPARE));
	uint32_t number = is_child;
	for (int round = 0; round < ROUNDS; round++) {
		number = number * MULTIPLIER + INCREMENT;
		bool is_negative = number >> 31;
		TD_TRY(run(path, DRAW));
		TD_TRY(run(path, is_negative ? CALL_INDIRECTLY : CALL));
		TD_TRY(run(path, LEAF));
		if (!is_negative)
			TD_TRY(run(path, SKIP));
		TD_TRY(run(path, COUNT));
	}
	return run(path, EXIT);
}
