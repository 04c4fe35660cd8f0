#include "api/http/request.h"

#include <microhttpd.h>

const char *td_request_segment(const struct td_request *request, const char *name)
{
	return td_get_string(request->segments, name);
}

const char *td_request_header(const struct td_request *request, const char *name)
{
	return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

int td_request_socket(const struct td_request *request)
{
	return MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
		->connect_fd;
}
