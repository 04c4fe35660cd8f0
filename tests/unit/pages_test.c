// Both ways to find the pages that a process uses give those that it has touched.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/user.h>

#include "base/file.h"
#include "collector/memory/mappings.h"
#include "tests/sim/chance.h"
#include "tests/unit/kit/check.h"

#define PAGES 6000

static void check_search(struct td_error *(*find)(struct td_page_search *search),
			 const uint8_t *area, const bool *is_touched)
{
	TD_AUTO_CLOSE int fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		skip();
	uint64_t start = (uintptr_t)area;
	struct td_page_search search = { fd, false, start, start + PAGES * PAGE_SIZE };
	assert_ok(find(&search));
	bool is_found[PAGES] = { false };
	td_vec_each (run, &search.runs)
		for (uint64_t at = run->start; at < run->end; at += PAGE_SIZE)
			is_found[(at - start) / PAGE_SIZE] = true;
	td_vec_free(&search.runs);
	assert_int_equal(search.at, search.end);
	assert_memory_equal(is_found, is_touched, sizeof(is_found));
}

static void touched_pages_are_found(void **state)
{
	(void)state;
	uint8_t *area = mmap(NULL, PAGES * PAGE_SIZE, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_true(area != MAP_FAILED);
	madvise(area, PAGES * PAGE_SIZE, MADV_NOHUGEPAGE);
	bool is_touched[PAGES];
	uint64_t seed = 1;
	for (size_t i = 0; i < PAGES; i++) {
		is_touched[i] = one_in(&seed, 5);
		if (is_touched[i])
			area[i * PAGE_SIZE] = 1;
	}
	check_search(td_pages_find, area, is_touched);
	check_search(td_pages_find_slowly, area, is_touched);
	munmap(area, PAGES * PAGE_SIZE);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(touched_pages_are_found) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
