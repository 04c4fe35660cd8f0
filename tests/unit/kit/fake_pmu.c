#include "tests/unit/kit/fake_pmu.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "trace/bundle/bundle.h"

#define PAGE_BYTES 4096
#define CONFIG_PT 1
#define CONFIG_MTC (1 << 9)
#define CONFIG_TSC (1 << 10)
#define CONFIG_BRANCH (1 << 13)
#define CONFIG_KNOWN (CONFIG_PT | CONFIG_MTC | CONFIG_TSC | CONFIG_BRANCH | 15 << 14 | 15 << 24)

struct event {
	bool is_open, is_on, has_started;
	int fds[2]; // a pipe, so that it can hang up
	struct perf_event_attr attr;
	int tid, cpu;
	uint64_t run_ns;
	struct event *output; // the owner of its rings

	struct perf_event_mmap_page *page;
	uint8_t *aux;
	bool overwrites;
	uint64_t aux_published, aux_written, psb_due, lost;
};

struct fake_pmu pmu;
static struct {
	struct event items[64];
	size_t count; // of the slots that were ever used
} events;
static uint64_t tsc;
static const struct td_clock perf_clock = { FAKE_TIME_MULT, FAKE_TIME_SHIFT, -1000000UL };

static int refuse(int code)
{
	errno = code;
	return -1;
}

static struct event *event_of(int fd)
{
	td_vec_each (event, &events) {
		if (event->fds[0] == fd)
			return event;
	}
	fail_msg("%d is no event", fd);
	abort();
}

static bool is_pt(const struct event *event)
{
	return event->attr.type == FAKE_PT_TYPE;
}

static bool covers(const struct event *event, int tid, int cpu)
{
	bool inherited = event->attr.inherit && pmu.tasks[tid].ancestor == event->tid;
	return (event->tid < 0 || event->tid == tid || inherited) &&
	       (event->cpu < 0 || cpu < 0 || event->cpu == cpu);
}

static bool is_valid_config(uint64_t config)
{
	uint64_t mtc_period = config >> 14 & 15, psb_period = config >> 24 & 15;
	if (pmu.lacks_periods && (config & CONFIG_MTC || mtc_period || psb_period))
		return false;
	return !(config & ~(uint64_t)CONFIG_KNOWN) && 0x249 >> mtc_period & 1 && psb_period <= 5 &&
	       (config & CONFIG_PT || !(config & CONFIG_BRANCH));
}

static int check_event(const struct perf_event_attr *attr, int tid, int cpu)
{
	bool wants_pt = attr->type == FAKE_PT_TYPE;
	if (pmu.paranoid > 2 || (pmu.paranoid > 1 && !attr->exclude_kernel) ||
	    (pmu.paranoid > 0 && tid < 0))
		return EACCES;
	if (tid > 0 && !pmu.tasks[tid].pid)
		return ESRCH;
	if (cpu == 1)
		return ENODEV;
	if (!wants_pt && attr->type != PERF_TYPE_SOFTWARE)
		return ENOENT;
	if ((tid < 0 && cpu < 0) || (attr->build_id && pmu.lacks_periods) ||
	    (wants_pt && !is_valid_config(attr->config)))
		return EINVAL;
	td_vec_each (other, &events) {
		if (wants_pt && is_pt(other) && tid > 0 && covers(other, tid, cpu))
			return EBUSY;
	}
	return wants_pt && pmu.is_taken ? EBUSY : 0;
}

static int open_event(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
	int code = check_event(attr, tid, cpu);
	if (code)
		return refuse(code);
	assert_true(++pmu.open_events < TD_COUNT(events.items));
	struct event *event = events.items;
	while (event->is_open)
		event++;
	events.count += event == events.items + events.count;
	*event = (struct event){ true, !attr->disabled, .attr = *attr, .tid = tid, .cpu = cpu };
	assert_int_equal(pipe2(event->fds, O_CLOEXEC), 0);
	return event->fds[0];
}

static int close_event(int fd)
{
	struct event *event = event_of(fd);
	td_closep(&event->fds[1]);
	*event = (struct event){ .fds = { -1, -1 } };
	pmu.open_events--;
	return close(fd);
}

static bool is_whole_ring(size_t size)
{
	return size >= PAGE_BYTES && !(size & (size - 1));
}

static int check_mapping(const struct event *event, size_t size, uint64_t offset)
{
	const struct perf_event_mmap_page *page = event->page;
	if (event->attr.inherit && event->cpu < 0)
		return EINVAL;
	if (!offset && (event->output || !is_whole_ring(size - PAGE_BYTES)))
		return EINVAL;
	if (offset && (!page || offset != page->aux_offset || size != page->aux_size ||
		       offset < PAGE_BYTES + page->data_size || !is_whole_ring(size)))
		return EINVAL;
	if (offset && !is_pt(event))
		return EOPNOTSUPP;
	return pmu.locked_bytes + size > pmu.lockable_bytes ? EPERM : 0;
}

static void *map_ring(size_t size, int protection, int fd, off_t offset)
{
	struct event *event = event_of(fd);
	errno = check_mapping(event, size, (uint64_t)offset);
	if (errno)
		return MAP_FAILED;
	// A data ring that overwrites is not simulated.
	assert_true(offset || protection & PROT_WRITE);
	event->overwrites = !(protection & PROT_WRITE);
	pmu.locked_bytes += size;
	if (offset)
		return event->aux = calloc(1, size);
	event->output = event;
	event->page = calloc(1, size);
	*event->page = (struct perf_event_mmap_page){ .data_size = size - PAGE_BYTES,
						      .cap_user_time_zero = !pmu.lacks_clock,
						      .time_mult = perf_clock.time_mult,
						      .time_shift = perf_clock.time_shift,
						      .time_zero = perf_clock.time_zero };
	return event->page;
}

static int unmap_ring(void *address, size_t size)
{
	pmu.locked_bytes -= size;
	free(address);
	return 0;
}

static void write_record(const struct event *event, int tid, struct perf_event_header header,
			 const void *body);

// Only a ring that does not overwrite counts its laps, and has a record for every stretch.
static void publish_head(const struct event *event, int tid, uint64_t flags)
{
	struct event *owner = event->output;
	if (!is_pt(event) || !owner || !owner->aux)
		return;
	uint64_t body[] = { owner->aux_published, owner->aux_written - owner->aux_published,
			    flags };
	if (flags || (body[1] && !owner->overwrites))
		write_record(event, tid,
			     (struct perf_event_header){ PERF_RECORD_AUX, 0, sizeof(body) }, body);
	owner->aux_published = owner->aux_written;
	owner->page->aux_head =
		owner->overwrites ? owner->aux_written % owner->page->aux_size : owner->aux_written;
}

static void run_busy_tasks(const struct event *event)
{
	for (int tid = 1; tid < FAKE_MAX_TID; tid++) {
		if (pmu.tasks[tid].is_busy && covers(event, tid, pmu.tasks[tid].cpu))
			fake_run(tid, pmu.tasks[tid].cpu, 7);
	}
}

static int control(int fd, unsigned long request, long argument)
{
	struct event *event = event_of(fd);
	if (request == PERF_EVENT_IOC_SET_OUTPUT) {
		struct event *owner = event_of((int)argument);
		if (event->page || !owner->page || owner->cpu != event->cpu ||
		    (owner->cpu < 0 && owner->tid != event->tid))
			return refuse(EINVAL);
		event->output = owner;
	} else if (request == PERF_EVENT_IOC_DISABLE) {
		event->is_on = false;
		publish_head(event, 0, 0);
		run_busy_tasks(event);
	} else if (request == PERF_EVENT_IOC_ENABLE) {
		event->is_on = true;
	} else {
		return refuse(ENOTTY);
	}
	return 0;
}

static ssize_t read_event(int fd, void *data, size_t size)
{
	const struct event *event = event_of(fd);
	uint64_t values[] = { 0, event->run_ns };
	size_t needed = event->attr.read_format == PERF_FORMAT_TOTAL_TIME_RUNNING ? 16 : 8;
	if (size < needed)
		return refuse(ENOSPC);
	memcpy(data, values, needed);
	return (ssize_t)needed;
}

const struct td_pt_system fake_system = { .sys_root = host.sys,
					  .proc_root = host.proc,
					  .open_event = open_event,
					  .ioctl = control,
					  .read = read_event,
					  .mmap = map_ring,
					  .munmap = unmap_ring,
					  .close = close_event };

int fake_pmu_setup(void **state)
{
	pmu = (struct fake_pmu){ .paranoid = 2, .lockable_bytes = 8 << 20 };
	memset(&events, 0, sizeof(events));
	tsc = 1UL << 40;
	return fake_host_setup(state);
}

int fake_pmu_teardown(void **state)
{
	td_writer_deinit(&pmu.packets);
	td_writer_deinit(&pmu.records);
	return fake_host_teardown(state) || pmu.open_events || pmu.locked_bytes;
}

static void put_data(struct perf_event_mmap_page *page, const void *data, size_t size)
{
	td_write(&pmu.records, data, size);
	for (size_t i = 0; i < size; i++)
		((uint8_t *)page)[PAGE_BYTES + page->data_head++ % page->data_size] =
			((const uint8_t *)data)[i];
}

static void put_record(const struct event *event, int tid, struct perf_event_header header,
		       const void *body)
{
	uint64_t id[] = { (uint64_t)tid << 32 | (uint64_t)pmu.tasks[tid].pid,
			  td_clock_to_ns(&perf_clock, tsc) };
	assert_true(event->attr.sample_id_all);
	assert_int_equal(event->attr.sample_type, PERF_SAMPLE_TID | PERF_SAMPLE_TIME);
	size_t body_bytes = header.size;
	header.size += sizeof(header) + sizeof(id);
	put_data(event->output->page, &header, sizeof(header));
	put_data(event->output->page, body, body_bytes);
	put_data(event->output->page, id, sizeof(id));
}

// The header's size is the body's. A full ring drops records, and says so when it has room again.
static void write_record(const struct event *event, int tid, struct perf_event_header header,
			 const void *body)
{
	struct event *owner = event->output;
	if (!owner)
		return;
	if (owner->page->data_head - owner->page->data_tail + 256 > owner->page->data_size) {
		owner->lost++;
		return;
	}
	if (owner->lost)
		put_record(event, tid, (struct perf_event_header){ PERF_RECORD_LOST, 0, 16 },
			   (uint64_t[]){ 0, owner->lost });
	owner->lost = 0;
	put_record(event, tid, header, body);
}

static bool wants(const struct event *event, uint32_t type)
{
	switch (type) {
	case PERF_RECORD_MMAP2:
		return event->attr.mmap && event->attr.mmap2;
	case PERF_RECORD_COMM:
		return event->attr.comm;
	case PERF_RECORD_SWITCH:
		return event->attr.context_switch && event->tid >= 0;
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return event->attr.context_switch && event->tid < 0;
	default:
		return event->attr.task;
	}
}

static void report(int tid, uint32_t type, uint16_t misc, const void *body, uint16_t size)
{
	tsc += 1000;
	td_vec_each (event, &events) {
		if (event->is_on && covers(event, tid, pmu.tasks[tid].cpu) && wants(event, type))
			write_record(event, tid, (struct perf_event_header){ type, misc, size },
				     body);
	}
	tsc += 1000;
}

void fake_add_task(int pid, int tid, uint64_t base)
{
	pmu.tasks[tid] = (struct fake_task){ .pid = pid, .ancestor = tid, .base = base };
	fake_host_show_thread(pid, tid, base);
}

void fake_clone(int parent_tid, int pid, int tid)
{
	const struct fake_task *parent = &pmu.tasks[parent_tid];
	fake_add_task(pid, tid, parent->base);
	pmu.tasks[tid].ancestor = parent->ancestor;
	report(parent_tid, PERF_RECORD_FORK, 0, (int[6]){ pid, parent->pid, tid, parent_tid }, 24);
}

void fake_map(int tid, uint64_t base)
{
	struct {
		int pid, tid;
		uint64_t address, length, offset, identity[3];
		int protection, flags;
		char path[sizeof(host.program)];
	} body = { pmu.tasks[tid].pid,
		   tid,
		   base,
		   FAKE_CODE_BYTES,
		   host.code_offset,
		   .protection = PROT_READ | PROT_EXEC };
	memcpy(body.path, host.program, sizeof(body.path));
	pmu.tasks[tid].base = base;
	report(tid, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, &body, sizeof(body));
}

void fake_exec(int tid, uint64_t base)
{
	td_vec_each (event, &events) {
		if (event->tid == tid && event->attr.enable_on_exec) {
			event->is_on = true;
			event->attr.enable_on_exec = 0;
		}
	}
	struct {
		int pid, tid;
		char name[8];
	} body = { tid, tid, "program" };
	report(tid, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, &body, sizeof(body));
	fake_map(tid, base);
	fake_host_show_thread(tid, tid, base);
}

void fake_exit(int tid)
{
	int pid = pmu.tasks[tid].pid;
	report(tid, PERF_RECORD_EXIT, 0, (int[6]){ pid, 1, tid, 1 }, 24);
	td_vec_each (event, &events) {
		if (event->tid == tid)
			td_closep(&event->fds[1]);
	}
	pmu.tasks[tid].pid = 0;
	fake_host_remove("proc/%d/status", tid);
	fake_host_remove("proc/%d/task/%d", pid, tid);
}

// An opcode, and the low bytes of a payload.
static void emit(const struct event *event, uint8_t opcode, uint64_t payload, size_t size)
{
	struct event *owner = event->output;
	for (size_t i = 0; i <= size; i++) {
		uint8_t byte = (uint8_t)(i ? payload >> (8 * (i - 1)) : opcode);
		owner->aux[owner->aux_written++ % owner->page->aux_size] = byte;
		td_write(&pmu.packets, &byte, 1);
	}
}

static void emit_time(const struct event *event)
{
	if (event->attr.config & CONFIG_TSC)
		emit(event, 0x19, tsc, 7);
}

// `ip` is 0 while no code that is traced runs.
static void emit_psb_if_due(const struct event *event, uint64_t ip)
{
	struct event *owner = event->output;
	if (owner->aux_written < owner->psb_due)
		return;
	owner->psb_due = owner->aux_written + (2048UL << (event->attr.config >> 24 & 15));
	for (int i = 0; i < 8; i++)
		emit(event, 0x02, 0x82, 1);
	emit_time(event);
	emit(event, 0x99, 0x01, 1); // MODE.Exec: 64 bits
	if (ip)
		emit(event, 0x7d, ip, 6); // FUP
	emit(event, 0x02, 0x23, 1);	  // PSBEND
}

static struct event *start_pt(int tid, int cpu)
{
	bool is_kernel = pmu.tasks[tid].base >> 63;
	td_vec_each (event, &events) {
		if (!is_pt(event) || !event->is_on || !covers(event, tid, cpu) ||
		    (is_kernel ? event->attr.exclude_kernel : event->attr.exclude_user) ||
		    (event->attr.config & (CONFIG_PT | CONFIG_BRANCH)) == CONFIG_PT)
			continue;
		if (!event->has_started)
			write_record(event, tid,
				     (struct perf_event_header){ PERF_RECORD_ITRACE_START, 0, 8 },
				     (int[]){ pmu.tasks[tid].pid, tid });
		event->has_started = true;
		emit_psb_if_due(event, 0);
		emit_time(event);
		return event;
	}
	return NULL;
}

// Linux turns off an event whose ring is full, and leaves it to the reader to turn it on again.
static bool stops_for_room(struct event *event, int tid)
{
	const struct event *owner = event->output;
	if (owner->overwrites ||
	    owner->aux_written - owner->page->aux_tail + 128 < owner->page->aux_size)
		return false;
	event->is_on = false;
	publish_head(event, tid, PERF_AUX_FLAG_TRUNCATED);
	return true;
}

// As in Linux, a task's own PT event starts before its switch is recorded; a CPU's runs on.
void fake_run(int tid, int cpu, uint64_t steps)
{
	struct fake_task *task = &pmu.tasks[tid];
	task->cpu = cpu;
	report(tid, PERF_RECORD_SWITCH_CPU_WIDE, 0, &(uint64_t){ 0 }, 8);
	struct event *pt = start_pt(tid, cpu);
	report(tid, PERF_RECORD_SWITCH, 0, "", 0);
	if (pt) {
		emit(pt, 0x99, 0x01, 1);
		emit(pt, 0x71, fake_address(task->base, task->steps), 6); // TIP.PGE
		for (uint64_t i = 1; i <= steps; i++, tsc += 10) {
			emit(pt, 0x6d, fake_address(task->base, task->steps + i), 6); // TIP
			emit_psb_if_due(pt, fake_address(task->base, task->steps + i));
			if (stops_for_room(pt, tid))
				break;
		}
	}
	if (pt && pt->is_on) {
		// An interrupt ends the turn: FUP and TIP.PGD.
		emit(pt, 0x7d, fake_address(task->base, task->steps + steps), 6);
		emit(pt, 0x01, 0, 0);
		if (!task->is_busy)
			publish_head(pt, tid, pmu.is_in_vmx ? PERF_AUX_FLAG_PARTIAL : 0);
	}
	task->steps += steps;
	td_vec_each (event, &events)
		event->run_ns += event->is_on && covers(event, tid, cpu) ? steps : 0;
	report(tid, PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT, "", 0);
	report(tid, PERF_RECORD_SWITCH_CPU_WIDE, PERF_RECORD_MISC_SWITCH_OUT, &(uint64_t){ 0 }, 8);
}
