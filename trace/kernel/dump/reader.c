#include "trace/kernel/dump/reader.h"

#include <inttypes.h>
#include <string.h>

struct td_error *td_dump_reader_finish(struct td_dump_reader *reader)
{
	return TD_TAKE(reader->error);
}

bool td_dump_reader_check(struct td_dump_reader *reader, struct td_error *err)
{
	if (reader->error)
		td_error_free(err);
	else
		reader->error = err;
	return !reader->error;
}

uint64_t td_dump_reader_symbol(struct td_dump_reader *reader, const char *name)
{
	const struct td_dump_symbol *symbol = td_dump_symbol(reader->dump, name);
	if (!symbol)
		td_dump_reader_check(
			reader, td_error_new(TD_NOT_FOUND, "the kernel has no symbol %s", name));
	return symbol && !reader->error ? symbol->address : 0;
}

uint64_t td_dump_reader_per_cpu_offset(struct td_dump_reader *reader, uint32_t cpu)
{
	return td_dump_reader_u64(reader, td_dump_reader_symbol(reader, "__per_cpu_offset") +
						  cpu * sizeof(uint64_t));
}

uint64_t td_dump_reader_enum(struct td_dump_reader *reader, const char *name)
{
	int64_t value = 0;
	if (!reader->error)
		reader->error = td_dump_enum(reader->dump, name, &value);
	return (uint64_t)value;
}

struct td_dump_member td_dump_reader_member(struct td_dump_reader *reader, const char *path)
{
	struct td_dump_member member = { 0 };
	if (!reader->error)
		reader->error = td_dump_member(reader->dump, path, &member);
	return member;
}

uint64_t td_dump_reader_offset(struct td_dump_reader *reader, const char *path)
{
	return td_dump_reader_member(reader, path).offset;
}

uint64_t td_dump_reader_size(struct td_dump_reader *reader, const char *path)
{
	return td_dump_reader_member(reader, path).size;
}

static uint64_t read_integer(struct td_dump_reader *reader, uint64_t address, size_t size)
{
	uint64_t value = 0;
	if (!reader->error)
		reader->error = td_dump_read(reader->dump, address, &value, size);
	return reader->error ? 0 : value;
}

uint32_t td_dump_reader_u32(struct td_dump_reader *reader, uint64_t address)
{
	return (uint32_t)read_integer(reader, address, sizeof(uint32_t));
}

uint64_t td_dump_reader_u64(struct td_dump_reader *reader, uint64_t address)
{
	return read_integer(reader, address, sizeof(uint64_t));
}

uint64_t td_dump_reader_get(struct td_dump_reader *reader, uint64_t base, const char *path)
{
	struct td_dump_member member = td_dump_reader_member(reader, path);
	uint64_t bits = member.bit_size ?: 8 * TD_MIN(member.size, 9);
	uint64_t end = member.bit_offset + bits;
	if (!bits || end > 64) {
		td_dump_reader_check(reader, td_error_new(TD_INVALID, "%s is not a number", path));
		return 0;
	}
	uint64_t value = read_integer(reader, base + member.offset, (end + 7) / 8) << (64 - end);
	return member.is_signed ? (uint64_t)((int64_t)value >> (64 - bits)) : value >> (64 - bits);
}

char *td_dump_reader_string(struct td_dump_reader *reader, uint64_t address, char *text,
			    size_t size)
{
	// Never past the page in which it ends: the next may be absent.
	for (size_t done = 0, part; done < size - 1 && !reader->error; done += part) {
		part = TD_DUMP_PAGE_SIZE - (address + done) % TD_DUMP_PAGE_SIZE;
		part = TD_MIN(part, size - 1 - done);
		reader->error = td_dump_read(reader->dump, address + done, text + done, part);
		if (!reader->error && memchr(text + done, '\0', part))
			break;
	}
	text[reader->error ? 0 : size - 1] = '\0';
	return text;
}

char *td_dump_reader_text(struct td_dump_reader *reader, uint64_t base, const char *path,
			  char *text, size_t size)
{
	struct td_dump_member member = td_dump_reader_member(reader, path);
	if (member.count)
		return td_dump_reader_string(reader, base + member.offset, text,
					     TD_MIN(size - 1, member.count) + 1);
	uint64_t address = td_dump_reader_get(reader, base, path);
	return td_dump_reader_string(reader, address, text, address ? size : 1);
}

struct td_list_walk td_dump_reader_list(struct td_dump_reader *reader, uint64_t head,
					const char *path, uint64_t limit)
{
	return (struct td_list_walk){ .head = head,
				      .node = head,
				      .offset = td_dump_reader_offset(reader, path),
				      .limit = limit,
				      .path = path,
				      .link = "list_head.next" };
}

struct td_list_walk td_dump_reader_list_backwards(struct td_dump_reader *reader, uint64_t head,
						  const char *path, uint64_t limit)
{
	struct td_list_walk walk = td_dump_reader_list(reader, head, path, limit);
	walk.link = "list_head.prev";
	return walk;
}

bool td_dump_reader_next(struct td_dump_reader *reader, struct td_list_walk *walk)
{
	walk->node = td_dump_reader_get(reader, walk->node, walk->link);
	if (reader->error || walk->node == walk->head)
		return false;
	if (!walk->node || walk->node == walk->landmark)
		return td_dump_reader_check(
			reader, td_error_new(TD_INVALID, "the list of %s is damaged", walk->path));
	if (++walk->count > walk->limit)
		return td_dump_reader_check(reader, td_error_new(TD_TOO_LARGE,
								 "the list of %s has over %" PRIu64
								 " entries",
								 walk->path, walk->limit));
	// Brent's way to find a loop.
	if (!(walk->count & (walk->count - 1)))
		walk->landmark = walk->node;
	walk->entry = walk->node - walk->offset;
	return true;
}
