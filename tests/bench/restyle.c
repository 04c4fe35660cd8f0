// Usage: restyle FOLDER hardware|uncompressed|per-cpu
// Writes the packets of a one-thread bundle again, in place, as a processor would have: with CYC,
// MTC, TMA, PAD, PIP and interrupts. "uncompressed" also has long TNTs, deferred TIPs and no return
// compression. "per-cpu" moves the thread between two CPUs.
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "tests/sim/chance.h"
#include "tests/sim/encoder.h"
#include "trace/bundle/description.h"
#include "trace/pt/decoder.h"

#define BLOCKS_PER_INTERRUPT 20000
#define CPUS 2

struct job {
	int folder_fd;
	struct td_bundle bundle;
	struct td_source source;
	struct td_decoder *decoder;
	struct td_flow flow;
	struct encoder encoders[CPUS];
	struct td_writer switches[CPUS];
	bool is_per_cpu, is_tracing;
	unsigned cpu;
	uint64_t seed;
	const struct td_block *last; // its exit is not yet encoded
};

static void job_deinit(struct job *job)
{
	for (size_t i = 0; i < CPUS; i++) {
		td_writer_deinit(&job->encoders[i].out);
		td_writer_deinit(&job->switches[i]);
	}
	td_flow_deinit(&job->flow);
	td_decoder_free(job->decoder);
	td_source_deinit(&job->source);
	td_bundle_deinit(&job->bundle);
	td_closep(&job->folder_fd);
}

static void note_switch(struct job *job, bool is_out)
{
	const struct td_process *process = job->bundle.processes.items;
	encode_switch(&job->encoders[job->cpu], &job->switches[job->cpu], (uint32_t)process->pid,
		      (uint32_t)process->threads.items->tid, is_out);
}

static void migrate(struct job *job)
{
	note_switch(job, true);
	uint64_t tsc = job->encoders[job->cpu].tsc;
	job->cpu = (job->cpu + 1) % CPUS;
	job->encoders[job->cpu].tsc = tsc;
	note_switch(job, false);
}

static void take_block(struct job *job, const struct td_block *block)
{
	struct encoder *encoder = &job->encoders[job->cpu];
	if (job->last)
		encode_exit(encoder, job->last, block->address, block->bits);
	job->last = block;
	if (job->is_tracing && one_in(&job->seed, BLOCKS_PER_INTERRUPT)) {
		encode_suspend(encoder, block->address);
		job->is_tracing = false;
		if (job->is_per_cpu && one_in(&job->seed, 4))
			migrate(job);
	}
	if (job->is_tracing)
		encode_sync_point(encoder, block->address);
	else
		encode_enable(&job->encoders[job->cpu], block->address, block->bits);
	job->is_tracing = true;
}

static void take_mark(struct job *job, const struct td_mark *mark)
{
	struct encoder *encoder = &job->encoders[job->cpu];
	if (!job->last || (mark->kind != TD_MARK_DISABLE && mark->kind != TD_MARK_SUSPEND))
		return;
	if (mark->kind == TD_MARK_DISABLE) {
		encode_disable(encoder, 0);
	} else {
		encode_exit(encoder, job->last, mark->address, job->last->bits);
		encode_suspend(encoder, mark->address);
	}
	job->last = NULL;
	job->is_tracing = false;
}

static struct td_error *encode(struct job *job)
{
	struct td_track *track = job->source.tracks.items;
	TD_TRY(td_source_load_track(&job->source, track));
	for (uint64_t psb = td_psb_find(track->bytes, 0); psb < track->bytes.size;) {
		struct td_segment segment = td_segment_at(track, psb);
		TD_TRY(td_decode(job->decoder, &segment, 0, &job->flow));
		const struct td_mark *mark = job->flow.marks.items;
		for (size_t i = 0; i <= job->flow.blocks.count; i++) {
			for (; mark <= td_vec_last(&job->flow.marks) && mark->position == i; mark++)
				take_mark(job, mark);
			if (i < job->flow.blocks.count)
				take_block(job,
					   &job->source.blocks.items[job->flow.blocks.items[i]]);
		}
		psb = segment.next;
	}
	encode_flush(&job->encoders[job->cpu]);
	return NULL;
}

static struct td_error *save(const struct job *job, const char *name, struct td_writer *content)
{
	TD_TRY(td_writer_finish(content));
	unlinkat(job->folder_fd, name, 0); // it may be mapped
	TD_AUTO_CLOSE int fd = openat(job->folder_fd, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
	return fd < 0 ? td_error_os("cannot create %s", name) :
			td_write_all(fd, content->data, content->size);
}

static struct td_error *save_cpus(struct job *job)
{
	struct td_stream *stream = &job->bundle.processes.items->threads.items->stream;
	unlinkat(job->folder_fd, stream->file, 0);
	free(TD_TAKE(stream->file));
	job->bundle.mode = TD_PER_CPU;
	TD_TRY(td_vec_resize(&job->bundle.cpus, CPUS));
	for (unsigned i = 0; i < CPUS; i++) {
		struct td_cpu *cpu = &job->bundle.cpus.items[i];
		cpu->id = i;
		TD_TRY_ALLOC(cpu->stream.file, td_format("cpu%u.pt", i));
		TD_TRY_ALLOC(cpu->switches_file, td_format("cpu%u.switches", i));
		TD_TRY(save(job, cpu->stream.file, &job->encoders[i].out));
		TD_TRY(save(job, cpu->switches_file, &job->switches[i]));
	}
	return NULL;
}

static struct td_error *run(const char *folder, const char *style)
{
	TD_CLEANUP(job_deinit) struct job job = { open(folder, O_DIRECTORY | O_CLOEXEC) };
	struct td_files files = td_files_in_folder(&job.folder_fd);
	TD_CLEANUP(td_file_unmap) struct td_bytes text = { 0 };
	TD_TRY(td_files_map(&files, "trace.json", &text));
	TD_TRY(td_description_read_stored(text, &job.bundle));
	TD_TRY(td_source_init(&job.source, &job.bundle, &files));
	if (job.bundle.mode != TD_PER_THREAD || job.source.tracks.count != 1)
		return td_error_new(TD_INVALID, "the bundle must have one thread");
	TD_TRY(td_decoder_new(&job.source, &job.decoder));
	bool is_uncompressed = strcmp(style, "uncompressed") == 0;
	job.is_per_cpu = strcmp(style, "per-cpu") == 0;
	for (unsigned i = 0; i < CPUS; i++)
		job.encoders[i] = (struct encoder){ { .has_cycles = true,
						      .has_crystal = true,
						      .pads = true,
						      .has_paging = true,
						      .has_long_tnt = is_uncompressed,
						      .defers_tips = is_uncompressed,
						      .compresses_returns = !is_uncompressed,
						      .psb_period = 16384 },
						    i,
						    1 << 20 };
	note_switch(&job, false);
	TD_TRY(encode(&job));

	job.bundle.clock = encoder_clock;
	TD_TRY(job.is_per_cpu ?
		       save_cpus(&job) :
		       save(&job, job.source.tracks.items->stream->file, &job.encoders->out));
	TD_AUTO_WRITER struct td_writer description = { 0 };
	td_description_write_stored(&job.bundle, &description);
	return save(&job, "trace.json", &description);
}

int main(int argc, char **argv)
{
	struct td_error *err =
		argc == 3 ? run(argv[1], argv[2]) :
			    td_error_new(TD_BAD_ARGUMENT,
					 "usage: restyle FOLDER hardware|uncompressed|per-cpu");
	if (!err)
		return 0;
	fprintf(stderr, "restyle: %s\n", err->message);
	td_error_free(err);
	return 1;
}
