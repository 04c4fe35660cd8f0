#include "service/gdb/values.h"

#include <inttypes.h>

#include "base/number.h"
#include "base/search.h"
#include "base/text.h"
#include "service/gdb/packet.h"
#include "service/output/print.h"
#include "trace/replay/debugger/mock_stack.h"

#define PAGE_BYTES 4096U
#define WORD_BYTES 8U
// Each one that is listed costs a request at every stop.
#define MAX_LISTED_THREADS 32

struct td_gdb_page {
	uint8_t bytes[PAGE_BYTES];
	enum __attribute__((packed)) { UNASKED, UNKNOWN, KNOWN } states[PAGE_BYTES];
};

struct td_error *td_gdb_load_kept(struct td_gdb_session *session)
{
	TD_AUTO_JSON struct json_object *memory = NULL;
	TD_CLEANUP(td_error_freep) struct td_error *err = td_gdb_ask(session, &memory, "/memory");
	if (err && err->code != TD_FORBIDDEN)
		return TD_TAKE(err);
	if (err)
		td_print(stderr, "tracedepot: the values at the failure stay unavailable: %s",
			 err->message);
	td_gdb_each (process, memory, "processes")
		if (!session->kept &&
		    td_get_u64(process, "pid", 0) == td_get_u64(session->process, "pid", 0))
			session->kept = json_object_get(process);
	// After an exec, they are another program's.
	bool fits = false;
	td_gdb_each (thread, session->kept, "threads")
		fits |= td_gdb_tid(thread) != td_get_u64(session->process, "endTid", 0) ||
			td_get_u64(thread, "index", 0) ==
				td_get_u64(session->process, "endIndex", 0);
	if (!fits)
		json_object_put(TD_TAKE(session->kept));
	if (!fits && !err)
		td_print(
			stderr,
			"tracedepot: the trace has memory, but not this program's, so its values stay unavailable");
	return NULL;
}

struct td_error *td_gdb_registers(struct td_gdb_session *session, uint64_t tid,
				  struct json_object **ret)
{
	struct json_object *holder = NULL;
	td_gdb_each (thread, session->shows_kept ? session->kept : NULL, "threads")
		if (td_gdb_tid(thread) == tid)
			holder = thread;
	if (!holder)
		TD_TRY(td_gdb_stack(session, tid, false, &holder));
	*ret = td_get_member(holder, "registers", json_type_object);
	return NULL;
}

// `value` is a number in hex, or NULL.
static void write_register(struct td_writer *out, const char *value, size_t size)
{
	bool is_known = value && td_gdb_read_word(&value, "0x") &&
			!value[strspn(value, "0123456789abcdef")];
	size_t length = is_known ? strlen(value) : 0;
	for (size_t i = 0; i < 2 * size; i++) {
		size_t place = i ^ 1; // from the lowest digit
		td_write(out,
			 !is_known	? "x" :
			 place < length ? &value[length - 1 - place] :
					  "0",
			 1);
	}
}

void td_gdb_write_registers(struct td_writer *out, struct json_object *registers)
{
	// As in GDB's own description of x86-64 under Linux.
	static const struct {
		size_t size;
		const char *names;
	} groups[] = {
		{ 8, "rax rbx rcx rdx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip" },
		{ 4, "eflags cs ss ds es fs gs" },
		{ 10, "st0 st1 st2 st3 st4 st5 st6 st7" },
		{ 4, "fctrl fstat ftag fiseg fioff foseg fooff fop" },
		{ 16, "xmm0 xmm1 xmm2 xmm3 xmm4 xmm5 xmm6 xmm7" },
		{ 16, "xmm8 xmm9 xmm10 xmm11 xmm12 xmm13 xmm14 xmm15" },
		{ 4, "mxcsr" },
		{ 8, "orig_rax fs_base gs_base" },
	};
	for (size_t i = 0; i < TD_COUNT(groups); i++) {
		char name[16];
		int length = 0;
		for (const char *rest = groups[i].names; sscanf(rest, "%15s%n", name, &length) == 1;
		     rest += length)
			write_register(out, td_get_string(registers, name), groups[i].size);
	}
}

struct td_error *td_gdb_find_local(struct td_gdb_session *session, uint64_t tid, uint64_t offset,
				   uint64_t *ret)
{
	struct json_object *registers = NULL;
	TD_TRY(td_gdb_registers(session, tid, &registers));
	// Without a thread pointer, any address does at which nothing is known.
	uint64_t pointer =
		td_gdb_address(registers, "fs_base") ?: (TD_MOCK_STACK_PREFIX << 48) + UINT32_MAX;
	*ret = pointer - td_get_u64(session->program, "threadLocalBytes", 0) + offset;
	return NULL;
}

static struct td_error *find_page(struct td_gdb_pages *pages, uint64_t address,
				  struct td_gdb_page **ret)
{
	uint32_t number = td_map_get(&pages->by_address, address / PAGE_BYTES);
	if (number == TD_NONE) {
		number = (uint32_t)pages->list.count;
		TD_TRY(td_vec_reserve(&pages->list, 1));
		TD_TRY_ALLOC(pages->list.items[number], calloc(1, sizeof(**ret)));
		pages->list.count++;
		TD_TRY(td_map_put(&pages->by_address, address / PAGE_BYTES, number));
	}
	*ret = pages->list.items[number];
	return NULL;
}

// Returns where the bytes end.
static size_t fill_page(struct td_gdb_page *page, size_t at, struct json_object *range)
{
	const char *hex = td_get_string(range, "hex") ?: "";
	for (; at < PAGE_BYTES && td_gdb_read_byte(&hex, &page->bytes[at]); at++)
		page->states[at] = KNOWN;
	return at;
}

static struct td_error *fetch_kept(struct td_gdb_session *session, uint64_t address,
				   struct td_gdb_page *page)
{
	uint64_t start = address - address % PAGE_BYTES;
	TD_AUTO_JSON struct json_object *reply = NULL;
	TD_AUTO_FREE char *suffix = NULL;
	TD_TRY_ALLOC(suffix, td_format("/memory/%" PRIu64 "/bytes?address=0x%" PRIx64 "&size=%u",
				       td_get_u64(session->kept, "pid", 0), start, PAGE_BYTES));
	TD_TRY(td_remote_get(session->remote.client, session->remote.id, suffix, &reply));
	memset(page->states, UNKNOWN, sizeof(page->states));
	td_gdb_each (range, reply, "ranges")
		fill_page(page, td_gdb_address(range, "address") - start, range);
	return NULL;
}

static struct td_error *fetch_code(struct td_gdb_session *session, uint64_t address,
				   struct td_gdb_page *page)
{
	size_t at = address % PAGE_BYTES;
	TD_AUTO_JSON struct json_object *reply = NULL;
	TD_TRY(td_gdb_ask(session, &reply,
			  "/threads/%" PRIu64 "/code?at=%" PRIu64 "&address=0x%" PRIx64 "&size=%zu",
			  td_gdb_tid(session->halt), td_get_u64(session->halt, "index", 0), address,
			  PAGE_BYTES - at));
	session->is_code_patched = td_get_bool(reply, "patched", true);
	at = fill_page(page, at, reply);
	if (at < PAGE_BYTES)
		page->states[at] = UNKNOWN;
	return NULL;
}

// These three leave *ret negative for a byte that is unknown.
static struct td_error *read_page(struct td_gdb_session *session, bool is_kept, uint64_t address,
				  int *ret)
{
	struct td_gdb_page *page = NULL;
	TD_TRY(find_page(is_kept ? &session->kept_pages : &session->code_pages, address, &page));
	if (page->states[address % PAGE_BYTES] == UNASKED)
		TD_TRY((is_kept ? fetch_kept : fetch_code)(session, address, page));
	if (page->states[address % PAGE_BYTES] == KNOWN)
		*ret = page->bytes[address % PAGE_BYTES];
	return NULL;
}

static struct td_error *read_mock(struct td_gdb_session *session, uint64_t address, int *ret)
{
	json_object_object_foreach (session->stacks, key, stack) {
		struct json_object *registers = td_get_member(stack, "registers", json_type_object);
		uint64_t tid = 0, end = td_gdb_address(stack, "end"), former_end = 0;
		// A function may keep words just below its stack pointer.
		if (address < td_gdb_address(registers, "rsp") - PAGE_BYTES ||
		    address >= td_gdb_address(stack, "top") || !td_parse_u64(key, 10, &tid))
			continue;
		for (; address >= end && end > former_end; end = td_gdb_address(stack, "end")) {
			former_end = end;
			TD_TRY(td_gdb_stack(session, tid, true, &stack));
		}
		struct json_object *words = td_get_member(stack, "words", json_type_array);
		size_t count = td_count_leading(
			i, td_get_length(words),
			td_gdb_address(json_object_array_get_idx(words, i), "address") <= address);
		struct json_object *word =
			count ? json_object_array_get_idx(words, count - 1) : NULL;
		uint64_t within = address - td_gdb_address(word, "address");
		if (within < WORD_BYTES)
			*ret = (uint8_t)(td_gdb_address(word, "value") >> 8 * within);
		break;
	}
	return NULL;
}

static struct td_error *read_byte(struct td_gdb_session *session, uint64_t address, int *ret)
{
	if (address >> 48 == TD_MOCK_STACK_PREFIX)
		return session->stacks ? read_mock(session, address, ret) : NULL;
	if (session->shows_kept)
		TD_TRY(read_page(session, true, address, ret));
	return *ret < 0 ? read_page(session, false, address, ret) : NULL;
}

struct td_error *td_gdb_write_memory(struct td_gdb_session *session, uint64_t address,
				     uint64_t size, struct td_writer *out)
{
	for (uint64_t i = 0; i < size; i++) {
		int byte = -1;
		TD_TRY(read_byte(session, address + i, &byte));
		if (byte < 0)
			break;
		td_gdb_write_hex(out, &(uint8_t){ (uint8_t)byte }, 1);
	}
	return NULL;
}

static void write_range(struct td_writer *out, uint64_t start, uint64_t end)
{
	if (start < end)
		td_writef(out, "<memory start=\"0x%" PRIx64 "\" length=\"0x%" PRIx64 "\"/>", start,
			  end - start);
}

// GDB would not ask for a word that is not listed. So where they are not at hand, all is listed.
struct td_error *td_gdb_write_known_memory(struct td_gdb_session *session, struct td_writer *out)
{
	struct json_object *threads = NULL;
	TD_TRY(td_gdb_threads(session, &threads));
	td_write_text(out, "<traceframe-info>");
	if (td_get_length(td_get_member(threads, "threads", json_type_array)) >
	    MAX_LISTED_THREADS) {
		write_range(out, TD_MOCK_STACK_PREFIX << 48, (TD_MOCK_STACK_PREFIX + 1) << 48);
		threads = NULL;
	}
	td_gdb_each (thread, threads, "threads") {
		struct json_object *stack = NULL;
		TD_TRY(td_gdb_stack(session, td_gdb_tid(thread), false, &stack));
		td_gdb_each (word, stack, "words")
			write_range(out, td_gdb_address(word, "address"),
				    td_gdb_address(word, "address") + WORD_BYTES);
		write_range(out, td_gdb_address(stack, "end"), td_gdb_address(stack, "top"));
	}
	td_write_text(out, "</traceframe-info>");
	return NULL;
}
