// Which boot an instance's events are from. Since Linux 6.12 a buffer can outlive a reboot.
#include <inttypes.h>

#include "trace/kernel/dump/internal.h"

#define MAX_MODULES 4096

// Since Linux 6.15, the buffer's scratch area has the addresses of the boot that wrote it.
static void write_addresses(struct td_dump_reader *reader, uint64_t array, struct td_writer *out)
{
	uint64_t scratch = td_dump_reader_get(reader, array, "trace_array.scratch");
	if (!scratch || !(td_dump_reader_get(reader, array, "trace_array.flags") &
			  td_dump_reader_enum(reader, "TRACE_ARRAY_FL_LAST_BOOT")))
		return;
	// If it cannot be read, the address 0 still keeps this boot's names from the events.
	td_writef(out, "%" PRIx64 "\t[" TD_LAST_BOOT_KERNEL "]\n",
		  td_dump_reader_get(reader, scratch, "trace_scratch.text_addr"));
	uint64_t count = td_dump_reader_get(reader, scratch, "trace_scratch.nr_entries");
	uint64_t entry = scratch + td_dump_reader_offset(reader, "trace_scratch.entries");
	for (uint64_t i = 0; i < TD_MIN(count, MAX_MODULES) && !reader->error; i++) {
		char name[64];
		uint64_t address = td_dump_reader_get(reader, entry, "trace_mod_entry.mod_addr");
		td_dump_reader_text(reader, entry, "trace_mod_entry.mod_name", name, sizeof(name));
		td_writef(out, "%" PRIx64 "\t[%.*s]\n", address, (int)strcspn(name, "\n"), name);
		entry += td_dump_reader_size(reader, "trace_mod_entry");
	}
}

struct td_error *td_dump_read_last_boot(struct td_dump *dump, uint64_t array,
					struct td_flight_instance *instance)
{
	struct td_dump_reader reader = { dump };
	TD_AUTO_WRITER struct td_writer info = { 0 };
	if (td_dump_has(dump, "trace_array.scratch"))
		write_addresses(&reader, array, &info);
	else if (td_dump_has(dump, "trace_array.text_delta"))
		td_writef(&info, TD_LAST_BOOT_DELTA "%" PRId64 "\n",
			  (int64_t)td_dump_reader_get(&reader, array, "trace_array.text_delta"));
	td_dump_warn(dump, reader.error, "the last boot's addresses in instance %s are missing",
		     instance->name);
	TD_TRY(td_writer_finish(&info));
	return td_flight_note_boot(instance, info.data);
}
