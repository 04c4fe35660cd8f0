#include "service/recording/respite.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "service/recording/signals.h"

#define RESPITE_FACTOR 20
#define NEGLIGIBLE_MS 500

// FNV-1a. SHA-256 would load a library that a passing test has no other use for.
static uint64_t fold(uint64_t hash, const char *text)
{
	do
		hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
	while (*text++);
	return hash;
}

// The note is an empty file, whose time is the end of the respite.
static char *note_path(const struct td_destination *destination, enum td_errand errand)
{
	uint64_t hash = fold(UINT64_C(0xcbf29ce484222325), td_client_url(destination->client));
	hash = fold(hash, td_submission_tag(&destination->submission, "run") ?: "");
	return td_format("%s/tracedepot-respite-%u-%016" PRIx64 "-%u", td_temporary_folder(),
			 geteuid(), hash, errand);
}

static bool is_ours(const struct stat *st)
{
	return S_ISREG(st->st_mode) && st->st_uid == geteuid() && st->st_nlink == 1;
}

struct td_error *td_respite_check(const struct td_destination *destination, enum td_errand errand)
{
	TD_AUTO_FREE char *path = destination->is_in_job ? note_path(destination, errand) : NULL;
	struct stat st;
	if (!path || lstat(path, &st) < 0 || !is_ours(&st))
		return NULL;
	int64_t left_seconds = st.st_mtime - td_wall_clock_ms() / 1000;
	if (left_seconds <= 0) {
		unlink(path);
		return NULL;
	}
	return td_error_new(
		TD_UNAVAILABLE,
		"%s kept an earlier test waiting, so it is left alone for another %" PRId64
		" s, or until %s is removed",
		td_client_url(destination->client), left_seconds, path);
}

void td_respite_grant(const struct td_destination *destination, enum td_errand errand,
		      uint64_t began_ms, const struct td_error *cause)
{
	uint64_t lost_ms = td_monotonic_ms() - began_ms;
	if (!destination->is_in_job || lost_ms < NEGLIGIBLE_MS || *td_signals_pending() ||
	    (cause && cause->code != TD_UNAVAILABLE))
		return;
	TD_AUTO_FREE char *path = note_path(destination, errand);
	TD_AUTO_CLOSE int fd =
		path ? open(path, O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600) :
		       -1;
	time_t end = (td_wall_clock_ms() + (int64_t)(RESPITE_FACTOR * lost_ms)) / 1000;
	struct stat st;
	if (fd >= 0 && fstat(fd, &st) == 0 && is_ours(&st) && st.st_mtime < end)
		futimens(fd, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, { end } });
}
