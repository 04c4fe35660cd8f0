// Which processor this is.
#pragma once

#include "trace/bundle/bundle.h"

// Reads the first processor in a file laid out as /proc/cpuinfo.
TD_MUST_USE struct td_error *td_cpu_info_read(const char *cpuinfo_path, struct td_cpu_info *ret);
