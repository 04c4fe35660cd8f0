// Answers two references of the static libarchive, which would cost the client dearly.
#include <archive.h>
#include <stdlib.h>
#include <sys/random.h>

// We write no xar, and the real one needs libxml2.
int archive_write_set_format_xar(struct archive *archive)
{
	archive_set_error(archive, -1, "this build cannot write xar");
	return ARCHIVE_FATAL;
}

// glibc has it since 2.36. libarchive asks for a few bytes, to encrypt a zip file.
void arc4random_buf(void *buf, size_t size)
{
	if (getentropy(buf, size) < 0)
		abort();
}
