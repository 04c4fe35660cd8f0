// Uploads as multipart/form-data.
#include "tests/fuzz/unpacking.h"

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	static const char *const parameters[] = {
		"name=\"a\"; filename=\"cpus/0.pt\"",
		"name=b; filename*=UTF-8''%C3%A9%2F..%2Fx",
		"name=\"c\"; filename=\"C:\\dir\\\"q%22\"\r\nContent-Transfer-Encoding: binary",
		"name=\"title\"\r\nContent-Type: text/plain",
	};
	for (size_t i = 0; i < TD_COUNT(parameters); i++)
		if ((number + 1) % FUZZ_SEEDS >> i & 1 || i == number % TD_COUNT(parameters))
			td_writef(out, "--B\r\nContent-Disposition: form-data; %s\r\n\r\n%*lu\r\n",
				  parameters[i], (int)(number * number), number);
	td_write_text(out, "--B--\r\n");
	return NULL;
}

struct td_error *fuzz_one(struct td_bytes input)
{
	return fuzz_unpack(input);
}
