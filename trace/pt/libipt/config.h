// What libipt is told of a recording: the processor, its clocks and the address filter.
#pragma once

#include <intel-pt.h>

#include "trace/pt/source.h"

// Without the packets and the filter.
struct pt_config td_libipt_config(const struct td_source *source);

// Whether decoding needs the filter, which is only under erratum SKL014.
bool td_libipt_needs_filter(const struct td_source *source);

// The filter at an image's addresses. It is empty if it names a file that the trace lacks.
struct pt_conf_addr_filter td_libipt_filter(const struct td_source *source,
					    const struct td_image *image);
