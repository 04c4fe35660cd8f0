// For comparisons of optimised builds. Tests find lines by the names in their comments, and put
// statements where the "edit" comments are.
#include <cstdlib>
#include <cstring>
#include <map>
#include <thread>

static volatile int sink;
static const char *options;

static bool has(char option)
{
	return strchr(options, option);
}

static int weigh(int value)
{
	// edit
	if (value % 3 == 0)
		sink = value;
	// edit
	return value * 2 + 1;
}

__attribute__((noinline)) static void audit(int value, int limit)
{
	// edit
	if (value > limit) // limit
		sink = getenv("UNSET") != nullptr;
	// edit
}

__attribute__((noinline)) static void fill(int factor)
{
	std::map<int, int> counts;
	// edit
	for (int i = 0; i < 40; i++)
		counts[i * factor % 41] += weigh(i); // insert
	sink = (int)counts.size();
}

__attribute__((noinline)) static void stir(int rounds)
{
	for (int i = 0; i < rounds; i++) { // rounds
		// edit
		sink = weigh(i);
	}
}

int main(int argc, char **argv)
{
	options = argv[argc - 1];
	fill(1 + 6 * has('m'));
	// edit
	for (int i = 0; i < 20000; i++)
		audit(i, 20000 - 6 * has('l'));
	void (*jobs[])(int) = { stir, fill };
	std::thread(jobs[has('o')], 9 + has('r')).join();
	std::thread(jobs[!has('o')], 9).join();
	// edit
	return weigh(argc) < 0;
}
