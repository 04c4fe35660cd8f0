#include "tests/unit/kit/random_bundle.h"

#include <string.h>

#include "tests/unit/kit/check.h"

#include "base/text.h"

struct maker {
	uint64_t *seed;
	struct td_bundle bundle;
	bool is_wide; // may use what LLDB's schema lacks
	uint64_t last_id;
};

static uint64_t below(struct maker *maker, uint64_t bound)
{
	return random_below(maker->seed, bound);
}

static uint64_t extra(struct maker *maker, uint64_t bound)
{
	return maker->is_wide && below(maker, 3) == 0 ? below(maker, bound) : 0;
}

static char *text(struct maker *maker)
{
	static const char *const texts[] = {
		"/lib/a.so", "/usr/lib/a.so", "/lib/A.so", "..",
		"[vdso]",    "q\"\\\n\t\1",   "/é/𝄞",	   "trace.json"
	};
	return strdup(texts[below(maker, TD_COUNT(texts))]);
}

static char *extra_text(struct maker *maker)
{
	return extra(maker, 4) ? text(maker) : NULL;
}

static char *key(struct maker *maker)
{
	return td_format("key %d", (int)below(maker, 6));
}

static uint32_t add_module(struct maker *maker)
{
	struct td_module module = { .system_path = text(maker) };
	module.file = extra(maker, 2) ? NULL : key(maker);
	module.debug_file = extra(maker, 2) ? key(maker) : NULL;
	if (below(maker, 2))
		module.build_id = td_format("%0*x", 8 + 16 * (int)below(maker, 3),
					    1 + (unsigned)below(maker, 1000));
	assert_ok(td_vec_push(&maker->bundle.modules, module));
	return (uint32_t)maker->bundle.modules.count - 1;
}

static void fill_attachments(struct maker *maker, struct td_attachments *attachments)
{
	attachments->output_file = extra(maker, 2) ? key(maker) : NULL;
	for (int i = (int)extra(maker, 4); i; i--) {
		TD_AUTO_FREE char *name = text(maker);
		const struct td_source_file source = { td_format("%d/%s", i, name), key(maker),
						       (unsigned)below(maker, 3) };
		assert_ok(td_vec_push(&attachments->sources, source));
	}
	attachments->project.root = extra_text(maker);
	while (extra(maker, 4))
		assert_ok(td_vec_push(&attachments->project.own, text(maker)));
	while (extra(maker, 4))
		assert_ok(td_vec_push(&attachments->project.not_own, text(maker)));
}

static void fill_space(struct maker *maker, struct td_space *space, uint64_t count)
{
	assert_ok(td_vec_resize(&space->mappings, count));
	td_vec_each (mapping, &space->mappings) {
		size_t known = maker->bundle.modules.count;
		mapping->module = known && below(maker, 2) ? (uint32_t)below(maker, known) :
							     add_module(maker);
		mapping->address = below(maker, UINT64_MAX - UINT32_MAX);
		mapping->length = extra(maker, UINT32_MAX);
		mapping->file_offset = extra(maker, UINT32_MAX);
		mapping->from_tsc = extra(maker, INT64_MAX);
		mapping->until_tsc = extra(maker, 2) * (mapping->from_tsc + INT64_MAX);
	}
}

static void fill_stream(struct maker *maker, struct td_stream *stream)
{
	stream->file = key(maker);
	stream->has_wrapped = extra(maker, 2);
	for (uint64_t offset = 0; extra(maker, 4);) {
		offset += below(maker, UINT32_MAX);
		struct td_loss loss = { offset, extra(maker, UINT64_MAX) };
		assert_ok(td_vec_push(&stream->losses, loss));
	}
}

static void fill_process(struct maker *maker, struct td_process *process)
{
	process->pid = ++maker->last_id;
	process->triple = below(maker, 2) ? strdup("x86_64-*-linux") : NULL;
	assert_ok(td_vec_resize(&process->threads, 1 + below(maker, 3)));
	td_vec_each (thread, &process->threads) {
		thread->tid = ++maker->last_id;
		thread->name = extra_text(maker);
		if (maker->bundle.mode == TD_PER_THREAD)
			fill_stream(maker, &thread->stream);
	}
	fill_space(maker, &process->space, below(maker, 4));
	for (uint64_t tsc = INT64_MAX; extra(maker, 4);)
		assert_ok(td_vec_push(&process->exec_tscs, tsc += below(maker, UINT32_MAX)));
}

static void fill_clock(struct maker *maker, struct td_clock *clock)
{
	if (below(maker, 4)) {
		clock->time_mult = 1 + (uint32_t)below(maker, UINT32_MAX);
		clock->time_shift = (uint8_t)below(maker, 64);
		clock->time_zero = below(maker, UINT64_MAX);
	}
	clock->mtc_period = (uint8_t)extra(maker, 16);
	clock->ctc_ratio_numerator = (uint32_t)extra(maker, UINT32_MAX);
	clock->ctc_ratio_denominator = (uint32_t)extra(maker, UINT32_MAX);
	clock->nominal_ratio = (uint8_t)extra(maker, 256);
}

static void fill_recording(struct maker *maker, struct td_recording *recording)
{
	recording->backend = extra_text(maker);
	recording->host = extra_text(maker);
	recording->signal = extra_text(maker);
	while (extra(maker, 4))
		assert_ok(td_vec_push(&recording->command, text(maker)));
	recording->has_exit_status = extra(maker, 2);
	recording->exit_status = recording->has_exit_status ? (int)below(maker, 4) - 1 : 0;
	recording->has_failing_tid = extra(maker, 2);
	recording->failing_tid = recording->has_failing_tid ? below(maker, 3) : 0;
	recording->timed_out = extra(maker, 2);
}

struct td_bundle random_bundle(uint64_t *seed)
{
	struct maker maker = { .seed = seed, .is_wide = random_below(seed, 2) };
	struct td_bundle *bundle = &maker.bundle;
	bundle->mode = (enum td_mode)below(&maker, 3);
	bundle->cpu_info.is_intel = below(&maker, 2);
	bundle->cpu_info.family = (uint16_t)below(&maker, 65536);
	bundle->cpu_info.model = (uint8_t)below(&maker, 256);
	bundle->cpu_info.stepping = (uint8_t)below(&maker, 256);
	fill_clock(&maker, &bundle->clock);
	if (extra(&maker, 2))
		add_module(&maker);
	fill_space(&maker, &bundle->kernel,
		   maker.is_wide ? below(&maker, 3) : bundle->mode == TD_KERNEL);
	if (bundle->mode != TD_KERNEL)
		assert_ok(td_vec_resize(&bundle->processes, 1 + below(&maker, 3)));
	td_vec_each (process, &bundle->processes)
		fill_process(&maker, process);
	if (bundle->mode != TD_PER_THREAD)
		assert_ok(td_vec_resize(&bundle->cpus, 1 + below(&maker, 3)));
	td_vec_each (cpu, &bundle->cpus) {
		cpu->id = (uint32_t)++maker.last_id;
		cpu->switches_file = key(&maker);
		fill_stream(&maker, &cpu->stream);
	}
	if (extra(&maker, 2))
		bundle->patches_file = key(&maker);
	fill_attachments(&maker, &bundle->attachments);
	fill_recording(&maker, &bundle->recording);
	while (extra(&maker, 2))
		assert_ok(td_warn(&bundle->warnings, "lost-data", "%d%%", (int)below(&maker, 99)));
	return maker.bundle;
}

#define SAME(member) assert_int_equal(a->member, b->member)
#define SAME_TEXT(member) assert_string_equal(or_null(a->member), or_null(b->member))
#define SAME_ITEMS(member, compare)                                        \
	do {                                                               \
		SAME(member.count);                                        \
		for (size_t i = 0; i < a->member.count; i++)               \
			compare(&a->member.items[i], &b->member.items[i]); \
	} while (0)

static const char *or_null(const char *string)
{
	return string ? string : "(null)";
}

static void same_number(const uint64_t *a, const uint64_t *b)
{
	assert_int_equal(*a, *b);
}

static void same_word(char *const *a, char *const *b)
{
	assert_string_equal(*a, *b);
}

static void same_loss(const struct td_loss *a, const struct td_loss *b)
{
	SAME(offset);
	SAME(bytes);
}

static void same_module(const struct td_module *a, const struct td_module *b)
{
	SAME_TEXT(system_path);
	SAME_TEXT(build_id);
	SAME_TEXT(file);
	SAME_TEXT(debug_file);
}

static void same_mapping(const struct td_mapping *a, const struct td_mapping *b)
{
	SAME(module);
	SAME(address);
	SAME(length);
	SAME(file_offset);
	SAME(from_tsc);
	SAME(until_tsc);
}

static void same_thread(const struct td_thread *a, const struct td_thread *b)
{
	SAME(tid);
	SAME_TEXT(name);
	SAME_TEXT(stream.file);
	SAME(stream.has_wrapped);
	SAME_ITEMS(stream.losses, same_loss);
}

static void same_process(const struct td_process *a, const struct td_process *b)
{
	SAME(pid);
	SAME_TEXT(triple);
	SAME_ITEMS(threads, same_thread);
	SAME_ITEMS(space.mappings, same_mapping);
	SAME_ITEMS(exec_tscs, same_number);
}

static void same_cpu(const struct td_cpu *a, const struct td_cpu *b)
{
	SAME(id);
	SAME_TEXT(switches_file);
	SAME(stream.has_wrapped);
	SAME_TEXT(stream.file);
	SAME_ITEMS(stream.losses, same_loss);
}

static void same_clock(const struct td_clock *a, const struct td_clock *b)
{
	SAME(time_mult);
	SAME(time_shift);
	SAME(time_zero);
	SAME(mtc_period);
	SAME(ctc_ratio_numerator);
	SAME(ctc_ratio_denominator);
	SAME(nominal_ratio);
}

static void same_recording(const struct td_recording *a, const struct td_recording *b)
{
	SAME_TEXT(backend);
	SAME_TEXT(host);
	SAME_TEXT(signal);
	SAME_ITEMS(command, same_word);
	SAME(has_exit_status);
	SAME(exit_status);
	SAME(has_failing_tid);
	SAME(failing_tid);
	SAME(timed_out);
}

static void same_warning(const struct td_warning *a, const struct td_warning *b)
{
	SAME_TEXT(code);
	SAME_TEXT(detail);
}

static void same_source(const struct td_source_file *a, const struct td_source_file *b)
{
	SAME_TEXT(path);
	SAME_TEXT(file);
	SAME(staleness);
}

static void same_attachments(const struct td_attachments *a, const struct td_attachments *b)
{
	SAME_TEXT(output_file);
	SAME_ITEMS(sources, same_source);
	SAME_TEXT(project.root);
	SAME_ITEMS(project.own, same_word);
	SAME_ITEMS(project.not_own, same_word);
}

void assert_bundles_equal(const struct td_bundle *a, const struct td_bundle *b)
{
	SAME(mode);
	SAME_TEXT(patches_file);
	SAME(cpu_info.is_intel);
	SAME(cpu_info.family);
	SAME(cpu_info.model);
	SAME(cpu_info.stepping);
	same_clock(&a->clock, &b->clock);
	SAME_ITEMS(modules, same_module);
	SAME_ITEMS(processes, same_process);
	SAME_ITEMS(cpus, same_cpu);
	SAME_ITEMS(kernel.mappings, same_mapping);
	same_attachments(&a->attachments, &b->attachments);
	same_recording(&a->recording, &b->recording);
	SAME_ITEMS(warnings.list, same_warning);
}
