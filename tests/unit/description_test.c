// What the reader makes of descriptions as people write them.
#include "tests/unit/kit/check.h"

#include "base/writer.h"
#include "trace/bundle/reader.h"

// In these texts ' stands for ", and ` for '.
#define CPU_INFO "'cpuInfo':{'vendor':'GenuineIntel','family':6,'model':85,'stepping':4}"
#define HEAD "{'type':'intel-pt'," CPU_INFO
#define THREADS "'threads':[{'tid':2,'iptTrace':'t'}]"
#define PROCESS(members) HEAD ",'processes':[{'pid':1," members "}]}"
#define MODULE(members) PROCESS(THREADS ",'modules':[{'systemPath':'/a'," members "}]")
#define AT(address) MODULE("'loadAddress':" address)
#define CPU(id) "{'id':" id ",'iptTrace':'t','contextSwitchTrace':'s'}"
#define CPUS ",'cpus':[" CPU("0") "]"
#define CLOCK(mult, shift) \
	",'tscPerfZeroConversion':{'timeMult':" mult ",'timeShift':" shift ",'timeZero':0}"
#define KERNEL ",'kernel':{'file':'k'}"
#define TABLE(mapping, entry)                                                                 \
	HEAD ",'tracedepot':{'modules':[{'systemPath':'/a'}]},'processes':[{'pid':1," THREADS \
	     ",'tracedepot':{'mappings':[" mapping "]},'modules':[" entry "]}]}"
#define ADDRESS_POINTER "/processes/0/modules/0/loadAddress"

static struct td_error *read_bytes(const void *data, size_t size, struct td_bundle *ret)
{
	TD_CLEANUP(td_reader_deinit) struct td_reader reader = { 0 };
	TD_TRY(td_reader_read(&reader, (struct td_bytes){ data, size }));
	return td_reader_take_bundle(&reader, ret);
}

static char *with_quotes(const char *text)
{
	char *copy = strdup(text);
	assert_non_null(copy);
	for (char *c = copy; *c; c++)
		*c = (char)(*c == '\'' ? '"' : *c == '`' ? '\'' : *c);
	return copy;
}

static struct td_error *read_text(const char *text, struct td_bundle *ret)
{
	TD_AUTO_FREE char *json = with_quotes(text);
	return read_bytes(json, strlen(json), ret);
}

static void reads_every_spelling_of_a_number(void **state)
{
	(void)state;
	static const struct {
		const char *text;
		uint64_t address;
	} cases[] = {
		{ AT("4194304"), 0x400000 },
		{ AT("004194304"), 0x400000 },
		{ AT("'4194304'"), 0x400000 },
		{ AT("'0x400000'"), 0x400000 },
		{ AT("'0X0000000000400aBc'"), 0x400abc },
		{ AT("'0o20000000'"), 0x400000 },
		{ AT("'0b101'"), 5 },
		{ AT("'0'"), 0 },
		{ AT("18433473881008870804"), 18433473881008870804U },
		{ AT("18446744073709551615"), UINT64_MAX },
		{ AT("'0xffffffffffffffff'"), UINT64_MAX },
	};
	for (size_t i = 0; i < TD_COUNT(cases); i++) {
		TD_CLEANUP(td_bundle_deinit) struct td_bundle bundle = { 0 };
		assert_ok(read_text(cases[i].text, &bundle));
		assert_int_equal(bundle.processes.items[0].space.mappings.items[0].address,
				 cases[i].address);
	}
}

static const struct {
	const char *text, *pointers, *detail; // the detail is the first fault's
} faulty[] = {
	{ "[]", "", "expected object" },
	{ "null", "", "expected object" },
	{ "{}", "/type /cpuInfo /processes", "missing value" },
	{ "{'type':'arm-etm'," CPU_INFO CPUS CLOCK("1", "0") KERNEL "}", "/type",
	  "no trace plug-in matches the specified type: \"arm-etm\"" },
	{ "{'type':'intel-pt','cpuInfo':{'vendor':1,'family':65536,'model':335,'stepping':'1'}" CPUS
		  CLOCK("1", "0") KERNEL "}",
	  "/cpuInfo/vendor /cpuInfo/family /cpuInfo/model /cpuInfo/stepping", "expected string" },
	{ HEAD "}", "/processes", "\"processes\" is required when \"kernel\" is not provided" },
	{ HEAD KERNEL "}", "/cpus", "\"cpus\" is required when \"kernel\" is provided" },
	{ HEAD KERNEL CPUS "}", "/tscPerfZeroConversion",
	  "\"tscPerfZeroConversion\" is required when \"cpus\" is provided" },
	{ HEAD KERNEL CPUS CLOCK("1", "0") ",'processes':[{'pid':1,'threads':[],'modules':[]}]}",
	  "/processes", "\"processes\" must be empty when \"kernel\" is provided" },
	{ HEAD KERNEL CPUS CLOCK("0", "64") "}",
	  "/tscPerfZeroConversion/timeMult /tscPerfZeroConversion/timeShift", "from 1 to" },
	{ HEAD KERNEL CPUS CLOCK("4294967296", "0") "}", "/tscPerfZeroConversion/timeMult",
	  "to 4294967295" },
	{ HEAD KERNEL CLOCK("1", "0") ",'cpus':[" CPU("3") "," CPU("3") "]}", "/cpus/1/id",
	  "CPU 3 is listed twice" },
	{ HEAD KERNEL CLOCK("1", "0") ",'cpus':[]}", "/cpus", "no trace data" },
	{ HEAD KERNEL CLOCK("1", "0") ",'cpus':[null,7,{}]}",
	  "/cpus/0 /cpus/1 /cpus/2/id /cpus/2/iptTrace /cpus/2/contextSwitchTrace", "null" },
	{ HEAD CPUS CLOCK("1", "0") ",'kernel':{}}", "/kernel/file", "missing value" },
	{ HEAD CPUS CLOCK("1", "0") ",'processes':[{'pid':1," THREADS ",'modules':[]}]}",
	  "/processes/0/threads/0/iptTrace", "when \"cpus\" is provided" },
	{ HEAD ",'processes':[]}", "/processes", "no trace data" },
	{ PROCESS("'threads':[{'tid':2}],'modules':[]"), "/processes/0/threads/0/iptTrace",
	  "no trace data" },
	{ PROCESS("'threads':[{'tid':2,'iptTrace':'t'},{'tid':2}],'modules':{}"),
	  "/processes/0/threads/1/tid /processes/0/modules", "thread 2 is listed twice" },
	{ PROCESS(THREADS ",'modules':[]},{'pid':1,'threads':[],'modules':[]"), "/processes/1/pid",
	  "process 1 is listed twice" },
	{ PROCESS("'threads':[{'tid':2,'iptTrace':'t\\u0000x'}],'modules':[]"),
	  "/processes/0/threads/0/iptTrace", "NUL" },
	{ MODULE("'loadAddress':0,'uuid':'ABC'"), "/processes/0/modules/0/uuid", "build id" },
	{ AT("-1"), ADDRESS_POINTER, "from 0 to" },
	{ AT("6.0"), ADDRESS_POINTER, "no fraction" },
	{ AT("1e3"), ADDRESS_POINTER, "no fraction" },
	{ AT("18446744073709551616"), ADDRESS_POINTER, "to 18446744073709551615" },
	{ AT("340282366920938463463374607431768211457"), ADDRESS_POINTER, "to 1844674407370955" },
	{ AT("'0x10000000000000000'"), ADDRESS_POINTER, "below 2^64" },
	{ AT("'0400000'"), ADDRESS_POINTER, "could be octal" },
	{ AT("'ffffffff81000000'"), ADDRESS_POINTER, "write \"0xffffffff81000000\"" },
	{ AT("'00007f0000001000'"), ADDRESS_POINTER, "hex without its prefix" },
	{ AT("''"), ADDRESS_POINTER, "invalid number or string number" },
	{ AT("'0x'"), ADDRESS_POINTER, "invalid number or string number" },
	{ AT("'\\n€€€€€€€€€€€€€€€€'"), ADDRESS_POINTER, "\"?€€€€€€€€€€€€€...\"" },
	{ AT("'+1'"), ADDRESS_POINTER, "invalid number or string number" },
	{ TABLE("{'module':1,'address':0}", ""), "/processes/0/tracedepot/mappings/0/module",
	  "no item 1" },
	{ TABLE("{'module':0,'address':'0xffffffffffffffff','length':2}", ""),
	  "/processes/0/tracedepot/mappings/0/length", "past 2^64" },
	{ TABLE("{'module':0,'address':1}",
		"{'systemPath':'/a','loadAddress':2,'tracedepot':{'mapping':0}}"),
	  ADDRESS_POINTER, "change both" },
};

static void reports_every_fault_with_its_pointer(void **state)
{
	(void)state;
	for (size_t i = 0; i < TD_COUNT(faulty); i++) {
		struct td_bundle bundle;
		struct td_error *err = read_text(faulty[i].text, &bundle);
		assert_non_null(err);
		TD_AUTO_WRITER struct td_writer pointers = { 0 };
		for (size_t f = 0; f < err->fault_count; f++)
			td_writef(&pointers, "%s%s", f ? " " : "", err->faults[f].pointer);
		assert_ok(td_writer_finish(&pointers));
		assert_string_equal(pointers.data, faulty[i].pointers);
		assert_fails(err, TD_INVALID, faulty[i].detail);
	}
}

static void gives_the_place_of_a_syntax_error(void **state)
{
	(void)state;
	static const struct {
		const char *text, *message;
	} cases[] = {
		{ "", "line 1, column 1: the file is empty" },
		{ "{\n  'a': 1,\n}", "line 2, column 9: a comma follows the last item" },
		{ "{\r\n  'a': 1 # one\r\n}", "line 2, column 10: JSON has no comments" },
		{ "{\r  // one\r}", "line 2, column 3: JSON has no comments" },
		{ "{'é': 0x10}", "line 1, column 7: JSON has no hex numbers" },
		{ "{`a`: 1}", "line 1, column 2: unexpected character; keys and strings need" },
		{ "{“a”: 1}", "line 1, column 2: unexpected non-ASCII" },
		{ "{'a': 'C:\\dir'}", "line 1, column 10: unknown escape" },
		{ "{'a': 'caf\xe9'}", "line 1, column 11: the text is not UTF-8" },
		{ "{'a': NaN}", "line 1, column 7: JSON has no NaN" },
		{ "{'a': 1\n'b': 2}", "line 2, column 1: " },
		{ "{'a': [1", "line 1, column 9: " },
		{ "{}\n{}", "line 2, column 1: " },
	};
	for (size_t i = 0; i < TD_COUNT(cases); i++) {
		struct td_bundle bundle;
		assert_fails(read_text(cases[i].text, &bundle), TD_INVALID, cases[i].message);
	}
}

static void reads_older_schemas(void **state)
{
	(void)state;
	static const char *const texts[] = {
		"{'trace':{'type':'intel-pt','cpuInfo':{'vendor':'intel','family':6,'model':85,'stepping':4}},"
		"'processes':[{'pid':1,'threads':[{'tid':2,'traceFile':'t'}],'modules':[]}]}",
		"{'trace':{'type':'intel-pt','pt_cpu':{'vendor':' Intel','family':6,'model':85,'stepping':4}},"
		"'processes':[{'pid':1,'threads':[{'tid':2,'traceFile':'t'}],'modules':[]}]}",
		PROCESS("'threads':[{'tid':2,'traceBuffer':'t'}],'modules':[]"),
	};
	for (size_t i = 0; i < TD_COUNT(texts); i++) {
		TD_CLEANUP(td_bundle_deinit) struct td_bundle bundle = { 0 };
		assert_ok(read_text(texts[i], &bundle));
		assert_true(bundle.cpu_info.is_intel);
		assert_int_equal(bundle.cpu_info.model, 85);
		assert_string_equal(bundle.processes.items[0].threads.items[0].stream.file, "t");
	}
}

static void places_the_kernel_by_default(void **state)
{
	(void)state;
	TD_CLEANUP(td_bundle_deinit) struct td_bundle bundle = { 0 };
	assert_ok(read_text(HEAD CPUS CLOCK("1", "0") KERNEL ",'processes':null,'x':1}", &bundle));
	assert_int_equal(bundle.mode, TD_KERNEL);
	assert_int_equal(bundle.kernel.mappings.items[0].address, 0xffffffff81000000);
	assert_string_equal(bundle.modules.items[0].file, "k");
}

static void warns_of_a_key_that_is_nearly_right(void **state)
{
	(void)state;
	TD_AUTO_FREE char *json = with_quotes(HEAD CPUS CLOCK(
		"1", "0") ",'kernel':{'file':'k','load_address':1,'load':2,'loadAddresses':3}}");
	TD_CLEANUP(td_warnings_deinit) struct td_warnings warnings = { 0 };
	TD_CLEANUP(td_reader_deinit) struct td_reader reader = { .warnings = &warnings };
	assert_ok(td_reader_read(&reader, (struct td_bytes){ (uint8_t *)json, strlen(json) }));
	assert_int_equal(reader.faults.count, 0);
	assert_int_equal(warnings.list.count, 1);
	assert_string_equal(
		warnings.list.items[0].detail,
		"the key \"load_address\" is ignored; is it meant to be /kernel/loadAddress?");
}

static void reads_byte_order_marks_and_utf16(void **state)
{
	(void)state;
	TD_AUTO_FREE char *json = with_quotes(MODULE("'loadAddress':0,'file':'@','uuid':'AB-cd'"));
	static const struct {
		const char *mark, *clef; // U+1D11E takes the place of the @
		size_t zeros_before, zeros_after;
	} encodings[] = {
		{ "\xef\xbb\xbf", "\xf0\x9d\x84\x9e" }, { "\xff\xfe", "\x34\xd8\x1e\xdd", 0, 1 },
		{ "", "\x34\xd8\x1e\xdd", 0, 1 },	{ "\xfe\xff", "\xd8\x34\xdd\x1e", 1, 0 },
		{ "", "\xd8\x34\xdd\x1e", 1, 0 },
	};
	for (size_t i = 0; i < TD_COUNT(encodings); i++) {
		TD_AUTO_WRITER struct td_writer text = { 0 };
		td_write_text(&text, encodings[i].mark);
		for (const char *c = json; *c; c++) {
			if (*c == '@') {
				td_write_text(&text, encodings[i].clef);
				continue;
			}
			td_write(&text, "", encodings[i].zeros_before);
			td_write_char(&text, *c);
			td_write(&text, "", encodings[i].zeros_after);
		}
		TD_CLEANUP(td_bundle_deinit) struct td_bundle bundle = { 0 };
		assert_ok(read_bytes(text.data, text.size, &bundle));
		assert_string_equal(bundle.modules.items[0].file, "\xf0\x9d\x84\x9e");
		assert_string_equal(bundle.modules.items[0].build_id, "abcd");
	}
}

static void refuses_what_is_too_deep_or_too_large(void **state)
{
	(void)state;
	TD_AUTO_WRITER struct td_writer text = { 0 };
	for (size_t i = 0; i <= TD_MAX_DESCRIPTION_OBJECTS; i++)
		td_write_char(&text, '[');
	struct td_bundle bundle;
	assert_fails(read_bytes(text.data, 1000, &bundle), TD_INVALID, "nesting too deep");
	assert_fails(read_bytes(text.data, text.size, &bundle), TD_TOO_LARGE, "more than 400000");
}

// Under the sanitizers, this also finds leaks and stray reads.
static void damaged_text_is_read_or_refused_with_a_fault(void **state)
{
	(void)state;
	uint64_t seed = 1;
	static const char bytes[] = "{}[]\":,\\0189-ex \xff";
	for (int round = 0; round < 5000; round++) {
		TD_AUTO_FREE char *json =
			with_quotes(faulty[random_below(&seed, TD_COUNT(faulty))].text);
		size_t size = strlen(json);
		json[random_below(&seed, size)] = bytes[random_below(&seed, sizeof(bytes))];
		TD_CLEANUP(td_bundle_deinit) struct td_bundle bundle = { 0 };
		TD_CLEANUP(td_error_freep) struct td_error *err = read_bytes(json, size, &bundle);
		assert_true(!err || (err->code == TD_INVALID && err->fault_count));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_every_spelling_of_a_number),
		cmocka_unit_test(reports_every_fault_with_its_pointer),
		cmocka_unit_test(gives_the_place_of_a_syntax_error),
		cmocka_unit_test(reads_older_schemas),
		cmocka_unit_test(places_the_kernel_by_default),
		cmocka_unit_test(warns_of_a_key_that_is_nearly_right),
		cmocka_unit_test(reads_byte_order_marks_and_utf16),
		cmocka_unit_test(refuses_what_is_too_deep_or_too_large),
		cmocka_unit_test(damaged_text_is_read_or_refused_with_a_fault),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
