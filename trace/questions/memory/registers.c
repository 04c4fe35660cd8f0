#include "trace/questions/memory/registers.h"

#include <stddef.h>
#include <stdio.h>

#define GENERAL(name)                                          \
	{                                                      \
#name, offsetof(struct user_regs_struct, name) \
	}
#define LEGACY(member) offsetof(struct user_fpregs_struct, member)
#define X87_COUNT 8
#define X87_STRIDE 16

// `bytes` are little-endian, and 32 at most.
static void write_number(struct td_json *json, const char *name, const uint8_t *bytes, size_t size)
{
	while (size > 1 && !bytes[size - 1])
		size--;
	char text[72];
	char *at = text + sprintf(text, "0x%x", bytes[--size]);
	while (size)
		at += sprintf(at, "%02x", bytes[--size]);
	td_json_string(json, name, text);
}

static void write_general(struct td_json *json, const struct user_regs_struct *registers)
{
	static const struct {
		const char *name;
		size_t offset;
	} all[] = { GENERAL(rax),    GENERAL(rbx), GENERAL(rcx),    GENERAL(rdx), GENERAL(rsi),
		    GENERAL(rdi),    GENERAL(rbp), GENERAL(rsp),    GENERAL(r8),  GENERAL(r9),
		    GENERAL(r10),    GENERAL(r11), GENERAL(r12),    GENERAL(r13), GENERAL(r14),
		    GENERAL(r15),    GENERAL(rip), GENERAL(eflags), GENERAL(cs),  GENERAL(ss),
		    GENERAL(ds),     GENERAL(es),  GENERAL(fs),	    GENERAL(gs),  GENERAL(fs_base),
		    GENERAL(gs_base) };
	for (size_t i = 0; i < TD_COUNT(all); i++)
		write_number(json, all[i].name, (const uint8_t *)registers + all[i].offset, 8);
}

// The area has only a bit for each register that is in use. The two bits of the full tag word
// follow from the value.
static unsigned x87_tags(const uint8_t *area)
{
	enum { VALID, ZERO, SPECIAL, EMPTY };
	struct user_fpregs_struct state;
	memcpy(&state, area, sizeof(state));
	unsigned tags = 0, top = state.swd >> 11 & 7;
	for (unsigned i = 0; i < X87_COUNT; i++) {
		const unsigned *value = &state.st_space[(size_t)4 * ((i - top) % X87_COUNT)];
		unsigned exponent = value[2] & 0x7fff, tag = SPECIAL;
		if (!(state.ftw >> i & 1))
			tag = EMPTY;
		else if (!exponent && !value[0] && !value[1])
			tag = ZERO;
		else if (exponent && exponent != 0x7fff && value[1] >> 31)
			tag = VALID;
		tags |= tag << 2 * i;
	}
	return tags;
}

static void write_vectors(struct td_json *json, struct td_bytes area)
{
	static const struct {
		const char *prefix, *suffix; // no suffix for a single one
		unsigned offset, size, first, count, stride;
	} groups[] = {
		{ "st", "", LEGACY(st_space), 10, 0, X87_COUNT, X87_STRIDE },
		{ "fctrl", NULL, LEGACY(cwd), 2, 0, 1 },
		{ "fstat", NULL, LEGACY(swd), 2, 0, 1 },
		{ "fop", NULL, LEGACY(fop), 2, 0, 1 },
		{ "fioff", NULL, LEGACY(rip), 4, 0, 1 },
		{ "fiseg", NULL, LEGACY(rip) + 4, 4, 0, 1 },
		{ "fooff", NULL, LEGACY(rdp), 4, 0, 1 },
		{ "foseg", NULL, LEGACY(rdp) + 4, 4, 0, 1 },
		{ "mxcsr", NULL, LEGACY(mxcsr), 4, 0, 1 },
		{ "xmm", "", LEGACY(xmm_space), 16, 0, 16, 16 },
		{ "ymm", "h", TD_XSAVE_YMM_HIGH, 16, 0, 16, 16 },
		{ "k", "", TD_XSAVE_MASKS, 8, 0, 8, 8 },
		{ "zmm", "h", TD_XSAVE_ZMM_HIGH, 32, 0, 16, 32 },
		{ "xmm", "", TD_XSAVE_ZMM_MORE, 16, 16, 16, 64 },
		{ "ymm", "h", TD_XSAVE_ZMM_MORE + 16, 16, 16, 16, 64 },
		{ "zmm", "h", TD_XSAVE_ZMM_MORE + 32, 32, 16, 16, 64 },
	};
	td_json_address(json, "ftag", x87_tags(area.data));
	for (size_t g = 0; g < TD_COUNT(groups) && groups[g].offset < area.size; g++) {
		for (size_t i = 0; i < groups[g].count; i++) {
			char name[32];
			snprintf(name, sizeof(name), "%s%zu%s", groups[g].prefix,
				 groups[g].first + i, groups[g].suffix ?: "");
			write_number(json, groups[g].suffix ? name : groups[g].prefix,
				     area.data + groups[g].offset + i * groups[g].stride,
				     groups[g].size);
		}
	}
}

void td_json_registers(struct td_json *json, const char *key, const struct td_core_thread *thread)
{
	td_json_begin_object(json, key);
	write_general(json, &thread->registers);
	if (thread->vectors.size)
		write_vectors(json, thread->vectors);
	td_json_end_object(json);
}
