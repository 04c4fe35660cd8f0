#include <check.h>
#include <signal.h>
#include <stdlib.h>

START_TEST(passes) { ck_assert(1); } END_TEST
START_TEST(aborts) { abort(); } END_TEST

START_TEST(counts) {
	ck_assert_int_eq(1 + 1, 3); // check counts: 1 + 1 == 2
} END_TEST

START_TEST(crashes) {
	volatile int *volatile nowhere = 0;
	*nowhere = 0; // crash crashes: crashed
} END_TEST

int main(void) {
	Suite *suite = suite_create("shop");
	TCase *all = tcase_create("all");
	tcase_set_timeout(all, 0);
	tcase_add_test(all, passes);
	tcase_add_test_raise_signal(all, aborts, SIGABRT);
	tcase_add_test(all, counts);
	tcase_add_test(all, crashes);
	suite_add_tcase(suite, all);
	SRunner *runner = srunner_create(suite);
	srunner_run_all(runner, CK_NORMAL);
	return srunner_ntests_failed(runner);
}
