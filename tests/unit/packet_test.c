// Our reading of packets, held against libipt's on seeded random bytes.
#include "trace/pt/packet.h"

#include <intel-pt.h>

#include "tests/unit/kit/check.h"
#include "trace/pt/segment.h"

#define SAMPLE_BYTES 24

// The size of the packet at the start of `bytes`, or a negative libipt error.
static int libipt_size(uint8_t *bytes, size_t size)
{
	uint8_t trace[TD_PSB_BYTES + SAMPLE_BYTES];
	for (size_t i = 0; i < TD_PSB_BYTES; i++)
		trace[i] = i % 2 ? 0x82 : 0x02;
	memcpy(trace + TD_PSB_BYTES, bytes, size);
	struct pt_config config;
	pt_config_init(&config);
	config.begin = trace;
	config.end = trace + TD_PSB_BYTES + size;
	struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(&config);
	assert_int_equal(pt_pkt_sync_set(decoder, TD_PSB_BYTES), 0);
	struct pt_packet packet;
	int status = pt_pkt_next(decoder, &packet, sizeof(packet));
	pt_pkt_free_decoder(decoder);
	return status;
}

static void a_packet_that_we_accept_has_libipts_size(void **state)
{
	(void)state;
	uint64_t seed = 1;
	unsigned accepted = 0;
	for (unsigned round = 0; round < 50000; round++) {
		uint8_t bytes[SAMPLE_BYTES + TD_PSB_BYTES] = { 0 };
		size_t size = 1 + random_below(&seed, SAMPLE_BYTES);
		for (size_t i = 0; i < size; i++)
			bytes[i] = (uint8_t)random_below(&seed, 256);
		if (round % 2)
			bytes[0] = 0x02;
		struct td_packet packet = td_packet_read(bytes, bytes + size);
		if (packet.type == TD_PACKET_NEWER)
			continue;
		if (packet.type == TD_PACKET_CUT)
			assert_true(libipt_size(bytes, size) < 0);
		if (packet.type == TD_PACKET_CUT || packet.type == TD_PACKET_BAD)
			continue;
		assert_int_equal(packet.size, libipt_size(bytes, size));
		accepted++;
	}
	assert_true(accepted > 10000);
}

static void a_psb_is_found_at_any_alignment_and_from_any_point(void **state)
{
	(void)state;
	// The packet before a PSB may end in the PSB's own pattern.
	for (size_t lookalike = 0; lookalike <= 6; lookalike += 2) {
		for (size_t psb = lookalike; psb < 40; psb++) {
			uint8_t bytes[96] = { 0 };
			for (size_t i = 0; i < lookalike + TD_PSB_BYTES; i++)
				bytes[psb - lookalike + i] = i % 2 ? 0x82 : 0x02;
			struct td_bytes whole = { bytes, 64 }, cut = { bytes, psb + 9 };
			for (size_t from = 0; from < whole.size; from++)
				assert_int_equal(td_psb_find(whole, from),
						 from <= psb ? psb : whole.size);
			assert_int_equal(td_psb_find(cut, 0), cut.size);
		}
	}
}

static void a_written_start_reads_back(void **state)
{
	(void)state;
	uint8_t bytes[TD_START_BYTES + TD_PSB_BYTES] = { 0 };
	uint8_t *end = bytes + TD_START_BYTES;
	struct td_scanner scanner = { td_packet_write_start(end, 0xffffffff81000010, 32, 77, NULL),
				      end };
	assert_int_equal(td_scanner_read_header(&scanner), TD_HEADER_TRACING_ON);
	assert_int_equal(scanner.last_ip, 0xffffffff81000010);
	assert_int_equal(scanner.bits, 32);
	assert_int_equal(scanner.tsc, 77);
	assert_ptr_equal(scanner.at, end);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_packet_that_we_accept_has_libipts_size),
		cmocka_unit_test(a_psb_is_found_at_any_alignment_and_from_any_point),
		cmocka_unit_test(a_written_start_reads_back),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
