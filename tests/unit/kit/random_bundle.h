// Seeded bundles that use all of the model, and their comparison.
#pragma once

#include "trace/bundle/bundle.h"

// Valid as an upload. About half of them fit LLDB's schema.
struct td_bundle random_bundle(uint64_t *seed);

void assert_bundles_equal(const struct td_bundle *a, const struct td_bundle *b);
