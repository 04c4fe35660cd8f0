#include "trace/pt/walker/sift.h"

#include "trace/pt/walker/sizes.h"

#define PAD 0x00
#define MTC 0x59
#define MTC_BYTES 2
#define MAX_TAIL_BYTES (TD_SIFTED_ROOM - TD_SIFT_BYTES - 32)

struct stretch {
	uint8_t cycles[TD_STRETCH_BYTES]; // the size of a short CYC, or 0
	uint8_t kept[TD_STRETCH_BYTES];	  // of the packet after that, if it is a branch
	uint8_t steps[TD_STRETCH_BYTES];  // of both; 0 unless the second is a common one
};

struct sieve {
	struct td_scanner *scanner;
	uint8_t *out;
};

TD_VECTOR_CODE void measure_vector(uint8_t *restrict cycles, uint8_t *restrict kept,
				   uint8_t *restrict steps, const uint8_t *restrict at)
{
	for (size_t i = 0; i < TD_VECTOR_BYTES; i++) {
		uint8_t first = at[i], second = at[i + 1], third = at[i + 2];
		uint8_t is_cyc_1 = td_mask((first & 7) == 3);
		uint8_t is_cyc_2 = td_mask((first & 7) == 7) & td_mask((second & 1) == 0);
		uint8_t header =
			first ^ (is_cyc_1 & (first ^ second)) ^ (is_cyc_2 & (first ^ third));
		cycles[i] = (is_cyc_1 & 1) | (is_cyc_2 & 2);
		kept[i] = td_branch_size(header);
		uint8_t size = kept[i] | (td_mask(header == PAD) & 1) |
			       (td_mask(header == MTC) & MTC_BYTES);
		steps[i] = (uint8_t)(cycles[i] + size) & td_mask(size);
	}
}

TD_VECTOR_CODE void measure(struct stretch *stretch, const uint8_t *at, size_t size)
{
	for (size_t i = 0; i < size; i += TD_VECTOR_BYTES)
		measure_vector(stretch->cycles + i, stretch->kept + i, stretch->steps + i, at + i);
}

static __attribute__((target("avx2"))) void measure_with_avx2(struct stretch *stretch,
							      const uint8_t *at, size_t size)
{
	measure(stretch, at, size);
}

// Takes common packets from `from` on. Their kinds cannot be predicted, so each is written both as
// a branch and as an MTC, and counted as one at most.
static void take_common(struct sieve *sieve, const struct stretch *stretch, const uint8_t *first,
			size_t from, size_t size)
{
	uint8_t payloads[TD_STRETCH_BYTES], *out = sieve->out;
	size_t mtcs = 0;
	for (size_t step; from < size && (step = stretch->steps[from]); from += step) {
		uint64_t packet = td_load_u64(first + from + stretch->cycles[from]);
		memcpy(out, &packet, sizeof(packet));
		out += stretch->kept[from];
		payloads[mtcs] = (uint8_t)(packet >> 8);
		mtcs += (uint8_t)packet == MTC;
	}
	for (size_t i = 0; i < mtcs; i++)
		td_scanner_apply_mtc(sieve->scanner, payloads[i]);
	sieve->out = out;
	sieve->scanner->at = first + from;
}

bool td_sift_removes(const uint8_t *at, const uint8_t *end)
{
	enum td_packet_type type = td_packet_read(at, end).type;
	return type == TD_PACKET_MTC || td_packet_is_filler(at, type);
}

// Takes one packet of any form, or returns false.
static bool take_any(struct sieve *sieve, bool takes_tnt)
{
	struct td_scanner *scanner = sieve->scanner;
	struct td_packet packet = td_packet_read(scanner->at, scanner->end);
	if (td_packet_is_branch(scanner->at, packet.type) &&
	    (takes_tnt || packet.type != TD_PACKET_TNT))
		sieve->out = mempcpy(sieve->out, scanner->at, packet.size);
	else if (packet.type == TD_PACKET_MTC)
		td_scanner_apply_mtc(scanner, (uint8_t)packet.payload);
	else if (!td_packet_is_filler(scanner->at, packet.type))
		return false;
	scanner->at += packet.size;
	return true;
}

// Returns false if it stops at another kind of packet.
static bool take_stretch(struct sieve *sieve, size_t size)
{
	const uint8_t *first = sieve->scanner->at;
	struct stretch stretch;
	if (__builtin_cpu_supports("avx2"))
		measure_with_avx2(&stretch, first, size);
	else
		measure(&stretch, first, size);
	for (size_t done; (done = (size_t)(sieve->scanner->at - first)) < size;) {
		take_common(sieve, &stretch, first, done, size);
		if (sieve->scanner->at < first + size && !take_any(sieve, true))
			return false;
	}
	return true;
}

size_t td_sift(struct td_scanner *scanner, size_t size, uint8_t out[TD_SIFTED_ROOM])
{
	struct sieve sieve = { scanner, out };
	const uint8_t *start = scanner->at;
	bool goes_on = true;
	for (ptrdiff_t left; goes_on && (left = (ptrdiff_t)size - (scanner->at - start)) > 0;) {
		ptrdiff_t stretch = td_stretch_size(scanner->at, scanner->end, left);
		goes_on = stretch > 0 ? take_stretch(&sieve, (size_t)stretch) :
					take_any(&sieve, true);
	}
	// It goes on up to a TNT, so that no deferred TIP is parted from its bits.
	while (goes_on && scanner->at - start < (ptrdiff_t)size + MAX_TAIL_BYTES)
		goes_on = take_any(&sieve, false);
	return (size_t)(sieve.out - out);
}
