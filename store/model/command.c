#include "store/model/command.h"

#include "base/text.h"
#include "base/vec.h"

// What may stand before and after a path within a word, as in "--log=/tmp/x" or a shell's script.
#define DELIMITERS " \t\n=:,;'\"()<>|&"
#define CARGO_HASH_DIGITS 16
#define MIN_RANDOM_LETTERS 6
// Paths that share only "/tmp" or "/home" have nothing to do with each other.
#define MIN_SHARED_FOLDERS 2

// As mktemp, Python and Rust's tempfile name them.
static bool is_temporary(const char *name, size_t length)
{
	size_t prefix = (*name == '.') + strlen("tmp");
	return length >= prefix + MIN_RANDOM_LETTERS &&
	       td_starts_with(name + (*name == '.'), "tmp");
}

static size_t length_without_hash(const char *name, size_t length)
{
	if (length <= CARGO_HASH_DIGITS + 1)
		return length;
	const char *dash = name + length - CARGO_HASH_DIGITS - 1;
	return *dash == '-' && strspn(dash + 1, "0123456789abcdef") >= CARGO_HASH_DIGITS ?
		       (size_t)(dash - name) :
		       length;
}

static void write_relative(const char *path, struct td_writer *out)
{
	for (const char *separator = ""; *path; path += *path == '/') {
		size_t length = strcspn(path, "/");
		if (length > 1 || (length && *path != '.')) {
			td_write_text(out, separator);
			if (is_temporary(path, length))
				td_write_char(out, '*');
			else
				td_write(out, path, length_without_hash(path, length));
			separator = "/";
		}
		path += length;
	}
}

// A path near the working directory is written as seen from there. Of any other, which is the
// system's or a temporary one, only the base name counts.
static void write_absolute(const char *path, const char *directory, struct td_writer *out)
{
	const char *rest = path;
	size_t shared = 0;
	while (*directory == '/' && *rest == '/') {
		size_t length = 1 + strcspn(directory + 1, "/");
		if (length != 1 + strcspn(rest + 1, "/") || strncmp(directory, rest, length) != 0)
			break;
		directory += length;
		rest += length;
		shared++;
	}
	if (shared < (*directory ? MIN_SHARED_FOLDERS : 1)) {
		write_relative(td_base_name(path), out);
		return;
	}
	for (; *directory; directory++)
		if (*directory == '/')
			td_write_text(out, "../");
	write_relative(rest, out);
}

static struct td_error *write_word(const char *word, const char *directory, struct td_writer *out)
{
	while (*word) {
		TD_AUTO_FREE char *part = NULL;
		TD_TRY_ALLOC(part, strndup(word, strcspn(word, DELIMITERS)));
		// Two slashes begin a URL's host, or a label of Bazel's.
		if (!strchr(part, '/') || td_starts_with(part, "//"))
			td_write_text(out, part);
		else if (*part == '/')
			write_absolute(part, directory, out);
		else
			write_relative(part, out);
		word += strlen(part);
		if (*word)
			td_write_char(out, *word++);
	}
	return NULL;
}

struct td_error *td_command_write_essence(const struct td_recording *recording,
					  struct td_writer *out)
{
	const char *directory = recording->directory ?: "";
	td_vec_each (word, &recording->command) {
		// A word that is the path of the program may have any character.
		if (word == recording->command.items && **word == '/')
			write_absolute(*word, directory, out);
		else
			TD_TRY(write_word(*word, directory, out));
		td_write_char(out, '\0');
	}
	return NULL;
}

const char *td_command_launcher(const struct td_recording *recording)
{
	if (!recording->command.count)
		return NULL;
	const char *program = recording->command.items[0];
	bool is_system = !strchr(program, '/') || td_starts_with(program, "/bin/") ||
			 td_starts_with(program, "/usr/");
	return is_system ? td_base_name(program) : NULL;
}
