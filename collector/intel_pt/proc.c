#include "collector/intel_pt/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/number.h"
#include "base/text.h"
#include "trace/symbols/elf.h"

#define MAX_CPUS 8192

struct td_error *td_pt_list_cpus(const struct td_pt_system *system, struct td_pt_ids *cpus)
{
	TD_AUTO_FREE char *text = td_pt_read_text("%s/devices/system/cpu/online", system->sys_root);
	char *rest = text;
	do {
		char *range = strsep(&rest, ",");
		uint64_t first, last;
		if (!range || !td_pt_parse_pair(range, '-', &first, &last) || last >= MAX_CPUS)
			return td_error_new(TD_INTERNAL, "cannot read the list of CPUs from %s",
					    system->sys_root);
		for (uint64_t cpu = first; cpu <= last; cpu++)
			TD_TRY(td_vec_push(&cpus->list, (int)cpu));
	} while (rest);
	return NULL;
}

TD_DEFINE_CLEANUP(DIR, closedir)

struct td_error *td_pt_list_threads(const struct td_pt_system *system, pid_t pid,
				    struct td_pt_ids *tids)
{
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("%s/%d/task", system->proc_root, pid));
	TD_CLEANUP(closedirp) DIR *folder = opendir(path);
	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		uint64_t tid;
		if (td_parse_u64(entry->d_name, 10, &tid))
			TD_TRY(td_vec_push(&tids->list, (int)tid));
	}
	return NULL;
}

pid_t td_pt_process_of(const struct td_pt_system *system, uint64_t tid)
{
	TD_AUTO_FREE char *status = td_pt_read_text("%s/%lu/status", system->proc_root, tid);
	const char *line = status ? strstr(status, "\nTgid:") : NULL;
	return line ? (pid_t)strtol(line + strlen("\nTgid:"), NULL, 10) : 0;
}

struct td_error *td_pt_learn_thread(const struct td_pt_system *system, pid_t pid, pid_t tid,
				    struct td_perf_tasks *tasks)
{
	TD_AUTO_FREE char *name =
		td_pt_read_text("%s/%d/task/%d/comm", system->proc_root, pid, tid);
	struct td_perf_record record = { .type = name ? PERF_RECORD_COMM : PERF_RECORD_ITRACE_START,
					 .pid = (uint32_t)pid,
					 .tid = (uint32_t)tid,
					 .comm.name = name };
	return td_perf_tasks_apply(tasks, &record);
}

// A line is "START-END PERMISSIONS OFFSET DEVICE INODE   PATH".
static bool parse_mapping(char *line, struct td_perf_mmap *ret)
{
	char *start = strsep(&line, "-"), *words[5];
	for (size_t i = 0; i < TD_COUNT(words); i++)
		words[i] = strsep(&line, " ");
	uint64_t end;
	if (!words[4] || !td_parse_u64(start, 16, &ret->address) ||
	    !td_parse_u64(words[0], 16, &end) || !td_parse_u64(words[2], 16, &ret->file_offset))
		return false;
	ret->length = end - ret->address;
	ret->is_code = strchr(words[1], 'x');
	ret->path = line ? line + strspn(line, " ") : "";
	return true;
}

// Looks through the process's own root: in a container, the path means another file than here.
static void find_build_id(const struct td_pt_system *system, pid_t tid, struct td_perf_mmap *mmap)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/%d/root%s", system->proc_root, tid, mmap->path);
	TD_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	TD_CLEANUP(td_elf_closep) struct td_elf *elf = NULL;
	if (fd >= 0)
		td_error_free(td_elf_open(fd, &elf));
	if (elf && elf->has_gnu_build_id && strlen(elf->build_id) < sizeof(mmap->build_id))
		memcpy(mmap->build_id, elf->build_id, sizeof(mmap->build_id));
}

struct td_error *td_pt_learn_mappings(const struct td_pt_system *system, pid_t pid, pid_t tid,
				      struct td_perf_tasks *tasks)
{
	// Not the process's own file, which is empty once its first thread has exited.
	TD_AUTO_FREE char *maps =
		td_pt_read_text("%s/%d/task/%d/maps", system->proc_root, pid, tid);
	for (char *rest = maps; rest;) {
		struct td_perf_record record = { .type = PERF_RECORD_MMAP2,
						 .sample.time_ns = tasks->latest_ns,
						 .pid = (uint32_t)pid,
						 .tid = (uint32_t)tid };
		struct td_perf_mmap *mmap = &record.mmap;
		if (!parse_mapping(strsep(&rest, "\n"), mmap) || !mmap->is_code ||
		    td_perf_tasks_has_mapping(tasks, record.pid, mmap))
			continue;
		if (mmap->path[0] == '/')
			find_build_id(system, tid, mmap);
		TD_TRY(td_perf_tasks_apply(tasks, &record));
	}
	return NULL;
}
