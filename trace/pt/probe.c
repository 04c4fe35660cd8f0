#include "trace/pt/probe.h"

#include <intel-pt.h>

#include "trace/pt/packet.h"

struct td_probe {
	struct pt_insn_decoder *decoder;
	const struct td_region *region;
	int status;
	// A trace that starts at the address in question, then one TNT bit to keep it from ending.
	uint8_t trace[TD_START_BYTES + 1];
};

int td_region_read(const struct td_region *region, uint64_t address, uint8_t *buffer, size_t size)
{
	if (!region || address < region->start || address >= region->end)
		return -pte_nomap;
	const uint8_t *bytes = region->bytes + (address - region->start);
	if (TD_LIKELY(size == pt_max_insn_size && region->end - address >= size)) {
		memcpy(buffer, bytes, pt_max_insn_size);
		return pt_max_insn_size;
	}
	size = TD_MIN(size, region->end - address);
	memcpy(buffer, bytes, size);
	return (int)size;
}

static int read_code(uint8_t *buffer, size_t size, const struct pt_asid *asid, uint64_t ip,
		     void *context)
{
	(void)asid;
	return td_region_read(((struct td_probe *)context)->region, ip, buffer, size);
}

struct td_error *td_probe_new(struct td_probe **ret)
{
	TD_AUTO_FREE struct td_probe *probe = NULL;
	TD_TRY_ALLOC(probe, calloc(1, sizeof(*probe)));
	probe->trace[TD_START_BYTES] = 0x06;
	struct pt_config config;
	pt_config_init(&config);
	config.begin = probe->trace;
	config.end = probe->trace + sizeof(probe->trace);
	TD_TRY_ALLOC(probe->decoder, pt_insn_alloc_decoder(&config));
	pt_image_set_callback(pt_insn_get_image(probe->decoder), read_code, probe);
	*ret = TD_TAKE(probe);
	return NULL;
}

void td_probe_free(struct td_probe *probe)
{
	if (probe)
		pt_insn_free_decoder(probe->decoder);
	free(probe);
}

void td_probe_seek(struct td_probe *probe, const struct td_region *region, uint64_t address,
		   unsigned bits)
{
	probe->region = region;
	uint8_t *start =
		td_packet_write_start(probe->trace + TD_START_BYTES, address, bits, 0, NULL);
	probe->status = pt_insn_sync_set(probe->decoder, (uint64_t)(start - probe->trace));
	struct pt_event event;
	while (probe->status > 0 && (probe->status & pts_event_pending))
		probe->status = pt_insn_event(probe->decoder, &event, sizeof(event));
}

// Where the opcode begins.
static size_t skip_prefixes(const struct pt_insn *insn)
{
	static const uint8_t legacy[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
					  0x66, 0x67, 0xf0, 0xf2, 0xf3 };
	size_t at = 0;
	while (at + 1 < insn->size && (memchr(legacy, insn->raw[at], sizeof(legacy)) ||
				       (insn->mode == ptem_64bit && insn->raw[at] >> 4 == 4)))
		at++;
	return at;
}

// The signed number that fills the instruction from `at` on.
static uint64_t displacement(const struct pt_insn *insn, size_t at)
{
	uint64_t value = insn->raw[insn->size - 1] & 0x80 ? UINT64_MAX : 0;
	for (size_t i = insn->size; i > at; i--)
		value = value << 8 | insn->raw[i - 1];
	return value;
}

static struct td_probed classify(const struct pt_insn *insn)
{
	struct td_probed probed = { insn->size, TD_EXIT_FALL, insn->ip + insn->size };
	size_t at = skip_prefixes(insn);
	const uint8_t *opcode = insn->raw + at;
	size_t opcode_bytes = *opcode == 0x0f ? 2 : 1;
	uint64_t distance = displacement(insn, at + opcode_bytes);
	switch (insn->iclass) {
	case ptic_cond_jump:
		probed.exit = TD_EXIT_CONDITIONAL;
		probed.target += distance;
		break;
	case ptic_jump:
		probed.exit = *opcode == 0xff ? TD_EXIT_INDIRECT_JUMP : TD_EXIT_JUMP;
		probed.target += *opcode == 0xff ? 0 : distance;
		break;
	case ptic_call:
		probed.exit = *opcode == 0xff ? TD_EXIT_INDIRECT_CALL :
			      distance	      ? TD_EXIT_CALL :
						TD_EXIT_CALL_NEXT;
		probed.target += *opcode == 0xff ? 0 : distance;
		break;
	case ptic_return:
		probed.exit = TD_EXIT_RETURN;
		break;
	case ptic_far_call:
		probed.exit = TD_EXIT_FAR_CALL;
		break;
	case ptic_far_return:
		probed.exit = TD_EXIT_FAR_RETURN;
		break;
	case ptic_far_jump:
		probed.exit = TD_EXIT_FAR_JUMP;
		break;
	default:
		if (insn->size == at + 3 && opcode[0] == 0x0f && opcode[1] == 0x22 &&
		    (opcode[2] >> 3 & 7) == 3)
			probed.exit = TD_EXIT_SET_CR3;
	}
	return probed;
}

bool td_probe_next(struct td_probe *probe, struct td_probed *ret)
{
	if (probe->status < 0)
		return false;
	// A branch may fail for want of packets, but is delivered all the same.
	struct pt_insn insn = { 0 };
	probe->status = pt_insn_next(probe->decoder, &insn, sizeof(insn));
	if (insn.iclass == ptic_error || probe->status == -pte_bad_insn ||
	    probe->status == -pte_nomap)
		return false;
	*ret = classify(&insn);
	return true;
}
