// The yardstick: counts a trace's instructions with libipt's block decoder, on one thread.
//
//   libipt_baseline TRACE [FILE OFFSET SIZE ADDRESS]...
//
// Each group of four maps part of a file as code. It shares no code with tracedepot.
#include <err.h>
#include <fcntl.h>
#include <intel-pt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { SECTION_ARGUMENTS = 4 };

static struct pt_block_decoder *open_decoder(const char *path)
{
	struct stat status;
	int fd = open(path, O_RDONLY);
	if (fd < 0 || fstat(fd, &status) < 0)
		err(EXIT_FAILURE, "%s", path);
	uint8_t *packets = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (packets == MAP_FAILED)
		err(EXIT_FAILURE, "%s", path);

	struct pt_config config = { .size = sizeof(config),
				    .begin = packets,
				    .end = packets + status.st_size };
	struct pt_block_decoder *decoder = pt_blk_alloc_decoder(&config);
	if (!decoder)
		errx(EXIT_FAILURE, "libipt cannot read %s", path);
	return decoder;
}

// Only sections that come from a cache get libipt's fast path.
static void add_section(struct pt_image *image, struct pt_image_section_cache *cache, char **words)
{
	int id = pt_iscache_add_file(cache, words[0], strtoull(words[1], NULL, 0),
				     strtoull(words[2], NULL, 0), strtoull(words[3], NULL, 0));
	if (id < 0 || pt_image_add_cached(image, cache, id, NULL) < 0)
		errx(EXIT_FAILURE, "libipt cannot map %s", words[0]);
}

// Returns at an error, or at the end of the trace.
static uint64_t count_from_sync(struct pt_block_decoder *decoder, int status)
{
	uint64_t instructions = 0;
	while (status >= 0) {
		if (status & pts_event_pending) {
			struct pt_event event;
			status = pt_blk_event(decoder, &event, sizeof(event));
		} else {
			struct pt_block block;
			block.ninsn = 0;
			status = pt_blk_next(decoder, &block, sizeof(block));
			instructions += block.ninsn;
		}
	}
	return instructions;
}

int main(int argc, char **argv)
{
	if (argc < 2 || (argc - 2) % SECTION_ARGUMENTS != 0)
		errx(EXIT_FAILURE, "usage: libipt_baseline TRACE [FILE OFFSET SIZE ADDRESS]...");

	struct pt_block_decoder *decoder = open_decoder(argv[1]);
	struct pt_image_section_cache *cache = pt_iscache_alloc(NULL);
	if (!cache || pt_iscache_set_limit(cache, UINT64_MAX) < 0)
		errx(EXIT_FAILURE, "out of memory");
	for (int i = 2; i < argc; i += SECTION_ARGUMENTS)
		add_section(pt_blk_get_image(decoder), cache, argv + i);

	uint64_t instructions = 0;
	for (int status; (status = pt_blk_sync_forward(decoder)) >= 0;)
		instructions += count_from_sync(decoder, status);
	printf("%" PRIu64 "\n", instructions);
	pt_blk_free_decoder(decoder);
	pt_iscache_free(cache);
	return EXIT_SUCCESS;
}
