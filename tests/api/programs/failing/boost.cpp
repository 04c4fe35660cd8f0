#define BOOST_TEST_MODULE shop
#define BOOST_TEST_DYN_LINK
#include <boost/test/unit_test.hpp>

[[gnu::noinline]] static void refuse(const char *why) {
	throw std::runtime_error(why); // exception throws: out of stock
}

[[gnu::noinline]] static void reject() { throw 1; }

BOOST_AUTO_TEST_CASE(passes) {
	BOOST_CHECK_THROW(reject(), int);
	BOOST_WARN(false);
}

BOOST_AUTO_TEST_CASE(counts) {
	BOOST_CHECK_EQUAL(1 + 1, 3); // check counts: 2 != 3
	BOOST_REQUIRE(false); // check counts: critical check
}

BOOST_AUTO_TEST_CASE(throws) { refuse("out of stock"); }

BOOST_AUTO_TEST_CASE(crashes) {
	volatile int *volatile nowhere = 0;
	*nowhere = 0; // crash crashes: memory access violation
}
