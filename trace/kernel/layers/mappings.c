#include "trace/kernel/layers/mappings.h"

#include <limits.h>
#include <string.h>

#include "trace/kernel/dump/reader.h"
#include "trace/kernel/layers/walk.h"

#define MAX_MAPPINGS 4000000 // of all processes together

// Macros in the kernel, so no type information has them.
#define VM_READ 0x1
#define VM_WRITE 0x2
#define VM_EXEC 0x4
#define VM_MAYSHARE 0x80

// Is built from its end.
struct path {
	char text[PATH_MAX];
	size_t start;
};

static bool is_function(struct td_dump *dump, uint64_t address, const char *name)
{
	const struct td_dump_symbol *symbol = td_dump_symbol(dump, name);
	return symbol && symbol->address == address;
}

static bool prepend(struct path *path, const char *text)
{
	size_t length = strlen(text);
	if (length > path->start)
		return false;
	path->start -= length;
	memcpy(path->text + path->start, text, length);
	return true;
}

static bool prepend_name(struct td_dump_reader *reader, uint64_t dentry, const char *separator,
			 struct path *path)
{
	char name[NAME_MAX + 1];
	td_dump_reader_text(reader, dentry, "dentry.d_name.name", name, sizeof(name));
	return prepend(path, name) && prepend(path, separator);
}

static bool climb(struct td_dump_reader *reader, uint64_t vfsmount, uint64_t dentry,
		  struct path *path)
{
	uint64_t mount = vfsmount - td_dump_reader_offset(reader, "mount.mnt");
	size_t end = path->start;
	for (unsigned steps = 0; steps < PATH_MAX && !reader->error; steps++) {
		uint64_t parent = td_dump_reader_get(reader, dentry, "dentry.d_parent");
		if (dentry == td_dump_reader_get(reader, mount, "mount.mnt.mnt_root")) {
			uint64_t outer = td_dump_reader_get(reader, mount, "mount.mnt_parent");
			if (outer == mount)
				return path->start < end || prepend(path, "/");
			dentry = td_dump_reader_get(reader, mount, "mount.mnt_mountpoint");
			mount = outer;
		} else if (parent == dentry) {
			return true;
		} else if (prepend_name(reader, dentry, "/", path)) {
			dentry = parent;
		} else {
			break;
		}
	}
	return false;
}

static bool build_path(struct td_dump_reader *reader, uint64_t file, struct path *path)
{
	uint64_t dentry = td_dump_reader_get(reader, file, "file.f_path.dentry");
	uint64_t operations = td_dump_reader_get(reader, dentry, "dentry.d_op");
	uint64_t namer =
		operations ? td_dump_reader_get(reader, operations, "dentry_operations.d_dname") :
			     0;
	bool is_root = td_dump_reader_get(reader, dentry, "dentry.d_parent") == dentry;
	if (is_function(reader->dump, namer, "anon_inodefs_dname"))
		return prepend_name(reader, dentry, "anon_inode:", path);
	// Shared memory and the like are in no folder.
	if (namer && is_root)
		return prepend(path, " (deleted)") && prepend_name(reader, dentry, "/", path);
	if (!is_root && !td_dump_reader_get(reader, dentry, "dentry.d_hash.pprev"))
		prepend(path, " (deleted)");
	return climb(reader, td_dump_reader_get(reader, file, "file.f_path.mnt"), dentry, path);
}

struct td_error *td_file_path(struct td_machine *machine, uint64_t file, const char **ret)
{
	uint32_t number = td_map_get(&machine->path_by_file, file);
	if (number == TD_NONE) {
		struct td_dump_reader reader = { machine->dump };
		struct path path = { .start = PATH_MAX - 1 };
		bool has_end = build_path(&reader, file, &path);
		TD_TRY(td_dump_reader_finish(&reader));
		if (!has_end)
			return td_error_new(TD_INVALID, "the path of the file at %#lx has no end",
					    file);
		TD_TRY(td_names_intern(&machine->strings, path.text + path.start, &number));
		TD_TRY(td_map_put(&machine->path_by_file, file, number));
	}
	*ret = machine->strings.list.items[number];
	return NULL;
}

static struct td_error *name_anonymous(struct td_machine *machine, uint64_t mm, uint64_t vma,
				       struct td_machine_mapping *mapping)
{
	struct td_dump_reader reader = { machine->dump };
	uint64_t operations = td_dump_reader_get(&reader, vma, "vm_area_struct.vm_ops");
	uint64_t namer =
		operations ? td_dump_reader_get(&reader, operations, "vm_operations_struct.name") :
			     0;
	if (is_function(machine->dump, namer, "special_mapping_name")) {
		char name[64];
		uint64_t special =
			td_dump_reader_get(&reader, vma, "vm_area_struct.vm_private_data");
		td_dump_reader_text(&reader, special, "vm_special_mapping.name", name,
				    sizeof(name));
		return td_dump_reader_finish(&reader) ?:
			       td_machine_intern(machine, name, &mapping->path);
	}
	uint64_t stack = td_dump_reader_get(&reader, mm, "mm_struct.start_stack");
	if (mapping->start < td_dump_reader_get(&reader, mm, "mm_struct.brk") &&
	    mapping->end > td_dump_reader_get(&reader, mm, "mm_struct.start_brk"))
		mapping->path = "[heap]";
	else if (mapping->start <= stack && stack <= mapping->end)
		mapping->path = "[stack]";
	return td_dump_reader_finish(&reader);
}

static struct td_error *add_mapping(struct td_machine *machine, uint64_t mm, uint64_t vma,
				    struct td_machine_process *process)
{
	struct td_dump_reader reader = { machine->dump };
	uint64_t flags = td_dump_reader_get(&reader, vma, "vm_area_struct.vm_flags");
	struct td_machine_mapping mapping = {
		.start = td_dump_reader_get(&reader, vma, "vm_area_struct.vm_start"),
		.end = td_dump_reader_get(&reader, vma, "vm_area_struct.vm_end"),
		.file = td_dump_reader_get(&reader, vma, "vm_area_struct.vm_file"),
		.permissions = { flags & VM_READ ? 'r' : '-', flags & VM_WRITE ? 'w' : '-',
				 flags & VM_EXEC ? 'x' : '-', flags & VM_MAYSHARE ? 's' : 'p' },
	};
	if (mapping.file)
		mapping.offset = td_dump_reader_get(&reader, vma, "vm_area_struct.vm_pgoff") *
				 TD_DUMP_PAGE_SIZE;
	uint64_t owner = td_dump_reader_get(&reader, vma, "vm_area_struct.vm_mm");
	TD_TRY(td_dump_reader_finish(&reader));
	uint64_t floor = process->mappings.count ? td_vec_last(&process->mappings)->end : 0;
	if (owner != mm || mapping.start < floor || mapping.start >= mapping.end)
		return td_error_new(TD_INVALID, "the mapping at %#lx is damaged", vma);
	TD_TRY(td_vec_push(&process->mappings, mapping));
	struct td_machine_mapping *added = td_vec_last(&process->mappings);
	return mapping.file ? td_file_path(machine, mapping.file, &added->path) :
			      name_anonymous(machine, mm, vma, added);
}

// Before Linux 6.1 they are in a list, by address.
static struct td_error *follow_chain(struct td_dump_reader *reader, uint64_t mm, size_t limit,
				     struct td_addresses *ret)
{
	uint64_t floor = 0;
	for (uint64_t vma = td_dump_reader_get(reader, mm, "mm_struct.mmap"); vma;
	     vma = td_dump_reader_get(reader, vma, "vm_area_struct.vm_next")) {
		uint64_t end = td_dump_reader_get(reader, vma, "vm_area_struct.vm_end");
		TD_TRY(td_dump_reader_finish(reader));
		if (end <= floor || ret->count >= limit)
			return td_error_new(TD_INVALID, "the list is broken at %#lx", vma);
		floor = end;
		TD_TRY(td_vec_push(ret, vma));
	}
	return td_dump_reader_finish(reader);
}

struct td_error *td_mappings_read(struct td_machine *machine, uint64_t mm,
				  struct td_machine_process *process)
{
	struct td_dump_reader reader = { machine->dump };
	TD_AUTO_VEC struct td_addresses areas = { 0 };
	size_t limit = MAX_MAPPINGS - machine->mapping_count;
	if (!limit)
		return td_error_new(TD_TOO_LARGE, "the dump has more than %d mappings",
				    MAX_MAPPINGS);
	struct td_error *first =
		td_dump_has(reader.dump, "mm_struct.mm_mt") ?
			td_walk_maple_tree(machine->dump,
					   mm + td_dump_reader_offset(&reader, "mm_struct.mm_mt"),
					   limit, &areas) :
			follow_chain(&reader, mm, limit, &areas);
	machine->mapping_count += areas.count;
	td_vec_each (vma, &areas) {
		struct td_error *err = add_mapping(machine, mm, *vma, process);
		if (first)
			td_error_free(err);
		else
			first = err;
	}
	return first;
}
