#include "tests/unit/kit/loose_packets.h"

#include <intel-pt.h>

#include "tests/unit/kit/check.h"

static struct pt_packet random_tnt(uint64_t *seed)
{
	uint8_t count = (uint8_t)(1 + random_below(seed, 6));
	return (struct pt_packet){ ppt_tnt_8,
				   .payload.tnt = { count, random_below(seed, 1U << count) } };
}

// Addresses lie near each other, and some hold bytes that mean something as packets.
static struct pt_packet random_ip(uint64_t *seed, enum pt_packet_type type)
{
	static const uint64_t places[] = {
		0, 0x400000, 0x410000, 0x7f0082020000, 0x7fff6dff0000, 0xffffff600000
	};
	uint64_t ip = places[random_below(seed, TD_COUNT(places))] + random_below(seed, 0x10000);
	enum pt_ip_compression form = one_in(seed, 8) ? random_below(seed, 3) : pt_ipc_sext_48;
	return (struct pt_packet){ type, .payload.ip = { form, ip } };
}

static struct pt_packet random_packet(uint64_t *seed, uint64_t tnts_per_tip)
{
	if (!one_in(seed, tnts_per_tip + 1))
		return random_tnt(seed);
	switch (random_below(seed, 30)) {
	case 0:
		return (struct pt_packet){ ppt_tsc,
					   .payload.tsc = { random_below(seed, 1ULL << 56) } };
	case 1:
		return (struct pt_packet){ ppt_mode,
					   .payload.mode = { pt_mol_exec, .bits.exec.csl = 1 } };
	case 2:
		return random_ip(seed, ppt_fup);
	case 3:
		return random_ip(seed, ppt_tip_pge);
	case 4:
		return random_ip(seed, ppt_tip_pgd);
	default:
		return random_ip(seed, ppt_tip);
	}
}

static struct pt_config config_for(const void *data, size_t size)
{
	struct pt_config config;
	pt_config_init(&config);
	config.begin = (uint8_t *)data;
	config.end = config.begin + size;
	return config;
}

void write_loose_chunk(uint64_t *seed, size_t size, struct td_writer *out)
{
	TD_AUTO_FREE uint8_t *bytes = malloc(size + 32);
	struct pt_config config = config_for(bytes, size + 32);
	struct pt_encoder *encoder = pt_alloc_encoder(&config);
	size_t done = (size_t)pt_enc_next(encoder, &(struct pt_packet){ ppt_psb });
	done += (size_t)pt_enc_next(encoder, &(struct pt_packet){ ppt_psbend });
	for (uint64_t tnts_per_tip = 1 + random_below(seed, 12); done < size;) {
		struct pt_packet packet = random_packet(seed, tnts_per_tip);
		int added = pt_enc_next(encoder, &packet);
		assert_true(added > 0);
		done += (size_t)added;
	}
	pt_free_encoder(encoder);
	td_write(out, bytes, done);
}

static void describe_packet(const struct pt_packet *packet, uint64_t *last_ip,
			    struct td_writer *out)
{
	if (packet->type == ppt_tnt_8) {
		for (unsigned i = packet->payload.tnt.bit_size; i--;)
			td_write_char(out, packet->payload.tnt.payload >> i & 1 ? '!' : '.');
		return;
	}
	td_write_char(out, ' ');
	td_write_decimal(out, packet->type);
	bool has_ip = packet->type == ppt_tip || packet->type == ppt_tip_pge ||
		      packet->type == ppt_tip_pgd || packet->type == ppt_fup;
	if (has_ip && packet->payload.ip.ipc != pt_ipc_suppressed) {
		assert_true(packet->payload.ip.ipc <= pt_ipc_sext_48);
		uint64_t given = (UINT64_C(1) << 16 * packet->payload.ip.ipc) - 1;
		*last_ip = (*last_ip & ~given) | (packet->payload.ip.ip & given);
		td_write_hex(out, *last_ip);
	} else if (packet->type == ppt_tsc) {
		td_write_hex(out, packet->payload.tsc.tsc);
	} else if (packet->type == ppt_psb) {
		*last_ip = 0;
	}
}

void describe_packets(struct td_bytes packets, struct td_writer *out)
{
	struct pt_config config = config_for(packets.data, packets.size);
	struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(&config);
	assert_non_null(decoder);
	int status = pt_pkt_sync_set(decoder, 0);
	struct pt_packet packet;
	for (uint64_t last_ip = 0;
	     status >= 0 && (status = pt_pkt_next(decoder, &packet, sizeof(packet))) >= 0;)
		describe_packet(&packet, &last_ip, out);
	pt_pkt_free_decoder(decoder);
	assert_int_equal(status, -pte_eos);
	assert_ok(td_writer_finish(out));
}
