#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

#include <cassert>
#include <thread>

[[gnu::noinline]] static void refuse(const char *why) {
	throw std::runtime_error(why); // exception Shop.Throws: out of stock
}

[[gnu::noinline]] static void reject() { throw 1; }

TEST(ShopDeathTest, Dies) { EXPECT_DEATH(assert(!"alive"), ""); }
TEST(Shop, Expects) { EXPECT_THROW(reject(), int); }
TEST(Shop, Skips) { GTEST_SKIP(); }
TEST(Shop, Succeeds) { SUCCEED(); }
TEST(Shop, Intercepts) { EXPECT_NONFATAL_FAILURE(ADD_FAILURE() << "meant", "meant"); }

TEST(Shop, Counts) {
	EXPECT_EQ(1 + 1, 3); // check Shop.Counts: Which is: 2
	ASSERT_TRUE(false) << "twice"; // check Shop.Counts: twice
}

TEST(Shop, Delegates) {
	std::thread([] {
		ADD_FAILURE() << "elsewhere"; // check Shop.Delegates: elsewhere
	}).join();
}

TEST(Shop, Throws) { refuse("out of stock"); }

class Sizes : public testing::TestWithParam<int> {};
TEST_P(Sizes, Fit) {
	EXPECT_LT(GetParam(), 2); // check Small/Sizes.Fit/1: 2 vs 2
}
INSTANTIATE_TEST_SUITE_P(Small, Sizes, testing::Values(1, 2));
