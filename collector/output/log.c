#include "collector/output/log.h"

#include "base/macros.h"

// Reading may take a system call.
#define BATCH_CELLS 64U

// A cell that is being filled is left alone, as its writer may only be slow.
static void fill_cell(struct td_output_log *log, struct td_logged_write write, uint64_t first,
		      uint32_t place, const uint8_t *bytes)
{
	uint64_t number = first + place;
	uint32_t offset = bytes ? place * TD_CELL_BYTES : write.size;
	struct td_output_cell *cell = &log->cells[td_cell_place(number)];
	uint64_t stamp = td_cell_stamp(number), found = cell->stamp;
	if (found % 2 || found > stamp ||
	    !atomic_compare_exchange_strong(&cell->stamp, &found, stamp - 1))
		return;
	cell->part.write = write;
	cell->part.place = place;
	cell->part.offset = offset;
	if (bytes)
		__builtin_memcpy(cell->part.bytes, bytes,
				 TD_MIN(write.size - offset, TD_CELL_BYTES));
	atomic_store_explicit(&cell->stamp, stamp, memory_order_release);
}

void td_output_log_add(struct td_output_log *log, struct td_logged_write write,
		       td_write_reader *read, void *context)
{
	uint32_t count = write.size / TD_CELL_BYTES + (write.size % TD_CELL_BYTES > 0);
	count = read ? count : 1;
	log->stream_bytes[write.stream] += write.size;
	uint64_t first = atomic_fetch_add(&log->cells_taken, count);
	for (uint32_t done = 0; done < count;) {
		// The write's own end would take the place of these.
		if (first + done >= TD_HEAD_CELLS && count - done > TD_TAIL_CELLS)
			done = count - TD_TAIL_CELLS;
		uint8_t batch[BATCH_CELLS * TD_CELL_BYTES];
		uint32_t offset = done * TD_CELL_BYTES;
		uint32_t size = TD_MIN(write.size - offset, (uint32_t)sizeof(batch));
		if (!read || !read(context, offset, batch, size)) {
			// An empty part still tells of the write.
			fill_cell(log, write, first, done, NULL);
			return;
		}
		for (uint32_t at = 0; at < size; at += TD_CELL_BYTES)
			fill_cell(log, write, first, done++, batch + at);
	}
}

static bool read_memory(void *context, uint32_t offset, void *to, size_t size)
{
	__builtin_memcpy(to, (const uint8_t *)context + offset, size);
	return true;
}

void td_output_log_add_bytes(struct td_output_log *log, struct td_logged_write write,
			     const void *bytes)
{
	td_output_log_add(log, write, read_memory, (void *)bytes);
}

struct td_write_intent *td_output_log_intend(struct td_output_log *log,
					     struct td_logged_write write, td_write_reader *read,
					     void *context)
{
	uint64_t stamp = td_cell_stamp(log->intents_made++);
	for (size_t i = 0; i < TD_MAX_INTENTS; i++) {
		struct td_write_intent *intent = &log->intents[i];
		if (intent->stamp ||
		    !atomic_compare_exchange_strong(&intent->stamp, &(uint64_t){ 0 }, stamp - 1))
			continue;
		intent->cells_before = log->cells_taken;
		intent->write = write;
		bool is_read = read(context, 0, intent->bytes, TD_MIN(write.size, TD_INTENT_BYTES));
		atomic_store_explicit(&intent->stamp, is_read ? stamp : 0, memory_order_release);
		return is_read ? intent : NULL;
	}
	return NULL;
}
