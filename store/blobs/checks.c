#include "store/blobs/checks.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"

// A disk that decays changes no stamp.
#define TRUST_MS (UINT64_C(5) * 60 * 1000)

static struct td_check *slot_of(struct td_checks *checks, const struct td_digest *digest)
{
	return &checks->slots[td_map_hash(digest->hex, strlen(digest->hex)) %
			      TD_COUNT(checks->slots)];
}

void td_checks_note(struct td_checks *checks, const struct td_digest *digest,
		    const struct td_stamp *stamp)
{
	pthread_mutex_lock(&checks->lock);
	*slot_of(checks, digest) = (struct td_check){ *digest, *stamp, td_monotonic_ms() };
	pthread_mutex_unlock(&checks->lock);
}

bool td_checks_vouch(struct td_checks *checks, const struct td_digest *digest,
		     const struct td_stamp *stamp)
{
	pthread_mutex_lock(&checks->lock);
	struct td_check last = *slot_of(checks, digest);
	pthread_mutex_unlock(&checks->lock);
	return stamp->text[0] && strcmp(last.digest.hex, digest->hex) == 0 &&
	       strcmp(last.stamp.text, stamp->text) == 0 &&
	       td_monotonic_ms() - last.at_ms < TRUST_MS;
}

struct td_error *td_blob_check_file(int fd, const struct td_digest *digest)
{
	struct td_blob found = { 0 };
	TD_TRY(td_blob_measure_stored(fd, digest, &found));
	if (strcmp(found.digest.hex, digest->hex) != 0)
		return td_error_new(TD_INTERNAL, "the blob %s does not match its hash",
				    digest->hex);
	return lseek(fd, 0, SEEK_SET) < 0 ? td_error_os("cannot read the blob %s", digest->hex) :
					    NULL;
}
