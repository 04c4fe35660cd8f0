#include "trace/kernel/flight/flight.h"

#include <string.h>

#include "base/text.h"

void td_flight_deinit(struct td_flight *flight)
{
	td_vec_each (format, &flight->formats) {
		free(format->system);
		free(format->name);
		free(format->text);
	}
	td_vec_each (instance, &flight->instances) {
		free(instance->name);
		free(instance->tracer);
		free(instance->clock);
		free(instance->last_boot);
		td_vec_free(&instance->cpus);
	}
	td_vec_each (held, &flight->resources)
		held->release(held->resource);
	td_vec_free(&flight->formats);
	td_vec_free(&flight->instances);
	td_vec_free(&flight->resources);
	free(flight->release);
	free(flight->header_page);
	free(flight->header_event);
	free(flight->saved_cmdlines);
	free(flight->printk_formats);
	free(flight->kallsyms);
	free(flight->variables);
	free(flight->time_correction);
	*flight = (struct td_flight){ 0 };
}

uint16_t td_flight_format_type(const struct td_flight_format *format)
{
	static const char label[] = "\nID:";
	const char *at = strstr(format->text, label);
	unsigned long id = at ? strtoul(at + strlen(label), NULL, 10) : 0;
	return id < TD_EVENT_TYPES ? (uint16_t)id : 0;
}

struct td_error *td_flight_note_boot(struct td_flight_instance *instance, const char *info)
{
	if (!info || instance->last_boot)
		return NULL;
	if (td_starts_with(info, TD_LAST_BOOT_DELTA) ?
		    strtoll(info + strlen(TD_LAST_BOOT_DELTA), NULL, 10) != 0 :
		    strstr(info, "[" TD_LAST_BOOT_KERNEL "]") != NULL)
		TD_TRY_ALLOC(instance->last_boot, strdup(info));
	return NULL;
}

static int compare_cpus(const void *a, const void *b)
{
	return TD_COMPARE(((const struct td_flight_cpu *)a)->id,
			  ((const struct td_flight_cpu *)b)->id);
}

static int compare_instances(const void *a, const void *b)
{
	return strcmp(((const struct td_flight_instance *)a)->name,
		      ((const struct td_flight_instance *)b)->name);
}

void td_flight_sort(struct td_flight *flight)
{
	td_vec_sort(&flight->instances, compare_instances);
	td_vec_each (instance, &flight->instances)
		td_vec_sort(&instance->cpus, compare_cpus);
}

struct td_error *td_flight_time_correction(const struct td_flight *flight,
					   struct td_time_correction *ret)
{
	*ret = (struct td_time_correction){ 0 };
	char *rest = flight->time_correction;
	if (!rest)
		return NULL;
	ret->multiplier = strtoull(rest, &rest, 10);
	ret->shift = strtoull(rest, &rest, 10);
	const char *last = rest;
	ret->offset = strtoull(rest, &rest, 10);
	if (rest == last || rest[strspn(rest, " \n")] || ret->multiplier > UINT32_MAX ||
	    ret->shift > TD_MAX_TIME_SHIFT)
		return td_error_new(
			TD_INVALID,
			"time_correction is not a multiplier, a shift and an offset; export the folder again");
	return NULL;
}
