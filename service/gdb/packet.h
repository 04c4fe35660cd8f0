// GDB's remote protocol as text: the frames around packets, and the fields within them.
#pragma once

#include <stdbool.h>

#include "base/writer.h"

// What GDB is told that it may send, and the most that is sent to it.
#define TD_GDB_PACKET_BYTES 0x20000

enum td_gdb_event {
	TD_GDB_NOTHING,
	TD_GDB_PACKET,
	TD_GDB_GARBLED,	  // a packet that is too long, or has a wrong checksum
	TD_GDB_INTERRUPT, // the user has pressed Ctrl-C
};

// All zeroes is one between packets.
struct td_gdb_reader {
	enum { TD_GDB_BETWEEN, TD_GDB_IN_BODY, TD_GDB_IN_CHECKSUM } state;
	bool is_too_long;
	uint8_t sum;
	size_t size, checksum_size;
	char checksum[3];
	char text[TD_GDB_PACKET_BYTES + 1]; // after TD_GDB_PACKET, its body and a NUL
};

enum td_gdb_event td_gdb_reader_take(struct td_gdb_reader *reader, char byte);

// Writes a packet with that body, in which it escapes what the frame reserves.
void td_gdb_write_packet(struct td_writer *out, const char *body, size_t size);
void td_gdb_write_hex(struct td_writer *out, const void *data, size_t size);

// Each of these moves *text past what it reads. If that is not there, it returns false.
bool td_gdb_read_word(const char **text, const char *word);
bool td_gdb_read_number(const char **text, uint64_t *ret);
bool td_gdb_read_byte(const char **text, uint8_t *ret);
// "NUMBER,NUMBER"
bool td_gdb_read_pair(const char **text, uint64_t *ret_first, uint64_t *ret_second);
// Gives 0 for any thread, or all.
bool td_gdb_read_thread(const char **text, uint64_t *ret);

// A packet that resumes the program.
struct td_gdb_action {
	bool is_step, is_backward;
	bool is_alone;			 // the other threads are not resumed
	uint64_t thread;		 // or 0
	uint64_t range_start, range_end; // both 0 without a range
};

// Reads what follows "vCont". Of several threads that step, it takes the first.
bool td_gdb_read_actions(const char *text, struct td_gdb_action *ret);
