#include "collector/translator/perf_map.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/writer.h"

#define MAX_FILE_BYTES (256 << 20)
#define MAX_NAME_BYTES 1024
#define MAX_ALTERNATIVES 3

// "START SIZE name", with the numbers in hex.
static struct td_error *add_line(struct td_perf_map *map, const char *line)
{
	char *after_start, *after_size;
	uint64_t start = strtoull(line, &after_start, 16);
	uint64_t size = strtoull(after_start, &after_size, 16);
	const char *name = after_size + strspn(after_size, " \t");
	size_t length = strcspn(name, "\r");
	if (name == after_size || !length || start + size <= start)
		return NULL;
	TD_TRY(td_vec_reserve(&map->symbols, 1));
	struct td_perf_symbol symbol = { start, start + size };
	TD_TRY_ALLOC(symbol.name, strndup(name, TD_MIN(length, (size_t)MAX_NAME_BYTES)));
	map->symbols.items[map->symbols.count++] = symbol;
	return NULL;
}

static bool is_of_this_run(const struct stat *status, struct timespec since)
{
	int age = TD_COMPARE(since.tv_sec, status->st_mtim.tv_sec) ?:
			  TD_COMPARE(since.tv_nsec, status->st_mtim.tv_nsec);
	return S_ISREG(status->st_mode) && age <= 0 && (!geteuid() || status->st_uid == geteuid());
}

struct td_error *td_perf_map_read(struct td_perf_map *map, uint32_t pid, struct timespec since)
{
	char path[sizeof("/tmp/perf-4294967295.map")];
	snprintf(path, sizeof(path), "/tmp/perf-%u.map", pid);
	TD_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) < 0 || !is_of_this_run(&status, since))
		return NULL;
	// It is not mapped, as the process may still cut it short.
	size_t size = (size_t)TD_MIN(status.st_size, (off_t)MAX_FILE_BYTES);
	TD_AUTO_FREE char *text = NULL;
	TD_TRY_ALLOC(text, malloc(size + 1));
	TD_TRY(td_error_wrap(td_read_all(fd, text, size, &size), "%s", path));
	// A last line without its end may be half written.
	for (char *line = text, *end; (end = memchr(line, '\n', size - (size_t)(line - text)));
	     line = end + 1) {
		*end = '\0';
		TD_TRY(add_line(map, line));
	}
	return NULL;
}

static int compare_symbols(const void *left, const void *right)
{
	const struct td_perf_symbol *a = left, *b = right;
	return TD_COMPARE(a->start, b->start) ?: strcmp(a->name, b->name);
}

static struct td_error *join_names(const struct td_perf_symbol *symbols, size_t count, char **ret)
{
	TD_AUTO_WRITER struct td_writer text = { 0 };
	const char *names[MAX_ALTERNATIVES + 1];
	size_t named = 0;
	for (size_t i = 0; i < count && named < TD_COUNT(names); i++) {
		bool is_new = true;
		for (size_t j = 0; j < named; j++)
			is_new &= !td_text_equal(names[j], symbols[i].name);
		if (!is_new)
			continue;
		td_writef(&text, "%s%s", named ? " or " : "",
			  named < MAX_ALTERNATIVES ? symbols[i].name : "another");
		names[named++] = symbols[i].name;
	}
	TD_TRY(td_writer_finish(&text));
	TD_TRY_ALLOC(*ret, strdup(text.data));
	return NULL;
}

struct td_error *td_perf_map_flatten(struct td_perf_map *map)
{
	TD_CLEANUP(td_perf_map_deinit) struct td_perf_map old = *map;
	*map = (struct td_perf_map){ 0 };
	td_vec_sort(&old.symbols, compare_symbols);
	const struct td_perf_symbol *all = old.symbols.items;
	for (size_t first = 0, next = 0; first < old.symbols.count; first = next) {
		struct td_perf_symbol joined = { all[first].start, all[first].end };
		for (; next < old.symbols.count && all[next].start < joined.end; next++)
			joined.end = TD_MAX(joined.end, all[next].end);
		TD_TRY(td_vec_push(&map->symbols, joined));
		TD_TRY(join_names(&all[first], next - first, &td_vec_last(&map->symbols)->name));
	}
	return NULL;
}

void td_perf_map_deinit(struct td_perf_map *map)
{
	td_vec_each (symbol, &map->symbols)
		free(symbol->name);
	td_vec_free(&map->symbols);
}
