// The variables of a crashed kernel, for kit/vmcore.py, which fills in the arrays.
//
// The names are Linux's. The layouts and enum values are on purpose not.

struct list_head {
	struct list_head *prev, *next;
};
#define ONLY(other)                \
	{                          \
		&(other), &(other) \
	}

struct task_struct {
	char comm[16];
} init_task;
char init_uts_ns[64], _stext[64];
int panic_cpu = 1, nr_cpu_ids = 3;
unsigned long vmemmap_base = 0xffffea0000000000;
unsigned char kallsyms_names[4096], kallsyms_token_table[512], __start_BTF[16384];
unsigned short kallsyms_token_index[256];
unsigned kallsyms_num_syms, kallsyms_offsets[256];
unsigned long kallsyms_relative_base;

// A ring of four pages, and the reader's.

enum {
	RINGBUF_TYPE_DATA_TYPE_LEN_MAX = 28,
	RINGBUF_TYPE_PADDING,
	RINGBUF_TYPE_TIME_EXTEND,
	RINGBUF_TYPE_TIME_STAMP
} record_type;
struct ring_buffer_event {
	unsigned type_len : 5, time_delta : 27;
} record;
struct buffer_data_page {
	unsigned long time_stamp;
	long commit;
	unsigned char data[];
};
unsigned char pages[5][4096] __attribute__((aligned(4096)));

#define LINK(to) (void *)((char *)&ring[to].list + ((to) == HEAD) * HEAD_MARK)
#define PAGE(n, next)                                               \
	{                                                           \
		.page = (void *)pages[n], .list = { 0, LINK(next) } \
	}
struct buffer_page {
	struct buffer_data_page *page;
	unsigned real_end, read;
	struct list_head list;
} ring[5] = { PAGE(0, 1),
	      PAGE(1, 2),
	      PAGE(2, AFTER_THIRD),
	      PAGE(3, 0),
	      { .page = (void *)pages[4], .read = READ } };

struct ring_buffer_per_cpu {
	long overrun, nr_pages;
	unsigned long read_stamp;
	struct buffer_page *commit_page, *reader_page, *head_page;
} cpu_buffer = { 77, 4, READ_STAMP, &ring[COMMIT], &ring[4], &ring[0] };
struct ring_buffer_per_cpu *cpu_buffers[3] = { [1] = &cpu_buffer };

char trace_clock_global[16];
struct trace_buffer {
	void *clock;
	struct ring_buffer_per_cpu **buffers;
} buffer = { trace_clock_global, cpu_buffers };
struct tracer {
	const char *name;
} nop = { "nop" };

extern struct list_head ftrace_trace_arrays;
// What the boot before left in the second instance.
enum { TRACE_ARRAY_FL_LAST_BOOT = 64 } array_flags;
struct trace_scratch {
	unsigned long nr_entries, text_addr;
	struct trace_mod_entry {
		char mod_name[8];
		unsigned long mod_addr;
	} entries[1];
} scratch = { 1, 0xffffffff99000000, { { "dog", 0xffffffffc0777000 } } };
#ifndef FLAGS
#define FLAGS 0
#endif
struct trace_array {
	char *name;
	struct tracer *current_trace;
	struct {
		long other;
		struct trace_buffer *buffer;
	} array_buffer;
	struct list_head list;
#ifdef TEXT_DELTA
	long text_delta;
#define BOOT TEXT_DELTA
#else
	int flags;
	void *scratch;
#define BOOT FLAGS, &scratch
#endif
} global_trace = { 0, &nop, { 0, &buffer }, ONLY(ftrace_trace_arrays) },
  second = { "second", &nop, { 0, &buffer }, { &global_trace.list, &ftrace_trace_arrays }, BOOT };
struct list_head ftrace_trace_arrays = { &second.list, &global_trace.list };

// One type of event.

extern struct list_head ftrace_common_fields, ftrace_events;
struct trace_event_class {
	void *get_fields;
	struct list_head fields;
	const char *system;
};
extern struct trace_event_class class;
struct ftrace_event_field {
	const char *type, *name;
	int offset, size;
	unsigned other : 11, is_signed : 1;
	int len;
	struct list_head link;
} fields[] = {
	{ "unsigned short", "common_type", 0, 2, .link = { &fields[1].link } },
	{ "unsigned char", "common_flags", 2, 1, .link = { &fields[2].link } },
	{ "unsigned char", "common_preempt_count", 3, 1, .link = { &fields[3].link } },
	{ "int", "common_pid", 4, 4, 0, 1, .link = { &ftrace_common_fields } },
	{ "int", "n", 8, 4, 0, 1, .link = { &fields[5].link } },
	{ "char[WHO_BYTES]", "who", 12, 8, 0, 1, 8, { LAST_FIELD_LINK } },
};
struct list_head ftrace_common_fields = { &fields[0].link };
struct trace_event_class class = { 0, { &fields[4].link }, "test" };

enum { TRACE_EVENT_FL_TRACEPOINT = 1024 } event_flags;
struct tracepoint {
	long other;
	const char *name;
} tick_point = { 0, "tick" };
struct trace_event_call {
	int flags;
	union {
		char *name;
		struct tracepoint *tp;
	};
	struct {
		int other, type;
	} event;
	const char *print_fmt;
	struct trace_event_class *class;
	struct list_head list;
} tick = { TRACE_EVENT_FL_TRACEPOINT,
	   { .tp = &tick_point },
	   { 0, 300 },
	   "\"n=%d who=%s\", REC->n, REC->who",
	   &class,
	   ONLY(ftrace_events) };
struct list_head ftrace_events = ONLY(tick.list);

struct saved_cmdlines_buffer {
	unsigned *map_cmdline_to_pid, cmdline_num;
	char *saved_cmdlines;
} saved = { (unsigned[]){ -1, 7 }, 2, "stale           init" }, *savedcmd = &saved;

const char *printk_strings[] = { "a \"line\"\n" };
__asm__(".globl __start___trace_bprintk_fmt, __stop___trace_bprintk_fmt\n"
	".globl __start___tracepoint_str, __stop___tracepoint_str\n"
	"__start___trace_bprintk_fmt = printk_strings\n"
	"__stop___trace_bprintk_fmt = printk_strings + 8\n"
	"__start___tracepoint_str = printk_strings\n"
	"__stop___tracepoint_str = printk_strings\n");

// One module, with one function.

extern struct list_head modules;
struct {
	unsigned name;
	unsigned char info, other;
	unsigned short section;
	unsigned long value, size;
} module_symbols[] = { {}, { 1, .section = 1, .value = 0xffffffffc0001000 } };
struct mod_kallsyms {
	unsigned num_symtab;
	char *typetab, *strtab;
	void *symtab;
} module_table = { 2, "?t", "\0bark", module_symbols };
struct module {
	char name[8];
	struct mod_kallsyms *kallsyms;
	struct list_head list;
} dog = { "dog", &module_table, ONLY(modules) };
struct list_head modules = ONLY(dog.list);

// The log, which has wrapped. Each form has the same two records.

#define FIRST "two\nlines"
#ifdef OLD_LOG
struct printk_log {
	unsigned short text_len, len;
	unsigned long ts_nsec;
};
struct {
	struct printk_log header;
	char text[48];
} records[3] = { { { sizeof(LAST_WORDS) - 1, 64, 2500000000 }, LAST_WORDS },
		 { { sizeof(FIRST) - 1, 64, 1000 }, FIRST } };
void *log_buf = records;
unsigned log_first_idx = 64;
unsigned long log_first_seq = 5, log_next_seq = 7;
#else
enum { desc_committed = 1, desc_finalized } descriptor_state;
struct {
	unsigned long id;
	char text[56];
} blocks[4] = { { 8, LAST_WORDS }, [2] = { 7, FIRST } };
struct prb_desc {
	struct {
		unsigned long next, begin;
	} text_blk_lpos;
	unsigned long state_var;
} descriptors[4] = {
	[3] = { { 192, 128 }, 2ul << 62 | 7 },
	[0] = { { 320, 240 }, 1ul << 62 | 8 },
	[1] = { { 384, 320 }, 9 }, // still being written
};
struct printk_info {
	unsigned short text_len;
	unsigned long ts_nsec;
} infos[4] = { [3] = { sizeof(FIRST) - 1, 1000 }, [0] = { sizeof(LAST_WORDS) - 1, 2500000000 } };
struct printk_ringbuffer {
	struct {
		void *data;
		unsigned size_bits;
	} text_data_ring;
	struct {
		unsigned long tail_id, head_id;
		unsigned count_bits;
		void *descs, *infos;
	} desc_ring;
} log_ring = { { blocks, 8 }, { 7, 9, 2, descriptors, infos } }, *prb = &log_ring;
#endif
