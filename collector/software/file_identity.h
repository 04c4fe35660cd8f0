// Tells a file from one that has taken its path since.
#pragma once

#include <stdint.h>
#include <sys/stat.h>

struct td_file_identity {
	uint64_t inode, modified_ns;
};

static inline struct td_file_identity td_file_identify(const struct stat *status)
{
	return (struct td_file_identity){ status->st_ino,
					  (uint64_t)status->st_mtim.tv_sec * 1000000000 +
						  (uint64_t)status->st_mtim.tv_nsec };
}
