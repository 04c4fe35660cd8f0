#include "store/blobs/s3/keyring.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/log.h"
#include "store/blobs/s3/key_fetch.h"

// Between two fetches. It is shorter than the pauses between the tries of one request.
#define MIN_GAP_MS 500
#define MAX_AGE_MS (INT64_C(60) * 60 * 1000)
// After a failure, while the old keys last.
#define RETRY_MS INT64_C(30000)

static int64_t remaining_ms(const struct td_s3_keys *keys)
{
	return keys->expires_at_ms ? keys->expires_at_ms - td_wall_clock_ms() : INT64_MAX;
}

static bool has_good_keys(const struct td_s3_keyring *ring)
{
	return ring->keys.id && !ring->is_distrusted && remaining_ms(&ring->keys) > 0;
}

static bool is_due(const struct td_s3_keyring *ring)
{
	uint64_t now_ms = td_monotonic_ms();
	return !ring->is_fetching && now_ms - ring->fetched_at_ms >= MIN_GAP_MS &&
	       (!has_good_keys(ring) || now_ms >= ring->renew_at_ms);
}

// Lets go of the lock meanwhile.
static void renew(struct td_s3_keyring *ring)
{
	ring->is_fetching = true;
	pthread_mutex_unlock(&ring->lock);
	struct td_s3_keys fresh = { 0 };
	struct td_error *err = td_s3_keys_fetch(ring->config, &fresh);
	pthread_mutex_lock(&ring->lock);
	td_error_free(ring->failure);
	ring->failure = err;
	td_s3_keys_deinit(err ? &fresh : &ring->keys);
	if (!err) {
		ring->keys = fresh;
		ring->is_distrusted = false;
	} else if (has_good_keys(ring)) {
		td_log(TD_LOG_WARNING, "cannot renew credentials",
		       td_log_text("error", err->message));
	}
	int64_t wait_ms = TD_MIN(remaining_ms(&ring->keys) / 2, err ? RETRY_MS : MAX_AGE_MS);
	ring->fetched_at_ms = td_monotonic_ms();
	ring->renew_at_ms = ring->fetched_at_ms + (uint64_t)TD_MAX(wait_ms, INT64_C(0));
	ring->is_fetching = false;
	pthread_cond_broadcast(&ring->fetched);
}

struct td_error *td_s3_keyring_get(struct td_s3_keyring *ring, struct td_s3_keys *keys)
{
	TD_LOCK(&ring->lock);
	while (ring->is_fetching && !has_good_keys(ring))
		pthread_cond_wait(&ring->fetched, &ring->lock);
	if (!ring->fetched_at_ms || is_due(ring))
		renew(ring);
	if (ring->failure && !has_good_keys(ring))
		return td_error_new(ring->failure->code, "%s", ring->failure->message);
	return td_s3_keys_set(keys, ring->keys.id, ring->keys.secret, ring->keys.session_token);
}

void td_s3_keyring_distrust(struct td_s3_keyring *ring)
{
	TD_LOCK(&ring->lock);
	ring->is_distrusted = true;
}

void td_s3_keyring_deinit(struct td_s3_keyring *ring)
{
	td_s3_keys_deinit(&ring->keys);
	td_error_free(ring->failure);
}
