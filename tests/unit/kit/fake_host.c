#include "tests/unit/kit/fake_host.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/symbols/elf.h"
#include "trace/symbols/elf_writer.h"

struct fake_host host;

#define FORMAT_PATH(path, format)                    \
	char path[256];                              \
	va_list args;                                \
	va_start(args, format);                      \
	vsnprintf(path, sizeof(path), format, args); \
	va_end(args)

void fake_host_put(const char *text, const char *path_format, ...)
{
	FORMAT_PATH(path, path_format);
	for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
	FILE *file = fopen(path, "we");
	assert_non_null(file);
	fprintf(file, "%s\n", text);
	fclose(file);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status, (void)kind, (void)place;
	return remove(path);
}

void fake_host_remove(const char *path_format, ...)
{
	FORMAT_PATH(path, path_format);
	assert_int_equal(nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

void fake_host_show_thread(int pid, int tid, uint64_t base)
{
	char text[256];
	snprintf(text, sizeof(text), "Name:\tworker\nTgid:\t%d\nPid:\t%d", pid, tid);
	fake_host_put(text, "proc/%d/status", tid);
	fake_host_put("worker", "proc/%d/task/%d/comm", pid, tid);
	snprintf(text, sizeof(text),
		 "1000-2000 rw-p 00000000 00:00 0 \n%lx-%lx %s %08lx fe:00 77      %s", base,
		 base + FAKE_CODE_BYTES, base ? "r-xp" : "r--p", host.code_offset, host.program);
	fake_host_put(text, "proc/%d/task/%d/maps", pid, tid);
}

// The file serves as a program, and as kcore.
static void write_program(const char *path)
{
	TD_CLEANUP(td_elf_writer_deinit) struct td_elf_writer writer = { 0 };
	uint8_t *code;
	assert_ok(td_elf_writer_add_code(&writer, FAKE_STEXT, FAKE_CODE_BYTES, &code));
	for (size_t at = 0; at < FAKE_CODE_BYTES; at += FAKE_SLOT_BYTES)
		memcpy(code + at, (uint8_t[]){ 0x90, 0xff, 0xe0, 0xcc }, FAKE_SLOT_BYTES);
	TD_AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	TD_AUTO_WRITER struct td_writer out = { .sink = td_sink_fd, .context = &fd };
	assert_ok(td_elf_writer_write(&writer, &out));
	TD_CLEANUP(td_elf_closep) struct td_elf *elf = NULL;
	assert_ok(td_elf_open(fd, &elf));
	host.code_offset = elf->segments[0].file_offset;
}

int fake_host_setup(void **state)
{
	static const char *const files[][2] = {
		{ FAKE_DEVICE "type", "11" },
		{ FAKE_DEVICE "format/pt", "config:0" },
		{ FAKE_DEVICE "format/mtc", "config:9" },
		{ FAKE_DEVICE "format/tsc", "config:10" },
		{ FAKE_DEVICE "format/branch", "config:13" },
		{ FAKE_DEVICE "format/mtc_period", "config:14-17" },
		{ FAKE_DEVICE "format/psb_period", "config:24-27" },
		{ FAKE_DEVICE "caps/mtc", "1" },
		{ FAKE_DEVICE "caps/mtc_periods", "249" },
		{ FAKE_DEVICE "caps/psb_cyc", "1" },
		{ FAKE_DEVICE "caps/psb_periods", "3f" },
		{ FAKE_DEVICE "max_nonturbo_ratio", "21" },
		{ FAKE_DEVICE "tsc_art_ratio", "176:2" },
		{ "sys/devices/system/cpu/online", "0,2-2" },
		{ "proc/sys/kernel/perf_event_paranoid", "2" },
		{ "proc/sys/kernel/perf_event_mlock_kb", "516" },
		{ "proc/self/limits", "Max locked memory         7331840   7331840   bytes" },
		{ "proc/kallsyms", "ffffffff9a000000 T _stext\nffffffff9a0003ec T _etext" },
		{ "proc/cpuinfo", "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 85\n"
				  "stepping\t: 7\nflags\t\t: fpu intel_pt" },
	};
	(void)state;
	host = (struct fake_host){ .root = "/tmp/fake-host-XXXXXX" };
	assert_non_null(mkdtemp(host.root));
	assert_int_equal(chdir(host.root), 0);
	snprintf(host.sys, sizeof(host.sys), "%s/sys", host.root);
	snprintf(host.proc, sizeof(host.proc), "%s/proc", host.root);
	snprintf(host.program, sizeof(host.program), "%s/a program", host.root);
	for (size_t i = 0; i < TD_COUNT(files); i++)
		fake_host_put(files[i][1], "%s", files[i][0]);
	write_program(host.program);
	return link(host.program, "proc/kcore");
}

int fake_host_teardown(void **state)
{
	(void)state;
	fake_host_remove("%s", host.root);
	return chdir("/");
}
