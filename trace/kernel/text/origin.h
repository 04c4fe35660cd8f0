// What printing needs to know about the kernel that wrote the events.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct td_origin_symbol {
	const char *name;
	const char *module;	 // or NULL
	uint64_t address, size;	 // in the boot that wrote the events
	uint64_t listed_address; // in kallsyms
};

struct td_origin {
	bool is_big_endian;
	uint8_t long_size;
	void *context;
	bool (*find_symbol)(void *context, uint64_t address, struct td_origin_symbol *ret);
	// The value of a variable, such as vmemmap_base.
	bool (*find_variable)(void *context, const char *name, uint64_t *ret);
	// A constant string as printk_formats has it, with its escapes; or NULL.
	const char *(*find_string)(void *context, uint64_t address);
};
