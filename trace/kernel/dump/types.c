// Members by their paths, from either source of types.
#include <string.h>

#include "trace/kernel/dump/internal.h"

#define ABSENT UINT64_MAX

void td_dump_place_member(struct td_dump_member *member, uint64_t bit_offset, uint64_t bit_size)
{
	member->offset = bit_offset / 8;
	member->bit_offset = (uint8_t)(bit_offset % 8);
	member->bit_size = (uint8_t)bit_size;
}

// `names` follow each other, each with its NUL, up to `end`.
static bool descend(struct td_dump *dump, const char *names, const char *end,
		    struct td_dump_type *type)
{
	for (; names < end; names += strlen(names) + 1) {
		uint64_t offset = type->layout.offset;
		if (!dump->type_source->find_member(dump->types, type->id, names, type))
			return false;
		type->layout.offset += offset;
	}
	return true;
}

// Of structures with one name, the first with these members.
static struct td_dump_member resolve(struct td_dump *dump, char *path)
{
	const char *end = strchr(path, '\0');
	for (char *rest = path; rest;)
		strsep(&rest, ".");
	struct td_dump_type type;
	uint32_t cursor = 0;
	while (dump->types && dump->type_source->next_struct(dump->types, path, &cursor, &type))
		if (descend(dump, strchr(path, '\0') + 1, end, &type))
			return type.layout;
	return (struct td_dump_member){ ABSENT };
}

struct td_error *td_dump_member(struct td_dump *dump, const char *path, struct td_dump_member *ret)
{
	uint32_t number = td_names_find(&dump->member_paths, path);
	if (number == TD_NONE) {
		TD_AUTO_FREE char *copy = NULL;
		TD_TRY_ALLOC(copy, strdup(path));
		TD_TRY(td_vec_reserve(&dump->members, 1));
		TD_TRY(td_names_intern(&dump->member_paths, path, &number));
		dump->members.items[dump->members.count++] = resolve(dump, copy);
	}
	if (dump->members.items[number].offset == ABSENT)
		return td_error_new(TD_NOT_FOUND, "the kernel's types have no %s", path);
	*ret = dump->members.items[number];
	return NULL;
}

bool td_dump_has(struct td_dump *dump, const char *path)
{
	struct td_dump_member member;
	TD_CLEANUP(td_error_freep) struct td_error *err = td_dump_member(dump, path, &member);
	return !err;
}

struct td_error *td_dump_enum(struct td_dump *dump, const char *name, int64_t *ret)
{
	if (!dump->types || !dump->type_source->find_enum(dump->types, name, ret))
		return td_error_new(TD_NOT_FOUND, "the kernel's types have no %s", name);
	return NULL;
}
