// The parts of trace/symbols that need no module: names, instructions as text, and intervals.
#include "base/writer.h"
#include "tests/unit/kit/check.h"
#include "trace/symbols/demangle.h"
#include "trace/symbols/disassembler.h"
#include "trace/symbols/intervals.h"

static void symbols_become_names(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{ "main", "main" },
		{ "memcpy@@GLIBC_2.14", "memcpy" },
		{ "JS:*f /@a/b.js:1", "JS:*f /@a/b.js:1" },
		{ "parse.isra.0.constprop.12", "parse" },
		{ "parse.part.0.cold", "parse" },
		{ "net/http.(*Server).Serve.func1", "net/http.(*Server).Serve.func1" },
		{ "_ZN4shop4CartD2Ev", "shop::Cart::~Cart" },
		{ "_ZN4shop3buyIiEEvT_.llvm.123", "shop::buy<int>" },
		{ "_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_RNvCs1234_4shop3buy", "shop::buy" },
		{ "_Reset", "_Reset" },
		{ "_ZN4sh", "_ZN4sh" },
	};
	for (size_t i = 0; i < TD_COUNT(cases); i++) {
		TD_AUTO_FREE char *name = td_symbol_demangle(cases[i][0]);
		assert_string_equal(name, cases[i][1]);
	}
}

// Each template argument is a pair of the one before, so the name would take gigabytes.
static void an_enormous_name_stays_mangled(void **state)
{
	(void)state;
	TD_AUTO_WRITER struct td_writer symbol = { 0 };
	td_write_text(&symbol, "_Z1fI1PIiiE");
	for (const char *last = "123456789ABCDEFGHIJKLMNOPQRSTUV"; *last; last++)
		td_writef(&symbol, "S0_IS%c_S%c_E", *last, *last);
	td_write_text(&symbol, "Evv");
	assert_ok(td_writer_finish(&symbol));
	TD_AUTO_FREE char *name = td_symbol_demangle(symbol.data);
	assert_string_equal(name, symbol.data);
}

static void instructions_become_text(void **state)
{
	(void)state;
	static const struct {
		const char *code;
		unsigned bits;
		const char *att, *intel;
	} cases[] = {
		{ "\x48\x89\xe5", 64, "mov %rsp, %rbp", "mov rbp, rsp" },
		{ "\x48", 32, "dec %eax", "dec eax" },
		{ "\x48", 16, "dec %ax", "dec ax" },
		{ "\xeb\xfe", 64, "jmp 0xabc0", "jmp 0xabc0" },
		{ "\xff\xd0", 64, "call *%rax", "call rax" },
		{ "\xff\x60\x08", 64, "jmp *0x8(%rax)", "jmp qword ptr [rax+0x8]" },
		{ "\x3e\xff\xe0", 64, "notrack jmp *%rax", "notrack jmp rax" },
		{ "\xff\x25\x01\x01\x01\x01", 64, "jmp *0x101acc7", "jmp qword ptr [0x101acc7]" },
		{ "\x77\xfe", 64, "ja 0xabc0", "ja 0xabc0" },
		{ "\xe3\xfe", 64, "jrcxz 0xabc0", "jrcxz 0xabc0" },
		{ "\x0f\x94\xc0", 64, "sete %al", "sete al" },
		{ "\x0f\x4f\xc6", 64, "cmovg %esi, %eax", "cmovg eax, esi" },
		{ "\x0f\xb6\x06", 64, "movzbl (%rsi), %eax", "movzx eax, byte ptr [rsi]" },
		{ "\x48\x63\xf6", 64, "movslq %esi, %rsi", "movsxd rsi, esi" },
		{ "\x48\x98", 64, "cltq", "cdqe" },
		{ "\xf3\x0f\x7e\x06", 64, "movq (%rsi), %xmm0", "movq xmm0, qword ptr [rsi]" },
		{ "\xdb\x2e", 64, "fldt (%rsi)", "fld tbyte ptr [rsi]" },
		{ "\xde\xe9", 64, "fsubrp %st0, %st1", "fsubp st1, st0" },
		{ "\x0f\x1f\x06", 64, "nopl (%rsi)", "nop dword ptr [rsi]" },
		{ "\x48\x8d\x06", 64, "lea (%rsi), %rax", "lea rax, [rsi]" },
		{ "\xf0\xff\x06", 64, "lock incl (%rsi)", "lock inc dword ptr [rsi]" },
		{ "\x0f\x05", 64, "syscall", "syscall" },
		{ "\x83\x45\xfc\x01", 64, "addl $0x1, -0x4(%rbp)", "add dword ptr [rbp-0x4], 0x1" },
		{ "\x48", 64 },
		{ "\x06", 64 },
	};
	for (size_t i = 0; i < TD_COUNT(cases); i++) {
		struct td_bytes code = { (const uint8_t *)cases[i].code, strlen(cases[i].code) };
		for (enum td_syntax syntax = TD_SYNTAX_ATT; syntax <= TD_SYNTAX_INTEL; syntax++) {
			char text[TD_INSTRUCTION_TEXT_BYTES];
			const char *want = syntax == TD_SYNTAX_ATT ? cases[i].att : cases[i].intel;
			bool is_valid = td_disassemble(code, 0xabc0, cases[i].bits, syntax, text);
			assert_string_equal(is_valid ? text : "none", want ?: "none");
		}
	}
}

static const struct td_interval *find_winner(const struct td_interval *intervals, size_t count,
					     uint64_t at)
{
	const struct td_interval *best = NULL;
	for (const struct td_interval *interval = intervals; interval < intervals + count;
	     interval++)
		if (interval->start <= at && at < interval->end &&
		    (!best || interval->depth > best->depth ||
		     (interval->depth == best->depth && interval->start >= best->start)))
			best = interval;
	return best;
}

static void flat_intervals_agree_with_a_plain_search(void **state)
{
	(void)state;
	uint64_t seed = 1;
	for (int round = 0; round < 2000; round++) {
		struct td_interval intervals[16];
		TD_AUTO_VEC struct td_intervals flat = { 0 };
		for (uint32_t i = 0; i < TD_COUNT(intervals); i++) {
			intervals[i] = (struct td_interval){ .value = i };
			intervals[i].start = random_below(&seed, 32);
			intervals[i].end = random_below(&seed, 32);
			intervals[i].depth = (uint32_t)random_below(&seed, 3);
			assert_ok(td_vec_push(&flat, intervals[i]));
		}
		assert_ok(td_intervals_flatten(&flat));
		for (uint64_t at = 0; at < 32; at++) {
			const struct td_interval *got = td_intervals_find(&flat, at);
			const struct td_interval *want =
				find_winner(intervals, TD_COUNT(intervals), at);
			assert_int_equal(got ? got->value + 1 : 0, want ? want->value + 1 : 0);
		}
	}
}

// Each new interval lies under all the deep ones. With a sorted list, that takes 10^11 steps.
static void many_overlapping_intervals_are_flattened(void **state)
{
	(void)state;
	const uint32_t half = 300000, end = 3 * half;
	TD_AUTO_VEC struct td_intervals intervals = { 0 };
	for (uint32_t i = 0; i < 2 * half; i++)
		assert_ok(td_vec_push(&intervals,
				      ((struct td_interval){ i, end, i, .depth = i < half })));
	assert_ok(td_intervals_flatten(&intervals));
	assert_int_equal(td_intervals_find(&intervals, 7)->value, 7);
	assert_int_equal(td_intervals_find(&intervals, end - 1)->value, half - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(symbols_become_names),
		cmocka_unit_test(an_enormous_name_stays_mangled),
		cmocka_unit_test(instructions_become_text),
		cmocka_unit_test(flat_intervals_agree_with_a_plain_search),
		cmocka_unit_test(many_overlapping_intervals_are_flattened),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
