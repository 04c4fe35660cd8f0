// The daemon's certificate and key.
#pragma once

#include "base/error.h"

// In PEM. All zeroes means plain HTTP.
struct td_tls {
	char *certificates, *key;
};

// Reads both files, and checks that they belong together. Deinitialise `ret` even on failure.
TD_MUST_USE struct td_error *td_tls_load(const char *certificate_path, const char *key_path,
					 struct td_tls *ret);
void td_tls_deinit(struct td_tls *tls);
