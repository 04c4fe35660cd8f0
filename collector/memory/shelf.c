#include "collector/memory/shelf.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/number.h"
#include "base/text.h"
#include "collector/spool/scratch.h"

// For notes and headers.
#define SPARE_BYTES (UINT64_C(1) << 20)

void td_core_shelf_deinit(struct td_core_shelf *shelf)
{
	td_vec_each (core, &shelf->cores)
		close(core->fd);
	td_vec_free(&shelf->cores);
	td_warnings_deinit(&shelf->warnings);
}

static void drop_oldest(struct td_core_shelf *shelf)
{
	uint64_t bytes = 0;
	td_vec_each (core, &shelf->cores)
		bytes += core->kept_bytes;
	while (bytes > shelf->limit_bytes || shelf->cores.count > TD_MAX_CORES) {
		struct td_shelved_core *oldest = shelf->cores.items;
		bytes -= oldest->kept_bytes;
		close(oldest->fd);
		memmove(oldest, oldest + 1, --shelf->cores.count * sizeof(*oldest));
		shelf->dropped_count++;
	}
}

struct td_error *td_core_shelf_add(struct td_core_shelf *shelf,
				   const struct td_live_process *process, struct td_core *core,
				   uint64_t limit_bytes)
{
	TD_AUTO_CLOSE int fd = td_unnamed_file();
	if (fd < 0)
		return td_error_os("cannot make a file in %s", td_temporary_folder());
	while (limit_bytes && !td_file_may_grow(fd, limit_bytes + SPARE_BYTES, limit_bytes))
		limit_bytes /= 2;
	if (!limit_bytes)
		return td_error_new(TD_NO_SPACE, "there is no room in %s", td_temporary_folder());
	TD_TRY(td_live_process_capture(process, core, limit_bytes, fd));
	TD_TRY(td_vec_push(&shelf->cores, (struct td_shelved_core){ td_take_fd(&fd), core->pid,
								    td_core_kept_bytes(core),
								    core->omitted_bytes }));
	drop_oldest(shelf);
	return NULL;
}

void td_core_shelf_warn(struct td_core_shelf *shelf, uint64_t pid, struct td_error *err)
{
	if (err && shelf->warnings.list.count < TD_MAX_CORES)
		td_error_free(td_warn(&shelf->warnings, TD_MEMORY_WARNING,
				      "process %" PRIu64 ": %s", pid, err->message));
	td_error_free(err);
}

static struct td_error *attach(const struct td_shelved_core *core, struct td_bundle *bundle)
{
	__auto_type cores = &bundle->attachments.cores;
	TD_TRY(td_vec_push(cores, (struct td_core_file){ core->pid }));
	TD_TRY_ALLOC(td_vec_last(cores)->file, td_format("/proc/self/fd/%d", core->fd));
	bundle->recording.has_memory = true;
	if (!core->omitted_bytes)
		return NULL;
	return td_warn(&bundle->warnings, TD_MEMORY_WARNING,
		       "process %" PRIu64 ": %s of its memory is kept, stacks first, and %s is "
		       "left out; see --memory-limit",
		       core->pid, td_format_size(core->kept_bytes).text,
		       td_format_size(core->omitted_bytes).text);
}

struct td_error *td_core_shelf_attach(const struct td_core_shelf *shelf, struct td_bundle *bundle)
{
	td_vec_each (core, &shelf->cores)
		if (td_bundle_process(bundle, core->pid))
			TD_TRY(attach(core, bundle));
	td_vec_each (warning, &shelf->warnings.list)
		TD_TRY(td_warn(&bundle->warnings, warning->code, "%s", warning->detail));
	if (!shelf->dropped_count)
		return NULL;
	return td_warn(&bundle->warnings, TD_MEMORY_WARNING,
		       "the memory of earlier processes (%zu) made room for that of later ones: "
		       "a trace keeps %s, of %d processes at most",
		       shelf->dropped_count, td_format_size(shelf->limit_bytes).text, TD_MAX_CORES);
}
