#include "service/output/progress.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"
#include "service/output/print.h"

#define REDRAW_MS 100
#define WIPE_LINE "\r\033[K"

// A line that wraps could not be wiped.
static int usable_columns(void)
{
	struct winsize size = { 0 };
	return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col - 1 : 79;
}

static void draw(const struct td_progress *progress)
{
	static const char full[] = "########################";
	const int width = sizeof(full) - 1;
	char bar[64] = "", line[128];
	if (progress->total_bytes) {
		double part = (double)TD_MIN(progress->done_bytes, progress->total_bytes) /
			      (double)progress->total_bytes;
		snprintf(bar, sizeof(bar), " [%-*.*s] %3d%%", width, (int)(part * width), full,
			 (int)(part * 100));
	}
	uint64_t elapsed_ms = TD_MAX(progress->drawn_ms - progress->started_ms, REDRAW_MS);
	snprintf(line, sizeof(line), "%s%s  %s  %s/s", progress->verb, bar,
		 td_format_size(progress->done_bytes).text,
		 td_format_size(progress->done_bytes * 1000 / elapsed_ms).text);
	fprintf(stderr, WIPE_LINE "%.*s", usable_columns(), line);
}

struct td_progress td_progress_begin(const char *verb, uint64_t total_bytes)
{
	return (struct td_progress){
		.verb = verb,
		.total_bytes = total_bytes,
		.started_ms = td_monotonic_ms(),
		.is_visible = !td_print_is_held() && isatty(STDERR_FILENO) &&
			      !td_text_equal(getenv("TERM"), "dumb"),
	};
}

void td_progress_add(struct td_progress *progress, uint64_t bytes)
{
	progress->done_bytes += bytes;
	if (progress->is_visible && td_monotonic_ms() - progress->drawn_ms >= REDRAW_MS) {
		progress->drawn_ms = td_monotonic_ms();
		draw(progress);
	}
}

void td_progress_end(struct td_progress *progress)
{
	if (progress->drawn_ms)
		fputs(WIPE_LINE, stderr);
}
