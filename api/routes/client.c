// Hands out the client's archive, so that a job needs only this server's address and a token.
#include <fcntl.h>
#include <limits.h>

#include "api/http/reply.h"
#include "base/file.h"
#include "base/text.h"
#include "collector/software/installation.h"
#include "store/model/record.h"

#define ARCHIVE "tracedepot-client.tar.gz"

static struct td_error *open_archive(int *ret)
{
	char folder[PATH_MAX];
	TD_CLEANUP(td_error_freep) struct td_error *absent = td_find_own_file(ARCHIVE, folder);
	if (absent)
		return td_error_new(
			TD_NOT_FOUND,
			"this server has no " ARCHIVE ": run deploy/package in its checkout, "
			"which makes that beside build/tracedepot and puts it in the package");
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("%s/" ARCHIVE, folder));
	*ret = open(path, O_RDONLY | O_CLOEXEC);
	return *ret < 0 ? td_error_os("cannot open " ARCHIVE) : NULL;
}

static struct td_error *get_client(struct td_request *request)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(open_archive(&fd));
	TD_CLEANUP(td_file_unmap) struct td_bytes bytes = { 0 };
	TD_TRY(td_file_map(fd, &bytes));
	struct td_stored_file file = { .size_bytes = bytes.size };
	TD_TRY(td_hash_bytes(bytes.data, bytes.size, &file.digest));
	file.fd = td_take_fd(&fd);
	TD_TRY(td_reply_file(request, &file));
	return td_reply_file_name(request, ARCHIVE);
}

const struct td_route td_client_routes[] = {
	{ "GET", "/v1/client", TD_SCOPE_ANY, .handler = get_client },
	{ 0 },
};
