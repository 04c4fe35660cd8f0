// Exceptions through destructors, from threads and out of a signal handler. The last is not caught.
#include <csignal>
#include <future>
#include <iostream>
#include <stdexcept>

struct Noisy {
	int depth;
	~Noisy()
	{
		std::cout << depth << std::endl;
	}
};

static void dive(int depth)
{
	Noisy noisy{ depth };
	if (!depth)
		throw std::runtime_error("bottom");
	dive(depth - 1);
}

int main()
{
	std::signal(SIGSEGV, [](int) { dive(2); });
	try {
		std::async(std::launch::async, dive, 40).get();
	} catch (const std::exception &error) {
		std::cout << error.what() << std::endl;
	}
	try {
		*static_cast<volatile int *>(nullptr) = 0;
	} catch (const std::exception &error) {
		std::cout << error.what() << std::endl;
	}
	dive(1);
}
