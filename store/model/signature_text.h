// A failure's signature as users see it: 12 hex digits, and never 0.
#pragma once

#include <inttypes.h>
#include <stdio.h>

#define TD_SIGNATURE_DIGITS 12

struct td_signature_text {
	char hex[17];
};

static inline uint64_t td_signature_shorten(uint64_t key)
{
	return key >> (64 - 4 * TD_SIGNATURE_DIGITS) ?: 1;
}

static inline struct td_signature_text td_signature_format(uint64_t signature)
{
	struct td_signature_text text;
	snprintf(text.hex, sizeof(text.hex), "%0*" PRIx64, TD_SIGNATURE_DIGITS, signature);
	return text;
}
