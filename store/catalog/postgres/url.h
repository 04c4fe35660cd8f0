// The URL of --catalog, and the defaults for what it leaves out.
#pragma once

#include <libpq-fe.h>

#include "base/error.h"

// No error quotes the URL, which may hold a password.
TD_MUST_USE struct td_error *td_pg_check_url(const char *url);
// NULL without memory. Otherwise PQstatus() says whether it has connected.
PGconn *td_pg_open_url(const char *url);
