#include <stdexcept>

static void refuse(const char *why) {
	throw std::runtime_error(why); // exception -: out of stock
}

int main() {
	[]() noexcept { refuse("out of stock"); }();
}
