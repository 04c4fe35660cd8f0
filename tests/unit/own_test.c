#include "base/text.h"
#include "tests/unit/kit/check.h"
#include "trace/replay/own/rule.h"
#include "trace/replay/source_text.h"

// Each case starts with '+' if it is own, and else with '-'.
#define assert_cases(cases, verdict)                                \
	for (size_t i_ = 0; i_ < TD_COUNT(cases); i_++) {           \
		const char *text = (cases)[i_] + 1;                 \
		if (((verdict) != TD_FOREIGN) != (text[-1] == '+')) \
			fail_msg("wrong for %s", (cases)[i_]);      \
	}

static void modules_are_told_by_their_paths(void **state)
{
	(void)state;
	static const char *const cases[] = {
		"+/src/build/app_test",
		"+/usr/local/lib/libshop.so.1",
		"+/usr/src/app/test",
		"+/src/lua",
		"+/src/bin/python_bridge_test",
		"+/tmp/go-build1/b001/shop.test",
		"-/usr/lib/x86_64-linux-gnu/libc.so.6",
		"-[vdso]",
		"-/usr/bin/make",
		"-/opt/py/bin/python3.12",
		"-/src/.venv/bin/python",
		"-/opt/gcc/lib64/libasan.so.8",
		"-/home/a/.pyenv/versions/3.9/lib/libpython3.9.so.1.0",
		"-/opt/py/lib/python3.12/lib-dynload/math.so",
		"-/src/build/lib/libgtest.so.1.12",
		"-/home/a/.rustup/toolchains/stable/bin/cargo",
	};
	struct td_own_rule rule = { &(struct td_project){ "/src" }, .has_built_module = true };
	assert_cases(cases, td_own_rule_module(&rule, text));
}

static void an_installed_program_is_own_when_it_is_alone(void **state)
{
	(void)state;
	struct td_module modules[] = { { "/usr/bin/dash" }, { "/usr/bin/sort" }, { "/src/test" } };
	struct td_bundle bundle = { .modules = { modules, 2 } };
	struct td_own_rule rule = td_own_rule_for(&bundle);
	assert_int_equal(td_own_rule_module(&rule, "/usr/bin/dash"), TD_FOREIGN);
	assert_int_equal(td_own_rule_module(&rule, "/usr/bin/sort"), TD_PRESUMED_OWN);
	bundle.modules.count++;
	rule = td_own_rule_for(&bundle);
	assert_int_equal(td_own_rule_module(&rule, "/usr/bin/sort"), TD_FOREIGN);
}

static void files_are_told_by_their_paths(void **state)
{
	(void)state;
	static const char *const cases[] = {
		"+/libsanitizer/p/a.c",
		"+/libsanitizer/p/tests/check_list.c",
		"+/p/gtest_cases.cc",
		"+/p/src/log/log.go",
		"+/p/vendor/zlib/inflate.c",
		"+example.com/shop/shop.go",
		"+/p/src/check.c",
		"+/opt/go/src/example.com/shop/shop.go",
		"-/usr/include/c++/12/vector",
		"-/opt/gcc/include/c++/14/bits/stl_algo.h",
		"-/rustc/59807616e/library/core/src/option.rs",
		"-/ci/cache/registry/src/index.crates.io-1949cf8c/itoa-1.0/src/lib.rs",
		"-/opt/go/src/fmt/print.go",
		"-/opt/go/src/runtime/asm_amd64.s",
		"-_testmain.go",
		"-github.com/a/b@v1.2.3/b.go",
		"-/p/vendor/github.com/a/b/b.go",
		"-/p/third_party/googletest/googletest/src/gtest.cc",
		"-/b/_deps/googletest-src/googlemock/include/gmock/gmock-actions.h",
		"-/p/tests/catch.hpp",
		"-/b/_deps/catch2-src/src/catch2/internal/catch_run_context.cpp",
		"-/p/doctest.h",
		"-/p/ext/boost/test/impl/framework.ipp",
		"-/p/tests/unity/src/unity.c",
		"-/p/cmocka/src/cmocka.c",
		"-/p/check-0.15.2/src/check_run.c",
	};
	struct td_own_rule rule = { &(struct td_project){ "/libsanitizer/p" } };
	td_own_rule_learn(&rule, "/opt/go/src/runtime/proc.go");
	td_own_rule_learn(&rule, "/p/myruntime/proc.go");
	assert_cases(cases, td_own_rule_file(&rule, text));

	static const char *const trimmed[] = { "-runtime/proc.go", "-net/http/server.go",
					       "+shop/shop.go", "+log.go" };
	td_own_rule_learn(&rule, "runtime/proc.go");
	assert_cases(trimmed, td_own_rule_file(&rule, text));
}

static void functions_are_told_by_their_names(void **state)
{
	(void)state;
	static const char *const cases[] = {
		"+main",
		"+sort",
		"+Shop_Total_Test::TestBody",
		"+test::helper",
		"+main.TestTotal",
		"+go.example.org/shop.Total",
		"+<shop::Cart as core::fmt::Debug>::fmt",
		"-testing::Test::Run",
		"-std::vector<int>::push_back",
		"-__asan_report_load4",
		"-runtime.gopanic",
		"-testing.(*T).Run",
		"-internal/poll.(*FD).Write",
		"-puts@plt",
		"-test::run_test::{{closure}}",
		"-<&T as core::fmt::Debug>::fmt",
		"-UnityFail",
	};
	assert_cases(cases, td_own_rule_function(text));
}

static void the_deepest_pattern_decides(void **state)
{
	(void)state;
	char *own[] = { "ext/ours", "/usr/lib/libshop.so*", "catch.hpp" };
	char *not_own[] = { "ext/", "*.pb.cc", "./tools", "tests", "p", "a/**/z.c", "libx.so" };
	struct td_project project = { "/p",
				      { own, TD_COUNT(own) },
				      { not_own, TD_COUNT(not_own) } };
	struct td_own_rule rule = { &project };
	static const char *const files[] = {
		"+/p/a.c",	 "+/p/ext/ours/a.c", "+/p/src/tools/a.c",    "+/p/next/a.c",
		"+/p/catch.hpp", "-/p/src/ext/a.c",  "-/p/ext/ours/a.pb.cc", "-/p/tools/a.c",
		"-tools/a.c",	 "-/p/a/b/c/z.c",
	};
	assert_cases(files, td_own_rule_file(&rule, text));
	static const char *const modules[] = { "+/usr/lib/libshop.so.1", "+/p/tests/run",
					       "-/p/ext/liby.so", "-/p/libx.so", "-/p/tests" };
	assert_cases(modules, td_own_rule_module(&rule, text));
}

static void assert_cuts(const char *path, const char *bytes, const char *expected)
{
	struct td_source_text text = { 0 };
	assert_ok(td_source_text_cut(
		path, (struct td_bytes){ (const uint8_t *)bytes, strlen(bytes) }, &text));
	TD_AUTO_WRITER struct td_writer out = { 0 };
	td_vec_each (line, &text.lines)
		td_writef(&out, "[%.*s]", (int)line->size, line->data);
	td_vec_free(&text.lines);
	assert_ok(td_writer_finish(&out));
	assert_string_equal(out.data, expected);
}

static void lines_are_numbered_as_compilers_do(void **state)
{
	(void)state;
	assert_cuts("a.c", "\xef\xbb\xbf", "");
	assert_cuts("a.c", "\xef\xbb\xbfx\r\n\r\ny", "[x][][y]");
	assert_cuts("a.c", "x\ry\f\n\n", "[x][y\f][]");
	assert_cuts("a.go", "x\ry\r\nz\n", "[x\ry][z]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(modules_are_told_by_their_paths),
		cmocka_unit_test(an_installed_program_is_own_when_it_is_alone),
		cmocka_unit_test(files_are_told_by_their_paths),
		cmocka_unit_test(functions_are_told_by_their_names),
		cmocka_unit_test(the_deepest_pattern_decides),
		cmocka_unit_test(lines_are_numbered_as_compilers_do),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
