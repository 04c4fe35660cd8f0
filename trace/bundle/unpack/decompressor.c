#include "trace/bundle/unpack/decompressor.h"

// Moves past the zeros that may pad a stream, and starts the next one if there is one.
static struct td_error *next_stream(struct td_decompressor *decompressor)
{
	struct td_feed *input = decompressor->input;
	for (;;) {
		struct td_bytes in;
		TD_TRY(input->peek(input, 1, &in));
		if (!in.size)
			return NULL;
		size_t zeros = 0;
		while (zeros < in.size && !in.data[zeros])
			zeros++;
		input->skip(input, zeros);
		if (zeros < in.size)
			break;
	}
	decompressor->is_in_stream = true;
	return decompressor->codec->start(&decompressor->state);
}

static struct td_error *read_some(void *context, void *data, size_t size, size_t *ret_size)
{
	struct td_decompressor *decompressor = context;
	struct td_feed *input = decompressor->input;
	struct td_codec_step step = { .out = data, .room = size };
	while (step.room == size) {
		if (!decompressor->is_in_stream)
			TD_TRY(next_stream(decompressor));
		if (!decompressor->is_in_stream)
			break;
		TD_TRY(input->peek(input, 1, &step.in));
		size_t offered = step.in.size;
		TD_TRY(decompressor->codec->run(decompressor->state, &step));
		input->skip(input, offered - step.in.size);
		decompressor->is_in_stream = !step.is_complete;
		if (!offered && step.room == size && !step.is_complete)
			return td_feed_cut(decompressor->codec->what);
	}
	*ret_size = size - step.room;
	decompressor->produced_bytes += *ret_size;
	return td_spool_check_container(decompressor->spool, decompressor->produced_bytes);
}

struct td_error *td_decompressor_start(struct td_decompressor *decompressor, struct td_feed **ret)
{
	decompressor->output.read = read_some;
	decompressor->output.context = decompressor;
	*ret = &decompressor->output.feed;
	return td_buffered_feed_init(&decompressor->output);
}

void td_decompressor_deinit(struct td_decompressor *decompressor)
{
	if (decompressor->state)
		decompressor->codec->free(decompressor->state);
	td_buffered_feed_deinit(&decompressor->output);
}
