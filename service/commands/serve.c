// tracedepot serve
#include <limits.h>
#include <signal.h>
#include <sys/resource.h>

#include "api/collections/registry.h"
#include "api/server.h"
#include "base/log.h"
#include "base/text.h"
#include "service/client/client.h"
#include "service/commands/commands.h"
#include "service/endpoint.h"
#include "service/location.h"
#include "service/output/print.h"
#include "store/store.h"

#define MIN_LEASE_MS 1000
#define MAX_LEASE_MS (UINT64_C(60) * 60 * 1000)

static const struct td_option options[] = {
	{ "data", "DIR", "where everything is kept", .fallback = "data", .letter = 'd' },
	TD_CATALOG_OPTION,
	{ "role", "ROLE", "in a cluster: all, api or indexer", .fallback = "all" },
	{ "lease", "TIME", "in a cluster: others take over after this long a silence",
	  TD_OPTION_DURATION },
	TD_BLOBS_OPTION,
	{ "cache-size", "SIZE", "room in the data folder for copies of those blobs",
	  TD_OPTION_SIZE },
	{ "listen", "HOST:PORT", "port 0 picks a free one", .fallback = TD_DEFAULT_ADDRESS,
	  .letter = 'l' },
	{ "allow-host", "NAME", "a name by which clients reach this server", TD_OPTION_LIST },
	{ "allow-origin", "URL", "a site whose pages may call the API", TD_OPTION_LIST },
	{ "tls-cert", "FILE", "serve HTTPS with this certificate and its chain, in PEM" },
	{ "tls-key", "FILE", "the certificate's private key, in PEM" },
	{ "behind-tls-proxy", NULL, "serve plain HTTP beyond loopback, since a proxy does TLS",
	  TD_OPTION_FLAG },
	{ "allow-collect", NULL, "let clients run and trace commands on this host",
	  TD_OPTION_FLAG },
	{ "max-upload", "SIZE", "the largest upload", TD_OPTION_SIZE },
	{ "max-unpacked", "SIZE", "the most that it may unpack to; else as --max-upload",
	  TD_OPTION_SIZE },
	{ "max-files", "N", "the most files in an upload", TD_OPTION_NUMBER },
	{ "max-description", "SIZE", "the largest trace.json", TD_OPTION_SIZE },
	{ "max-connections", "N", "the most connections that are served", TD_OPTION_NUMBER },
	{ "client-timeout", "TIME", "how long a client may be idle, or too slow",
	  TD_OPTION_DURATION },
	{ "min-client-rate", "SIZE", "bytes a second, below which it is too slow", TD_OPTION_SIZE },
	{ "max-queued-jobs", "N", "the most traces that wait to be indexed", TD_OPTION_NUMBER },
	{ "max-workers", "N", "for each of uploads, queries and downloads", TD_OPTION_NUMBER },
	{ "queue-timeout", "TIME", "how long a request may wait for a free worker",
	  TD_OPTION_DURATION },
	{ "worker-memory", "SIZE", "memory for each worker process", TD_OPTION_SIZE },
	{ "request-timeout", "TIME", "how long a worker may keep a request waiting",
	  TD_OPTION_DURATION },
	{ "index-timeout", "TIME", "how long indexing one trace may take", TD_OPTION_DURATION },
	{ "retain-for", "TIME", "delete unpinned traces at this age (default: never)",
	  TD_OPTION_LIFETIME },
	{ "retain-size", "SIZE", "delete the oldest while more is stored (default: no limit)",
	  TD_OPTION_QUOTA },
	{ "retain-grace", "TIME", "the time to undo a start, an unpin or an upload",
	  TD_OPTION_LIFETIME },
	{ "force-libipt", NULL, "index without the fast walker, to rule it out as a cause",
	  TD_OPTION_FLAG },
	{ "shutdown-timeout", "TIME", "how long requests may go on after SIGTERM",
	  TD_OPTION_DURATION, "5s" },
	{ 0 },
};

// The member that an option sets, or NULL.
static uint64_t *find_limit(struct td_store_options *store, const char *name)
{
	const struct {
		const char *name;
		uint64_t *member;
	} limits[] = {
		{ "cache-size", &store->cache_bytes },
		{ "max-upload", &store->max_upload_bytes },
		{ "max-queued-jobs", &store->max_queued_jobs },
		{ "max-workers", &store->max_workers },
		{ "queue-timeout", &store->queue_timeout_ms },
		{ "max-files", &store->upload.max_files },
		{ "max-description", &store->upload.max_description_bytes },
		{ "worker-memory", &store->worker_memory_bytes },
		{ "request-timeout", &store->request_timeout_ms },
		{ "index-timeout", &store->index_timeout_ms },
		{ "lease", &store->lease_ms },
		{ "retain-for", &store->retention.max_age_ms },
		{ "retain-size", &store->retention.max_bytes },
		{ "retain-grace", &store->retention.grace_ms },
	};
	for (size_t i = 0; i < TD_COUNT(limits); i++)
		if (td_text_equal(name, limits[i].name))
			return limits[i].member;
	return NULL;
}

static uint64_t *find_client_limit(struct td_client_limits *limits, const char *name)
{
	if (td_text_equal(name, "max-connections"))
		return &limits->max_connections;
	if (td_text_equal(name, "client-timeout"))
		return &limits->timeout_ms;
	return td_text_equal(name, "min-client-rate") ? &limits->min_rate : NULL;
}

static struct td_client_limits read_client_limits(const struct td_arguments *arguments)
{
	struct td_client_limits limits = td_client_defaults();
	td_vec_each (value, &arguments->values) {
		uint64_t *limit = find_client_limit(&limits, value->option->name);
		if (limit)
			*limit = value->number;
	}
	return limits;
}

static uint64_t default_limit(const char *name)
{
	struct td_store_options store = td_store_defaults();
	struct td_client_limits clients = td_client_defaults();
	const uint64_t *limit = find_limit(&store, name) ?: find_client_limit(&clients, name);
	return limit ? *limit : 0;
}

static struct td_error *read_role(const char *name, struct td_store_options *store)
{
	static const char *const names[] = {
		[TD_ROLE_ALL] = "all", [TD_ROLE_API] = "api", [TD_ROLE_INDEXER] = "indexer"
	};
	while (store->role < TD_COUNT(names) && !td_text_equal(name, names[store->role]))
		store->role++;
	if (store->role == TD_COUNT(names))
		return td_error_new(TD_BAD_ARGUMENT, "--role is all, api or indexer, not '%s'",
				    name);
	if (store->role != TD_ROLE_ALL && !store->location.catalog_url)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"--role %s needs --catalog, since no other daemon could do the rest of the work",
			name);
	return NULL;
}

static struct td_error *open_store(const struct td_arguments *arguments, struct td_store **ret)
{
	struct td_store_options store = td_store_defaults();
	TD_TRY(td_option_location_with_blobs(arguments, &store.location));
	store.forces_libipt = td_option_flag(arguments, "force-libipt");
	td_vec_each (value, &arguments->values) {
		uint64_t *limit = find_limit(&store, value->option->name);
		if (limit)
			*limit = value->number;
	}
	store.upload.max_unpacked_bytes =
		td_option_number(arguments, "max-unpacked") ?: store.max_upload_bytes;
	TD_TRY(read_role(td_option_text(arguments, "role"), &store));
	if (store.lease_ms < MIN_LEASE_MS || store.lease_ms > MAX_LEASE_MS)
		return td_error_new(TD_BAD_ARGUMENT, "--lease must be between 1s and 1h");
	return td_store_open(&store, ret);
}

// Returns the signals that end the daemon. Threads that start later inherit their blocking, so
// only sigwait() gets them.
static sigset_t prepare_process(void)
{
	// The usual soft limit of 1024 descriptors is less than the connections that we accept.
	struct rlimit files;
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });

	signal(SIGPIPE, SIG_IGN);
	sigset_t stopping;
	sigemptyset(&stopping);
	sigaddset(&stopping, SIGTERM);
	sigaddset(&stopping, SIGINT);
	pthread_sigmask(SIG_BLOCK, &stopping, NULL);
	return stopping;
}

static struct td_error *serve(const struct td_arguments *arguments)
{
	struct td_location location;
	TD_TRY(td_option_location_with_blobs(arguments, &location));
	sigset_t stopping = prepare_process();
	// Before the store, so that a wrong address leaves no data folder behind.
	TD_CLEANUP(td_endpoint_deinit) struct td_endpoint endpoint = { .listener.fd = -1 };
	TD_TRY(td_endpoint_open(arguments, &endpoint));
	TD_CLEANUP(td_store_closep) struct td_store *store = NULL;
	TD_TRY(open_store(arguments, &store));
	TD_CLEANUP(td_collections_closep) struct td_collections *collections = NULL;
	TD_TRY(td_collections_open(store, td_option_flag(arguments, "allow-collect"),
				   &collections));
	struct td_client_limits client_limits = read_client_limits(arguments);
	TD_CLEANUP(td_server_stopp) struct td_server *server = NULL;
	const struct td_services services = { .store = store,
					      .collections = collections,
					      .guard = &endpoint.guard,
					      .tls = &endpoint.tls,
					      .client_limits = &client_limits };
	TD_TRY(td_server_start(&services, td_take_fd(&endpoint.listener.fd), &server));

	td_log(TD_LOG_INFO, "listening", td_log_text("url", endpoint.listener.url),
	       td_log_text("data", location.data_path), td_log_text("version", TD_VERSION));
	td_print(stdout, "tracedepot is listening on %s", endpoint.listener.url);
	td_print(stdout, "The dashboard is at %s/", endpoint.listener.url);
	// The daemon does its job whether or not anybody reads this.
	if (fflush(stdout) != 0)
		clearerr(stdout);

	int number = 0;
	sigwait(&stopping, &number);
	td_log(TD_LOG_INFO, "stopping", td_log_text("signal", sigabbrev_np(number)));
	uint64_t timeout_ms = TD_MIN(td_option_number(arguments, "shutdown-timeout"), UINT_MAX);
	td_store_stop_jobs(store);
	td_collections_stop(collections);
	td_server_drain(server, (unsigned)timeout_ms);
	td_store_interrupt(store);
	return NULL;
}

const struct td_command td_serve_command = {
	.name = "serve",
	.summary = "Run the repository and its HTTP API",
	.details =
		"It prints its URL once it is ready, and logs to standard error. SIGTERM or Ctrl-C\n"
		"stops it; unfinished indexing resumes at the next start.\n\n"
		"It listens beyond loopback only with TLS and a token: see 'tracedepot token'.\n",
	.options = options,
	.default_number = default_limit,
	.run = serve,
};
