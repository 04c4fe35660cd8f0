// Stands in for a backend that is not built yet. It must follow the backends in the archive.
#include "collector/backend.h"

static struct td_error *probe(void)
{
	return td_error_new(TD_UNAVAILABLE, "this build lacks the backend");
}

__attribute__((weak)) const struct td_backend td_intel_pt_backend = { "intel-pt", probe };
__attribute__((weak)) const struct td_backend td_emulator_backend = { "emulator", probe };
