#include "tests/unit/kit/key_files.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/text.h"
#include "tests/unit/kit/switch_records.h"

static struct td_error *open_key(void *context, const char *key, int *ret_fd)
{
	(void)context;
	if (td_text_equal(key, "absent"))
		return td_error_new(TD_NOT_FOUND, "no such blob");
	if (td_text_equal(key, OWN_PROGRAM)) {
		*ret_fd = open(key, O_RDONLY | O_CLOEXEC);
		return NULL;
	}
	TD_AUTO_WRITER struct td_writer content = { 0 };
	if (*key == '=')
		write_switch_records(&content, key + 1);
	else
		td_write_text(&content, key);
	*ret_fd = memfd_create("file", MFD_CLOEXEC);
	return td_write_all(*ret_fd, content.data, content.size);
}

const struct td_files key_files = { open_key };
