// Modules and mappings, from LLDB's lists and from the table that says what those cannot.
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "trace/bundle/reader.h"
#include "trace/symbols/elf.h"
#include "trace/symbols/supplements.h"

uint64_t td_module_hash(const struct td_module *module)
{
	const char *parts[] = { module->system_path, module->build_id, module->file,
				module->debug_file };
	uint64_t hash = 0;
	for (size_t i = 0; i < TD_COUNT(parts); i++)
		hash = hash * 31 + (parts[i] ? td_map_hash(parts[i], strlen(parts[i])) : 0);
	return hash;
}

static bool modules_equal(const struct td_module *a, const struct td_module *b)
{
	return td_text_equal(a->system_path, b->system_path) &&
	       td_text_equal(a->build_id, b->build_id) && td_text_equal(a->file, b->file) &&
	       td_text_equal(a->debug_file, b->debug_file);
}

static char *read_uuid(struct td_field field)
{
	TD_AUTO_FREE char *id = td_field_copy(field);
	if (!id)
		return NULL;
	size_t length = 0;
	for (const char *c = id; *c; c++)
		if (*c != '-')
			id[length++] = (char)tolower((uint8_t)*c);
	id[length] = '\0';
	// LLDB writes an empty uuid, or zeros, where it knows none.
	if (strspn(id, "0") == length)
		return NULL;
	if (strspn(id, "0123456789abcdef") == length && length % 2 == 0 &&
	    length / 2 <= TD_BUILD_ID_MAX_BYTES)
		return TD_TAKE(id);
	td_field_fault(field, "expected a build id: pairs of hex digits, with or without dashes");
	return NULL;
}

static char *read_path(struct td_field field)
{
	TD_AUTO_FREE char *path = td_field_copy(field);
	return path && *path ? TD_TAKE(path) : NULL;
}

// Takes the module's strings over. Returns its index, or TD_NONE without memory.
static uint32_t add_module(struct td_reader *reader, struct td_field object,
			   struct td_module module, bool may_merge)
{
	__auto_type modules = &reader->bundle.modules;
	uint64_t hash = td_module_hash(&module);
	uint32_t index = may_merge ? td_map_get(&reader->modules_by_hash, hash) : TD_NONE;
	if (index != TD_NONE && !modules_equal(&modules->items[index], &module))
		index = TD_NONE;
	if (index == TD_NONE && td_faults_ok(object.faults, td_vec_push(modules, module))) {
		index = (uint32_t)modules->count - 1;
		td_faults_ok(object.faults, td_map_put(&reader->modules_by_hash, hash, index));
	} else {
		td_module_deinit(&module);
	}
	struct td_module_use use = { index, object.pointer };
	if (index != TD_NONE && !reader->is_stored)
		td_faults_ok(object.faults, td_vec_push(&reader->module_uses, use));
	return index;
}

static struct td_module read_module(struct td_reader *reader, struct td_field object,
				    struct td_field extension)
{
	struct td_module module = { 0 };
	module.system_path = td_field_copy(td_field_required(object, "systemPath"));
	module.file = read_path(td_reader_optional(reader, object, "file"));
	module.build_id = read_uuid(td_reader_optional(reader, object, "uuid"));
	module.debug_file = read_path(td_field_optional(extension, "debugFile"));
	return module;
}

void td_read_module_table(struct td_reader *reader, struct td_field extension)
{
	struct td_field table = td_field_optional(extension, "modules");
	for (size_t i = 0, count = td_field_length(table); i < count; i++) {
		struct td_field object = td_field_object(td_field_item(table, i));
		add_module(reader, object, read_module(reader, object, object), false);
	}
	reader->table_size = reader->bundle.modules.count;
}

void td_read_supplements(struct td_reader *reader, struct td_field array)
{
	__auto_type supplements = &reader->bundle.supplements;
	size_t count = td_field_length(array);
	if (count > TD_MAX_SUPPLEMENTS && !reader->is_stored)
		td_field_fault(array, "there are %zu items, and the limit is %d", count,
			       TD_MAX_SUPPLEMENTS);
	else
		td_faults_ok(array.faults, td_vec_resize(supplements, count));
	for (size_t i = 0; i < supplements->count; i++) {
		struct td_field object = td_field_object(td_field_item(array, i));
		supplements->items[i].build_id = read_uuid(td_field_optional(object, "uuid"));
		supplements->items[i].debug_file = read_path(td_field_optional(object, "file"));
	}
}

static struct td_mapping read_mapping(const struct td_reader *reader, struct td_field object)
{
	struct td_mapping mapping = { 0 };
	struct td_field module = td_field_required(object, "module");
	uint64_t index = 0;
	if (td_field_integer(module, 0, UINT32_MAX, &index) && index >= reader->table_size)
		td_field_fault(module, "/tracedepot/modules has no item %" PRIu64, index);
	mapping.module = (uint32_t)index;

	struct td_field length = td_field_optional(object, "length");
	struct td_field until = td_field_optional(object, "untilTsc");
	td_field_address(td_field_required(object, "address"), &mapping.address);
	td_field_address(length, &mapping.length);
	td_field_address(td_field_optional(object, "fileOffset"), &mapping.file_offset);
	td_field_address(td_field_optional(object, "fromTsc"), &mapping.from_tsc);
	td_field_address(until, &mapping.until_tsc);
	if (reader->is_stored)
		return mapping;
	if (mapping.length > UINT64_MAX - TD_MAX(mapping.address, mapping.file_offset))
		td_field_fault(length, "the mapping runs past 2^64");
	if (mapping.until_tsc && mapping.until_tsc < mapping.from_tsc)
		td_field_fault(until, "the mapping ends before \"fromTsc\"");
	return mapping;
}

void td_read_mappings(struct td_reader *reader, struct td_field array, struct td_space *space)
{
	td_faults_ok(array.faults, td_vec_resize(&space->mappings, td_field_length(array)));
	for (size_t i = 0; i < space->mappings.count; i++)
		space->mappings.items[i] =
			read_mapping(reader, td_field_object(td_field_item(array, i)));
}

// Whether an entry of LLDB's only restates one of the space's first `count` mappings. An edit to
// its address alone would have no effect, so that is a fault.
static bool restates_mapping(struct td_field object, const uint64_t *address,
			     const struct td_space *space, size_t count)
{
	struct td_field link = td_field_optional(td_field_extension(object), "mapping");
	uint64_t index;
	if (!td_field_integer(link, 0, UINT32_MAX, &index))
		return link.value;
	if (index >= count) {
		td_field_fault(link, "there is no mapping %" PRIu64 "; remove this key", index);
		return true;
	}
	const struct td_mapping *mapping = &space->mappings.items[index];
	if (address && !mapping->length && mapping->address != *address)
		td_field_fault(td_field_optional(object, "loadAddress"),
			       "mapping %" PRIu64 " under \"tracedepot\" has the address 0x%" PRIx64
			       "; change both",
			       index, mapping->address);
	return true;
}

// The same object for a second look, which repeats no fault.
static struct td_field quiet_extension(struct td_field object)
{
	struct td_field extension = td_field_optional(object, "tracedepot");
	extension.value = td_get_member(object.value, "tracedepot", json_type_object);
	return extension;
}

void td_read_process_modules(struct td_reader *reader, struct td_field array,
			     struct td_space *space)
{
	size_t from_table = space->mappings.count;
	for (size_t i = 0, count = td_field_length(array); i < count; i++) {
		struct td_field object = td_field_object(td_field_item(array, i));
		struct td_module module = read_module(reader, object, quiet_extension(object));
		struct td_mapping mapping = { 0 };
		bool is_placed = td_reader_address(reader, td_field_required(object, "loadAddress"),
						   &mapping.address);
		if (restates_mapping(object, is_placed ? &mapping.address : NULL, space,
				     from_table)) {
			td_module_deinit(&module);
			continue;
		}
		mapping.module = add_module(reader, object, module, true);
		td_faults_ok(array.faults, td_vec_push(&space->mappings, mapping));
	}
}

void td_read_kernel_image(struct td_reader *reader, struct td_field kernel)
{
	if (!kernel.value)
		return;
	struct td_space *space = &reader->bundle.kernel;
	struct td_field extension = quiet_extension(kernel);
	struct td_field file = td_field_required(kernel, "file");
	bool has_file = td_field_text(file);
	struct td_mapping mapping = { .address = TD_DEFAULT_KERNEL_ADDRESS };
	td_reader_address(reader, td_reader_optional(reader, kernel, "loadAddress"),
			  &mapping.address);
	if (restates_mapping(kernel, &mapping.address, space, space->mappings.count) ||
	    td_field_bool(td_field_optional(extension, "placeholder")) || !has_file)
		return;

	struct td_field system_path = td_field_optional(extension, "systemPath");
	struct td_module module = { 0 };
	module.system_path = td_field_copy(system_path.value ? system_path : file);
	module.file = read_path(file);
	module.build_id = read_uuid(td_field_optional(extension, "uuid"));
	module.debug_file = read_path(td_field_optional(extension, "debugFile"));
	mapping.module = add_module(reader, kernel, module, true);
	if (!td_faults_ok(kernel.faults, td_vec_push(&space->mappings, mapping)))
		return;
	memmove(space->mappings.items + 1, space->mappings.items,
		(space->mappings.count - 1) * sizeof(mapping));
	space->mappings.items[0] = mapping;
}
