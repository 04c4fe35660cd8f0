#include "collector/intel_pt/turns.h"

#include <fcntl.h>
#include <unistd.h>

void td_pt_turns_deinit(struct td_pt_turns *turns)
{
	if (turns->has_file)
		close(turns->fd);
}

static struct td_error *convert(struct td_switch_file *file, const struct perf_event_attr *attr,
				struct td_bytes records, struct td_writer *out)
{
	file->out = out;
	file->follows_tasks = attr->inherit;
	for (size_t offset = 0; offset < records.size;) {
		struct td_perf_record record;
		TD_TRY(td_perf_record_next(records, &offset, &record));
		TD_TRY(td_perf_record_parse(&record, attr));
		td_switch_file_add(file, &record);
	}
	file->out = NULL;
	return td_writer_finish(out);
}

struct td_error *td_pt_turns_put_aside(struct td_pt_turns *turns,
				       const struct perf_event_attr *attr, struct td_bytes records)
{
	if (!turns->has_file)
		turns->fd = open(td_temporary_folder(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	turns->has_file = turns->fd >= 0;
	if (!turns->has_file)
		return td_error_os("cannot make a file in %s", td_temporary_folder());
	TD_AUTO_WRITER struct td_writer out = { 0 };
	struct td_switch_file state = turns->state;
	TD_TRY(convert(&state, attr, records, &out));
	if (pwrite(turns->fd, out.data, out.size, (off_t)turns->file_bytes) != (ssize_t)out.size)
		return td_error_os("cannot write a file in %s", td_temporary_folder());
	turns->file_bytes += out.size;
	turns->state = state;
	return NULL;
}

struct td_error *td_pt_turns_write(const struct td_pt_turns *turns,
				   const struct perf_event_attr *attr, struct td_bytes records,
				   struct td_writer *out)
{
	for (uint64_t offset = 0; offset < turns->file_bytes;) {
		char part[16384];
		ssize_t size =
			pread(turns->fd, part, TD_MIN(sizeof(part), turns->file_bytes - offset),
			      (off_t)offset);
		if (size <= 0)
			return td_error_os("cannot read the context switches back");
		td_write(out, part, (size_t)size);
		offset += (uint64_t)size;
	}
	struct td_switch_file state = turns->state;
	return convert(&state, attr, records, out);
}
