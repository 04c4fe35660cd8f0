#include "trace/symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "base/text.h"

#define MAX_NAME_BYTES 16384

bool td_symbol_is_mangled(const char *symbol)
{
	return td_starts_with(symbol, "_Z") || td_starts_with(symbol, "_R");
}

// These two return the length that is left, which is `length` if there is nothing to remove.
static size_t without_word(const char *symbol, size_t length, const char *word)
{
	size_t size = strlen(word);
	return length > size && memcmp(symbol + length - size, word, size) == 0 ? length - size :
										  length;
}

static size_t without_numbered_word(const char *symbol, size_t length, const char *word)
{
	size_t digits = length;
	while (digits && symbol[digits - 1] >= '0' && symbol[digits - 1] <= '9')
		digits--;
	size_t left = without_word(symbol, digits, word);
	return left < digits && digits < length ? left : length;
}

size_t td_symbol_cold_parent_length(const char *symbol)
{
	size_t length = strlen(symbol);
	size_t left = TD_MIN(without_word(symbol, length, ".cold"),
			     without_numbered_word(symbol, length, ".cold."));
	return left < length ? left : 0;
}

// Only suffixes that compilers are known to add: in Go, dots are part of the name.
static size_t without_suffixes(const char *symbol, size_t length)
{
	static const char *const words[] = { ".isra.",	      ".constprop.", ".part.",
					     ".cold.",	      ".lto_priv.",  ".llvm.",
					     ".specialized.", ".__uniq." };
	for (size_t before = 0; before != length;) {
		before = length;
		length = without_word(symbol, length, ".localalias");
		length = without_word(symbol, length, ".cold");
		for (size_t i = 0; i < TD_COUNT(words); i++)
			length = without_numbered_word(symbol, length, words[i]);
	}
	return length;
}

struct name {
	char text[MAX_NAME_BYTES];
	size_t length;
	jmp_buf too_long;
};

// A symbol may repeat its own parts, so that 300 bytes stand for gigabytes. The callback has no
// other way to stop the demangler, which keeps its state on the stack.
static void append(const char *piece, size_t size, void *context)
{
	struct name *name = context;
	if (size > sizeof(name->text) - name->length)
		longjmp(name->too_long, 1);
	memcpy(name->text + name->length, piece, size);
	name->length += size;
}

static bool demangle(const char *symbol, struct name *name)
{
	if (setjmp(name->too_long))
		return false;
	// Rust's older symbols are valid C++ too, but for the hash at their end.
	name->length = 0;
	if (rust_demangle_callback(symbol, DMGL_NO_OPTS, append, name))
		return true;
	name->length = 0;
	return cplus_demangle_v3_callback(symbol, DMGL_NO_OPTS, append, name);
}

char *td_symbol_demangle(const char *symbol)
{
	// A name with spaces is a runtime's. It has no version, but may have a path with an "@".
	size_t length = strchr(symbol, ' ') ? strlen(symbol) : strcspn(symbol, "@");
	TD_AUTO_FREE char *plain = strndup(symbol, without_suffixes(symbol, length));
	struct name name;
	if (plain && td_symbol_is_mangled(plain) && demangle(plain, &name))
		return strndup(name.text, name.length);
	return TD_TAKE(plain);
}
