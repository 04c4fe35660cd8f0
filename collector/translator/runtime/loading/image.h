// ELF files, mapped as the kernel maps them.
#pragma once

#include <elf.h>

#include "collector/translator/runtime/system.h"

#define TD_MAX_SEGMENTS 64

struct td_elf_image {
	Elf64_Ehdr header;
	Elf64_Phdr segments[TD_MAX_SEGMENTS];
	uint64_t start, end; // the file's own addresses of its pages
	uint64_t bias;	     // once it is mapped
};

// False unless it is a program or library for x86-64.
bool td_image_read(int fd, struct td_elf_image *ret);
// The first of a type, or NULL.
const Elf64_Phdr *td_image_segment(const struct td_elf_image *image, uint32_t type);
// `ret` has room for PATH_MAX bytes, and is left empty if it has none.
bool td_image_interpreter(int fd, const struct td_elf_image *image, char *ret);

// One that may lie anywhere goes to `wish` if there is room.
bool td_image_map(int fd, uint64_t wish, struct td_elf_image *image);
int td_segment_protection(const Elf64_Phdr *segment);

#define td_each_segment(segment, image)                     \
	for (const Elf64_Phdr *segment = (image)->segments; \
	     segment < (image)->segments + (image)->header.e_phnum; segment++)
