// Answers the one reference of the static snappy and its C++ run-time that glibc 2.34 cannot.
#include <dlfcn.h>

// The unwinder asks for frames' tables. Snappy is called from C, so an exception would end the
// program even if they were found.
int _dl_find_object(void *address, struct dl_find_object *result)
{
	(void)address, (void)result;
	return -1;
}
