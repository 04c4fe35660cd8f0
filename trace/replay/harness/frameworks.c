#include "trace/replay/harness/frameworks.h"

#include "base/macros.h"

#define VALUE(n) ((uint64_t)1 << (n))
#define THROW "__cxa_throw"
#define UNEXPECTED "the test threw an exception"

const struct td_framework td_frameworks[] = {
	{ "GoogleTest", "testing::TestInfo::Run", "*::TestBody", .runs_one = true,
	  .announcement = "[ RUN      ] ", .tail = "_Test::TestBody|_Test<*" },
	{ "Catch2", "Catch::RunContext::runTest", "*C_A_T_C_H_T_E_*|*CATCH2_INTERNAL_TE*",
	  .runs_one = true, .is_quoted = true },
	{ "doctest", "doctest::Context::run", "*DOCTEST_ANON_FUNC_*|*DOCTEST_ANON_TMP_*",
	  .is_quoted = true },
	{ "Boost.Test", "boost::unit_test::unit_test_monitor_t::execute_and_translate",
	  "*_invoker|*_invoker::run*|*::test_method*", .runs_one = true,
	  .tail = "_invoker*|::test_method*" },
	{ "cmocka", "_cmocka_run_group_tests|_run_group_tests|_run_tests",
	  .announcement = "[ RUN      ] " },
	{ "Unity", "UnityDefaultTestRun|UnityTestRunner", .runs_one = true },
	{ "Check", "srunner_run*", .tail = "_fn", .listing = "*:F:*:%s:*|*:E:*:%s:*" },
	{ "libtest", "test::__rust_begin_short_backtrace*", .runs_one = true, .head = "::*",
	  .tail = "::{*", .listing = "    %s" },
	{ "Go", "testing.tRunner", .runs_one = true, .head = ".Test*|.Fuzz*",
	  .heading = "*--- FAIL: *|=== RUN *|=== CONT *|=== NAME *" },
};
const size_t td_framework_count = TD_COUNT(td_frameworks);

const char td_fixture_names[] = "*set?p*|*Set?p*|*set_up*|*tear?own*|*Tear?own*|*tear_down*";
const char td_test_names[] = "test*|Test*|*_test|*::test*|*::Test*|*_test_*";

const struct td_rule td_rules[] = {
	// GoogleTest. A result's type is 0 for a success, and 3 for a skip.
	{ "testing::internal::AssertHelper::AssertHelper", .argument = 2,
	  .values = VALUE(0) | VALUE(3), .role = TD_RULE_EXCUSES },
	{ "testing::internal::ReportFailureInUnknownLocation", .kind = TD_FAILURE_EXCEPTION,
	  .origin = THROW, .says = "*C++ exception*thrown in*", .fallback = UNEXPECTED },
	{ "testing::internal::ReportFailureInUnknownLocation", .role = TD_RULE_EXCUSES },
	{ "testing::internal::DefaultGlobalTestPartResultReporter::ReportTestPartResult",
	  .says = "*: Failure", .more_lines = 10 },
	{ "testing::internal::*DeathTest::AssumeRole", .role = TD_RULE_MAY_DIE },
	{ "testing::internal::*DeathTest::Wait", .role = TD_RULE_WAITS },

	// Catch2. A result's type is 17 for an expression that failed, and 18 for FAIL().
	{ "Catch::RunContext::reportExpr", .argument = 3, .values = VALUE(17),
	  .says = "*: FAILED:", .more_lines = 10 },
	{ "Catch::AssertionHandler::handleMessage", .argument = 2, .values = VALUE(18),
	  .says = "*: FAILED:", .more_lines = 10 },
	{ "Catch::RunContext::handleUnexpectedExceptionNotThrown",
	  .says = "*: FAILED:", .more_lines = 10 },
	{ "Catch::RunContext::handleUnexpectedInflightException", .kind = TD_FAILURE_EXCEPTION,
	  .origin = THROW, .says = "due to unexpected exception*", .more_lines = 4,
	  .fallback = UNEXPECTED },

	// doctest looks for a debugger when a check has failed, and after FAIL() and MESSAGE()
	// alike.
	{ "doctest::*isDebuggerActive", .other_caller = "doctest::detail::MessageBuilder::log",
	  .says = "*ERROR: *", .more_lines = 6 },
	{ "doctest::*isDebuggerActive", .caller = "doctest::detail::MessageBuilder::log",
	  .says = "*ERROR: *", .says_place = true, .needs_message = true, .more_lines = 6 },
	{ "doctest::*Reporter::test_case_exception", .kind = TD_FAILURE_EXCEPTION, .origin = THROW,
	  .ends_test = true, .says = "*ERROR: test case *", .fallback = UNEXPECTED },

	// Boost.Test. A result of 0 is a failure.
	{ "boost::unit_test::framework::assertion_result", .argument = 1, .values = VALUE(0),
	  .says = "*error: in \"*" },
	{ "boost::unit_test::results_collector_t::exception_caught", .kind = TD_FAILURE_EXCEPTION,
	  .origin = THROW, .says = "*fatal error: in \"*", .fallback = UNEXPECTED },

	// cmocka.
	{ "_skip", .role = TD_RULE_EXCUSES },
	{ "cm_print_error|cmocka_print_error", .ends_test = true, .says = "[  ERROR   ] --- *",
	  .more_lines = 4 },

	// Unity. A compiler may inline the first of these, and leave only the jump out of the test.
	{ "UnityTestResultsFailBegin|UnityFail", .ends_test = true, .says = "*:FAIL*" },
	{ "*longjmp*", .caller = "UnityAssert*", .ends_test = true, .says = "*:FAIL*" },

	// Check.
	{ "_ck_assert_failed", .ends_test = true, .says = "*:F:*" },

	// Rust.
	{ "rust_panic|*::rust_panic", .kind = TD_FAILURE_PANIC, .says = "thread '*panicked at *",
	  .more_lines = 10, .fallback = "the thread panicked" },

	// Go. After a panic, the runner fails the test and panics again.
	{ "testing.(*common).Fail", .other_caller = "testing.tRunner*|testing.(*common).Fail",
	  .says = "*.go:*: *", .says_place = true, .more_lines = 10 },
	{ "runtime.fatalpanic", .kind = TD_FAILURE_PANIC, .origin = "runtime.gopanic",
	  .ends_process = true, .may_end_hang = true, .says = "panic: *",
	  .fallback = "the goroutine panicked" },
	{ "runtime.fatalthrow", .kind = TD_FAILURE_CRASH, .ends_process = true,
	  .may_end_hang = true, .says = "fatal error: *",
	  .fallback = "Go's run-time stopped the program" },

	// C and C++.
	{ "__assert_fail|__assert_perror_fail", .ends_process = true, .says = "*Assertion *",
	  .fallback = "an assertion failed" },
	{ "__gnu_cxx::__verbose_terminate_handler|demangling_terminate_handler",
	  .kind = TD_FAILURE_EXCEPTION, .origin = THROW, .ends_process = true,
	  .says = "terminate called *|*terminating *exception*", .more_lines = 1,
	  .fallback = "nothing caught an exception" },

	// Sanitizers.
	{ "__asan_on_error", .kind = TD_FAILURE_SANITIZER, .ends_process = true,
	  .says = "*ERROR: AddressSanitizer*", .more_lines = 1,
	  .fallback = "AddressSanitizer reported an error" },
	{ "__ubsan_on_report", .kind = TD_FAILURE_SANITIZER, .says = "*: runtime error: *",
	  .fallback = "UndefinedBehaviorSanitizer reported an error" },
	{ "__tsan_on_report|__tsan::OnReport", .kind = TD_FAILURE_SANITIZER,
	  .says = "WARNING: ThreadSanitizer*", .more_lines = 1,
	  .fallback = "ThreadSanitizer reported an error" },
	{ "__lsan::LeakReport::ReportTopLeaks", .kind = TD_FAILURE_SANITIZER,
	  .says = "?irect leak of *", .fallback = "LeakSanitizer found a leak" },
};
const size_t td_rule_count = TD_COUNT(td_rules);
_Static_assert(TD_COUNT(td_rules) <= 64, "a set of rules is one word");
