// The kernel's flight recorder: ftrace's ring buffers, with what is needed to read them.
//
// It has the shape of tracefs. A dump, a folder and a trace.dat each yield one, and the index and
// the exports are made from it. It owns its contents. All zeroes is an empty one.
#pragma once

#include <stdbool.h>

#include "base/file.h"
#include "base/vec.h"

// The pages of one CPU's ring buffer, oldest first, as trace_pipe_raw gives them. They are read
// through a function, so that memory does not grow with the buffers.
struct td_flight_cpu {
	uint32_t id;
	uint64_t overruns; // events that were overwritten
	uint64_t page_count;
	struct td_error *(*read_page)(const struct td_flight_cpu *cpu, uint64_t number,
				      uint8_t *page);
	void *context; // lasts as long as the flight
};

struct td_flight_instance {
	char *name;	      // "" for the top one
	char *tracer, *clock; // or NULL if unknown
	char *last_boot;      // if its events are an earlier boot's, its last_boot_info; else NULL
	uint32_t page_size;
	TD_VEC(struct td_flight_cpu) cpus;
};

// events/SYSTEM/NAME/format
struct td_flight_format {
	char *system, *name, *text;
};

// Something that the producer needs for `read_page`, to be released with the flight.
struct td_flight_resource {
	void (*release)(void *resource);
	void *resource;
};

struct td_flight {
	bool is_big_endian;
	uint8_t long_size;
	char *release; // of the kernel, or NULL
	// The text of the files with these names; each may be NULL.
	char *header_page, *header_event, *saved_cmdlines, *printk_formats, *kallsyms;
	// "NAME VALUE" lines, in hex, for the kernel's variables that formats name, such as
	// vmemmap_base; or NULL.
	char *variables;
	char *time_correction; // a td_time_correction's three numbers in decimal, or NULL
	TD_VEC(struct td_flight_format) formats;
	TD_VEC(struct td_flight_instance) instances; // the top one first
	TD_VEC(struct td_flight_resource) resources;
};

void td_flight_deinit(struct td_flight *flight);

// Sets `last_boot` to a copy of `info`, if that tells of an earlier boot. `info` may be NULL.
TD_MUST_USE struct td_error *td_flight_note_boot(struct td_flight_instance *instance,
						 const char *info);

// How last_boot_info begins until Linux 6.14. Later it has lines of "ADDRESS\t[MODULE]".
#define TD_LAST_BOOT_DELTA "text delta:\t"
#define TD_LAST_BOOT_KERNEL "kernel" // in place of a module's name

// Instances by name, and their CPUs by id, so that an export reads like its original.
void td_flight_sort(struct td_flight *flight);

#define TD_MAX_TIME_SHIFT 63

// What trace-cmd's --tsc2nsec, --date and --ts-offset ask for. All zeroes changes nothing.
struct td_time_correction {
	uint64_t multiplier, shift;
	uint64_t offset; // in two's complement
};

TD_MUST_USE struct td_error *td_flight_time_correction(const struct td_flight *flight,
						       struct td_time_correction *ret);

static inline uint64_t td_time_correct(const struct td_time_correction *correction, uint64_t time)
{
	if (correction->multiplier)
		time = (uint64_t)((unsigned __int128)time * correction->multiplier >>
				  correction->shift);
	return time + correction->offset;
}

#define TD_EVENT_TYPES (UINT16_MAX + 1)

// The ID in its text, or else 0, which no event has.
uint16_t td_flight_format_type(const struct td_flight_format *format);
