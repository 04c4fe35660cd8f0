#include "trace/pt/probe.h"

#include <intel-pt.h>

#include "trace/pt/old_code.h"
#include "trace/pt/packet.h"

struct td_probe {
	struct pt_insn_decoder *decoder;
	const struct td_region *region;
	unsigned bits;
	int status;
	// A trace that starts at the address in question, then one TNT bit to keep it from ending.
	uint8_t trace[TD_START_BYTES + 1];
};

static int read_code(uint8_t *buffer, size_t size, const struct pt_asid *asid, uint64_t ip,
		     void *context)
{
	(void)asid;
	const struct td_probe *probe = context;
	return td_old_code_read(probe->region, ip, probe->bits, buffer, size);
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
	probe->bits = bits;
	uint8_t *start =
		td_packet_write_start(probe->trace + TD_START_BYTES, address, bits, 0, NULL);
	probe->status = pt_insn_sync_set(probe->decoder, (uint64_t)(start - probe->trace));
	struct pt_event event;
	while (probe->status > 0 && (probe->status & pts_event_pending))
		probe->status = pt_insn_event(probe->decoder, &event, sizeof(event));
}

// The signed number that fills the instruction from `at` on.
static uint64_t displacement(const struct pt_insn *insn, size_t at)
{
	uint64_t value = insn->raw[insn->size - 1] & 0x80 ? UINT64_MAX : 0;
	for (size_t i = insn->size; i > at; i--)
		value = value << 8 | insn->raw[i - 1];
	return value;
}

static struct td_probed classify(const struct pt_insn *insn, unsigned bits)
{
	struct td_probed probed = { insn->size, TD_EXIT_FALL, insn->ip + insn->size };
	size_t at = td_count_prefixes(insn->raw, insn->size, bits);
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
	*ret = classify(&insn, probe->bits);
	return true;
}
