// The log of a command's output, its redaction, and how a backend that sees no calls fills it.
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/kit/check.h"

#include "base/mask.h"
#include "collector/output/keeper.h"

#define HEAD_BYTES ((size_t)TD_HEAD_CELLS * TD_CELL_BYTES)
#define TAIL_BYTES ((size_t)TD_TAIL_CELLS * TD_CELL_BYTES)
#define SECRET "QWERTYUIOP"
#define AUTO_TRANSCRIPT TD_CLEANUP(td_transcript_deinit) struct td_transcript

static uint8_t byte_at(uint64_t stream, uint64_t offset)
{
	return (uint8_t)((offset * 2654435761U >> 13) + stream);
}

struct position {
	uint64_t stream, offset;
};

static bool read_pattern(void *context, uint32_t offset, void *to, size_t size)
{
	const struct position *start = context;
	for (size_t i = 0; i < size; i++)
		((uint8_t *)to)[i] = byte_at(start->stream, start->offset + offset + i);
	return true;
}

static void bytes_and_gaps_add_up_to_each_stream(void **state)
{
	(void)state;
	uint64_t seed = 1;
	for (unsigned round = 0; round < 12; round++) {
		TD_AUTO_FREE struct td_output_log *log = aligned_alloc(64, sizeof(*log));
		memset(log, 0, sizeof(*log));
		uint64_t written[3] = { 0 }, largest = UINT64_C(16) << 2 * (round % 10);
		for (uint64_t cells = random_below(&seed, 150000); log->cells_taken < cells;) {
			uint32_t stream = 1 + (uint32_t)random_below(&seed, 2);
			uint32_t size = 1 + (uint32_t)random_below(&seed, largest);
			td_output_log_add(log, (struct td_logged_write){ 0, 0, size, stream },
					  one_in(&seed, 20) ? NULL : read_pattern,
					  &(struct position){ stream, written[stream] });
			written[stream] += size;
		}
		AUTO_TRANSCRIPT transcript = { 0 };
		assert_ok(td_transcript_read(log, &transcript));
		uint64_t offsets[3] = { 0 }, wrong = 0;
		td_vec_each (piece, &transcript.pieces) {
			uint64_t *offset = &offsets[piece->stream];
			for (size_t i = 0; i < piece->bytes.size; i++)
				wrong +=
					piece->bytes.data[i] != byte_at(piece->stream, *offset + i);
			*offset += piece->bytes.size + piece->omitted_bytes;
		}
		assert_int_equal(wrong, 0);
		assert_memory_equal(offsets, written, sizeof(written));
	}
}

static struct td_transcript redacted(const struct td_output_log *log, char *variable)
{
	TD_CLEANUP(td_secret_values_deinit) struct td_secret_values secrets = { 0 };
	assert_ok(td_secret_values_find(&secrets, (char *[]){ "test", NULL },
					(char *[]){ variable, NULL }));
	AUTO_TRANSCRIPT plain = { 0 };
	struct td_transcript transcript = { 0 };
	assert_ok(td_transcript_read(log, &plain));
	assert_ok(td_redact(&plain, &secrets, &transcript));
	return transcript;
}

static void add_text(struct td_output_log *log, uint64_t writer, const char *text, size_t size)
{
	td_output_log_add_bytes(
		log, (struct td_logged_write){ writer, 0, (uint32_t)size, TD_STDOUT }, text);
}

static void assert_text(const struct td_transcript *transcript, const char *text)
{
	assert_int_equal(transcript->size, strlen(text));
	assert_memory_equal(transcript->bytes, text, strlen(text));
}

static void a_write_that_never_returns_keeps_its_place(void **state)
{
	(void)state;
	static struct td_output_log log;
	const struct td_logged_write write = { 7, 0, TD_INTENT_BYTES + 5, TD_STDERR };
	struct position start = { 0 };
	add_text(&log, 1, "a", 1);
	td_write_intent_end(td_output_log_intend(&log, write, read_pattern, &start));
	assert_non_null(td_output_log_intend(&log, write, read_pattern, &start));
	add_text(&log, 1, "b", 1);
	AUTO_TRANSCRIPT transcript = { 0 };
	assert_ok(td_transcript_read(&log, &transcript));
	assert_int_equal(transcript.pieces.count, 4);
	assert_int_equal(transcript.pieces.items[1].bytes.size, TD_INTENT_BYTES);
	assert_int_equal(transcript.pieces.items[2].omitted_bytes, 5);
}

static void a_secret_is_masked_however_it_is_split(void **state)
{
	(void)state;
	static struct td_output_log log;
	static const char text[] = "a" SECRET SECRET "b\n";
	uint64_t seed = 2;
	for (int round = 0; round < 200; round++) {
		memset(&log, 0, offsetof(struct td_output_log, cells) + 64 * sizeof(*log.cells));
		for (size_t at = 0, size; at < strlen(text); at += size) {
			size = 1 + random_below(&seed, TD_MIN(strlen(text) - at, 12));
			add_text(&log, 1, text + at, size);
			add_text(&log, 2, ".", one_in(&seed, 2));
		}
		AUTO_TRANSCRIPT transcript = redacted(&log, "API_KEY=" SECRET);
		TD_AUTO_WRITER struct td_writer own = { 0 };
		td_vec_each (piece, &transcript.pieces)
			if (piece->tid == 1)
				td_write(&own, piece->bytes.data, piece->bytes.size);
		assert_ok(td_writer_finish(&own));
		assert_string_equal(own.data, "a" TD_MASK TD_MASK "b\n");
	}
}

static void no_part_of_a_secret_stays_at_a_cut(void **state)
{
	(void)state;
	size_t size = HEAD_BYTES + 1024 + TAIL_BYTES, length = sizeof(SECRET) - 1;
	TD_AUTO_FREE char *text = malloc(size);
	TD_AUTO_FREE struct td_output_log *log = aligned_alloc(64, sizeof(*log));
	for (size_t before = 1; before < length; before += 4) {
		memset(log, 0, sizeof(*log));
		memset(text, '.', size);
		memcpy(text + HEAD_BYTES - before, SECRET, length);
		memcpy(text + size - TAIL_BYTES - before, SECRET, length);
		add_text(log, 1, text, size);
		AUTO_TRANSCRIPT transcript = redacted(log, "API_KEY=" SECRET);
		assert_int_equal(transcript.pieces.count, 3);
		assert_int_equal(transcript.pieces.items[1].omitted_bytes, 1024 + length);
		memset(text, '.', size);
		assert_memory_equal(transcript.bytes, text, transcript.size);
	}
}

static void lines_of_a_secret_and_an_unfinished_one_are_masked(void **state)
{
	(void)state;
	static struct td_output_log log;
	static const char text[] = "> first line\r\n> second line\r\nfirs";
	add_text(&log, 1, text, strlen(text));
	AUTO_TRANSCRIPT transcript = redacted(&log, "SSH_KEY=first line\nsecond line\n");
	assert_text(&transcript, "> ***\r\n> ***\r\n***");
}

// As if these were the standard streams. Gives what the command would have as its own.
static void keep(struct td_output_keeper *keeper, int out, int errors, int ret[2])
{
	TD_AUTO_CLOSE int real_out = dup(STDOUT_FILENO), real_errors = dup(STDERR_FILENO);
	dup2(out, STDOUT_FILENO);
	dup2(errors, STDERR_FILENO);
	const struct td_collect_config config = { .command = (char *[]){ "test", NULL } };
	struct td_error *err = td_output_keeper_init(keeper, &config, NULL);
	dup2(real_out, STDOUT_FILENO);
	dup2(real_errors, STDERR_FILENO);
	assert_ok(err);
	td_output_keeper_take_streams(keeper, ret);
}

static void assert_kept(struct td_output_keeper *keeper, const char *text)
{
	AUTO_TRANSCRIPT transcript = { 0 };
	assert_ok(td_output_keeper_read(keeper, &transcript));
	assert_text(&transcript, text);
}

static void assert_arrives(int fd, const char *text)
{
	char got[16] = "";
	assert_int_equal(read(fd, got, sizeof(got) - 1), strlen(text));
	assert_string_equal(got, text);
}

static void a_relay_lasts_as_long_as_its_writers(void **state)
{
	(void)state;
	int ends[2], own[2];
	assert_int_equal(pipe(ends), 0);
	struct td_output_keeper keeper;
	keep(&keeper, ends[1], ends[1], own);
	close(ends[1]);
	fcntl(own[0], F_SETFL, O_NONBLOCK);
	assert_true(fcntl(own[1], F_GETFL) & O_NONBLOCK);
	dprintf(own[0], "a");
	dprintf(own[1], "b");
	assert_kept(&keeper, "ab");
	assert_arrives(ends[0], "ab");

	td_output_keeper_deinit(&keeper);
	close(own[0]);
	dprintf(own[1], "late");
	assert_arrives(ends[0], "late");
	close(own[1]);
	assert_arrives(ends[0], "");
	close(ends[0]);
}

static void a_reader_that_goes_breaks_only_its_own_stream(void **state)
{
	(void)state;
	int ends[2], sockets[2], own[2];
	assert_int_equal(pipe(ends) | socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
	TD_CLEANUP(td_output_keeper_deinit) struct td_output_keeper keeper = { 0 };
	keep(&keeper, ends[1], sockets[1], own);
	TD_AUTO_CLOSE int out = own[0], errors = own[1], reader = sockets[0];
	close(ends[0]), close(ends[1]), close(sockets[1]);
	assert_int_equal(poll(&(struct pollfd){ out }, 1, 30000), 1);
	signal(SIGPIPE, SIG_IGN);
	assert_true(write(out, "a", 1) < 0 && errno == EPIPE);
	assert_int_equal(send(errors, "b", 1, 0), 1);
	assert_arrives(reader, "b");
	assert_kept(&keeper, "b");
}

static void a_file_and_a_terminal_stay_what_they_are(void **state)
{
	(void)state;
	TD_AUTO_CLOSE int file = open(td_temporary_folder(), O_TMPFILE | O_WRONLY, 0600);
	TD_AUTO_CLOSE int terminal = posix_openpt(O_RDWR | O_NOCTTY);
	dprintf(file, "earlier");
	int own[2];
	TD_CLEANUP(td_output_keeper_deinit) struct td_output_keeper keeper = { 0 };
	keep(&keeper, file, terminal, own);
	assert_true(own[0] < 0 && own[1] < 0);
	dprintf(file, "now");
	assert_kept(&keeper, "now");
	assert_non_null(strstr(keeper.trouble->message, "terminal"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bytes_and_gaps_add_up_to_each_stream),
		cmocka_unit_test(a_write_that_never_returns_keeps_its_place),
		cmocka_unit_test(a_secret_is_masked_however_it_is_split),
		cmocka_unit_test(no_part_of_a_secret_stays_at_a_cut),
		cmocka_unit_test(lines_of_a_secret_and_an_unfinished_one_are_masked),
		cmocka_unit_test(a_relay_lasts_as_long_as_its_writers),
		cmocka_unit_test(a_reader_that_goes_breaks_only_its_own_stream),
		cmocka_unit_test(a_file_and_a_terminal_stay_what_they_are),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
