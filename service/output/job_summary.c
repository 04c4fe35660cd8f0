#include "service/output/job_summary.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/writer.h"

// GitHub drops the whole of a summary of over 1 MiB. The job's own steps may add to it too.
#define DETAILED_BYTES ((size_t)700 << 10)
#define FULL_BYTES ((size_t)1000 << 10)
#define FULL_NOTICE "\n**More tests failed than this page can hold: see the log.**\n"
#define MAX_TITLE_BYTES 200
#define LOCK_TRIES 200
#define LOCK_PAUSE_MS 10

// Backticks that nothing in `text` can close.
static void write_fence(const char *text, size_t least, struct td_writer *out)
{
	for (const char *c = text; (c = strchr(c, '`')); c += strspn(c, "`"))
		least = TD_MAX(least, strspn(c, "`") + 1);
	while (least--)
		td_write_char(out, '`');
}

// Only in a code span does GitHub make nothing of addresses, mentions and emoji.
static void write_code(const char *text, struct td_writer *out)
{
	const char *padding = strchr(text, '`') ? " " : "";
	write_fence(text, 1, out);
	td_write_text(out, padding);
	td_write_printable(out, text);
	td_write_text(out, padding);
	write_fence(text, 1, out);
}

static void write_url(const char *url, struct td_writer *out)
{
	for (const unsigned char *c = (const unsigned char *)url; *c; c++)
		if (*c < 0x80 && (isalnum(*c) || strchr("#%-./:[]_~", *c)))
			td_write(out, c, 1);
		else
			td_writef(out, "%%%02X", *c);
}

static struct td_error *write_brief(const struct td_job_failure *failure, struct td_writer *out)
{
	TD_AUTO_FREE char *title = NULL;
	TD_TRY_ALLOC(title, td_shortened(failure->title, MAX_TITLE_BYTES));
	td_write_text(out, "\n### ");
	write_code(title, out);
	td_writef(out, " %s\n\n", failure->ending);
	if (failure->remark)
		td_writef(out, "%s\n", failure->remark);
	if (failure->link) {
		td_write_text(out, "[Open the trace](");
		write_url(failure->link, out);
		td_write_text(out, ")\n");
	} else if (failure->folder) {
		td_write_text(out, "The trace is not on a server, but in ");
		write_code(failure->folder, out);
		td_write_text(out, ".\n");
	} else {
		td_write_text(out, "There is no trace: the log says why.\n");
	}
	return NULL;
}

static void write_block(const char *lines, struct td_writer *out)
{
	td_write_char(out, '\n');
	write_fence(lines, 3, out);
	td_writef(out, "text\n%s", lines);
	write_fence(lines, 3, out);
	td_write_char(out, '\n');
}

// The lock only keeps the size exact, so one that is never given up is not waited for.
static void lock(int fd)
{
	for (int i = 0; i < LOCK_TRIES && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
	     i++)
		poll(NULL, 0, LOCK_PAUSE_MS);
}

struct td_error *td_job_summary_append(const char *path, const struct td_job_failure *failure)
{
	TD_AUTO_WRITER struct td_writer text = { 0 };
	TD_TRY(write_brief(failure, &text));
	size_t brief_size = text.size;
	if (failure->explanation && *failure->explanation)
		write_block(failure->explanation, &text);
	TD_TRY(td_writer_finish(&text));

	TD_AUTO_CLOSE int fd =
		open(path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0666);
	if (fd < 0)
		return td_error_os("cannot open it");
	lock(fd);
	struct stat st;
	if (fstat(fd, &st) < 0)
		return td_error_os("cannot find its size");
	size_t used = (size_t)st.st_size;
	if (used >= FULL_BYTES)
		return NULL;
	text.size = used + text.size <= DETAILED_BYTES ? text.size : brief_size;
	if (used + text.size >= FULL_BYTES)
		td_write_text(&text, FULL_NOTICE);
	TD_TRY(td_writer_finish(&text));
	TD_TRY(td_write_all(fd, text.data, text.size));
	return close(td_take_fd(&fd)) < 0 ? td_error_os("cannot write it") : NULL;
}
