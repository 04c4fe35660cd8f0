#include "store/model/build_id.h"

#include <ctype.h>

bool td_build_id_parse(const char *text, struct td_build_id *ret)
{
	struct td_build_id id = { 0 };
	size_t digits = 0;
	for (; *text; text++) {
		if (*text == '-')
			continue;
		if (!isxdigit((unsigned char)*text) || digits == sizeof(id.hex) - 1)
			return false;
		id.hex[digits++] = (char)tolower((unsigned char)*text);
	}
	if (!digits || digits % 2)
		return false;
	*ret = id;
	return true;
}
