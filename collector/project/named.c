#include "collector/project/named.h"

#include <string.h>

#include "base/text.h"
#include "trace/symbols/lines.h"
#include "trace/symbols/units.h"

struct reader {
	const struct td_intervals *ran;
	struct td_named_files *files;
	const struct td_units *units;
};

// Code that the linker discarded is still described, at address 0.
static bool has_run(const struct td_intervals *ran, Dwarf_Die *unit)
{
	Dwarf_Addr base, start, end;
	for (ptrdiff_t next = 0; (next = dwarf_ranges(unit, next, &base, &start, &end)) > 0;) {
		size_t i = td_intervals_search(ran, start);
		if (start && i < ran->count && ran->items[i].start < end)
			return true;
	}
	return false;
}

static size_t measure_folder(const char *folder, const char *path)
{
	while (td_starts_with(folder, "./"))
		folder += 2;
	size_t length = strlen(folder);
	return length && td_starts_with(path, folder) && path[length] == '/' ? length + 1 : 0;
}

static struct td_error *find_file(struct td_named_files *files, const char *folder,
				  const char *path, struct td_named_file **ret)
{
	uint32_t number = 0;
	TD_TRY(td_names_intern(&files->paths, path, &number));
	if (number == files->list.count)
		TD_TRY(td_vec_push(&files->list,
				   (struct td_named_file){ files->paths.list.items[number],
							   measure_folder(folder, path) }));
	*ret = &files->list.items[number];
	return NULL;
}

static struct td_error *read_unit(void *context, Dwarf_Die *unit)
{
	const struct reader *reader = context;
	struct td_named_files *files = reader->files;
	bool unit_has_run = has_run(reader->ran, unit);
	const char *folder = td_die_string(unit, DW_AT_comp_dir) ?: "";
	TD_CLEANUP(td_line_table_closep) struct td_line_table *table = NULL;
	TD_TRY(td_units_open_table(reader->units, unit, &table));
	for (uint64_t i = 0; i < td_line_table_file_count(table); i++) {
		const char *path = NULL;
		struct td_named_file *file = NULL;
		TD_TRY(td_line_table_path(table, i, &path));
		if (!path)
			continue;
		TD_TRY(find_file(files, folder, path, &file));
		const uint8_t *md5 = td_line_table_md5(table, i);
		if (md5 && (!file->has_md5 || (unit_has_run && !file->has_run)))
			memcpy(file->md5, md5, sizeof(file->md5));
		file->has_md5 |= md5 != NULL;
		file->has_run |= unit_has_run;
	}
	return NULL;
}

static struct td_error *take_range(void *context, const struct td_line_range *range)
{
	struct td_named_file *file = NULL;
	TD_TRY(find_file(context, "", range->file, &file));
	file->has_run = true;
	return NULL;
}

// Go's table has no list of a package's files, so those of the code that ran are taken.
static struct td_error *read_go_table(struct td_elf *elf, const struct td_intervals *ran,
				      struct td_named_files *files)
{
	TD_AUTO_VEC TD_VEC(struct td_address_range) wanted = { 0 };
	td_vec_each (interval, ran)
		TD_TRY(td_vec_push(&wanted,
				   (struct td_address_range){ interval->start, interval->end }));
	return td_lines_visit(elf, wanted.items, wanted.count,
			      &(struct td_line_visitor){ take_range, files });
}

struct td_error *td_named_files_read(struct td_elf *elf, struct td_supplements *supplements,
				     const struct td_intervals *ran, struct td_named_files *files)
{
	if (!elf->has_debug_info)
		return read_go_table(elf, ran, files);
	TD_CLEANUP(td_units_close) struct td_units units = { 0 };
	TD_TRY(td_units_open(&units, elf, supplements));
	struct reader reader = { ran, files, &units };
	return td_units_visit(&units, &(struct td_unit_visitor){ read_unit, &reader });
}

void td_named_files_deinit(struct td_named_files *files)
{
	td_vec_each (file, &files->list)
		free(file->real_path);
	td_vec_free(&files->list);
	td_names_deinit(&files->paths);
}
