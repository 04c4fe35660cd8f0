#include "trace/kernel/index/schema.h"

const char td_kernel_schema[] =
	// `lack` says why the events could not be read; a NULL `crashing_cpu` is unknown.
	"CREATE TABLE kernel (version, is_dump, crashing_cpu, panic, lack);"
	"CREATE TABLE log (text);"

	// A td_flight. `texts` has its strings, under their members' names.
	"CREATE TABLE flight (is_big_endian, long_size);"
	"CREATE TABLE texts (name PRIMARY KEY, text);"
	"CREATE TABLE formats (system, name, text);"
	"CREATE TABLE instances (id INTEGER PRIMARY KEY, page_size, name, tracer, clock,"
	" last_boot);"
	"CREATE TABLE buffers (instance, cpu, overruns, first_page, page_count);"
	"CREATE TABLE pages (id INTEGER PRIMARY KEY, zstd);"

	// `latest_time` covers the earlier chunks too. The blobs are arrays of td_event_tally and
	// td_merge_mark.
	"CREATE TABLE chunks (instance, number, latest_time, events, tallies,"
	" PRIMARY KEY (instance, number));"
	"CREATE TABLE chunk_marks (instance, number, marks, PRIMARY KEY (instance, number));"
	// `lost` sums the counts in the pages' headers.
	"CREATE TABLE buffer_totals (instance, cpu, events, lost, PRIMARY KEY (instance, cpu));";
