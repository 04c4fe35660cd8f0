# Records CTest's tests, and keeps the traces of those that fail.
#
#   include(tracedepot.cmake)
#   add_traced_test(NAME parser [TIMEOUT 60] [WORKING_DIRECTORY DIR] COMMAND parser_test --quick)
#
#   TRACEDEPOT_PUSH=https://traces.example.com TRACEDEPOT_TOKEN=... ctest --output-on-failure
#
# Without TRACEDEPOT_PUSH, a trace stays in the test's working directory. Without tracedepot, or with
# -DTRACE_TESTS=OFF, this is add_test().
include_guard(GLOBAL)

option(TRACE_TESTS "Run tests under tracedepot record" ON)
find_program(TRACEDEPOT tracedepot DOC "The program that records tests")
if(TRACE_TESTS AND NOT TRACEDEPOT)
  message(STATUS "tracedepot was not found, so tests are not recorded")
endif()

function(add_traced_test)
  cmake_parse_arguments(PARSE_ARGV 0 test "" "NAME;TIMEOUT;WORKING_DIRECTORY" "COMMAND")
  if(NOT DEFINED test_NAME OR NOT DEFINED test_COMMAND OR DEFINED test_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR
      "usage: add_traced_test(NAME name [TIMEOUT seconds] [WORKING_DIRECTORY dir] COMMAND ...)")
  endif()
  if(NOT DEFINED test_TIMEOUT)
    set(test_TIMEOUT 600)
  endif()
  if(NOT DEFINED test_WORKING_DIRECTORY)
    set(test_WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endif()

  set(recorder "")
  if(TRACE_TESTS AND TRACEDEPOT)
    list(GET test_COMMAND 0 program)
    if(TARGET "${program}")
      # add_test() looks a target up only in the first word.
      string(REGEX REPLACE "^[^;]+(.*)$" "$<TARGET_FILE:${program}>\\1" test_COMMAND "${test_COMMAND}")
    endif()
    set(recorder "${TRACEDEPOT}" record --on-failure "--name=${test_NAME}" "--tag=test:${test_NAME}"
      "--timeout=${test_TIMEOUT}" --)
    # CTest's own timeout stops reading the output, which has the link. Leave time for the upload.
    math(EXPR test_TIMEOUT "${test_TIMEOUT} + 300")
  endif()
  add_test(NAME "${test_NAME}" WORKING_DIRECTORY "${test_WORKING_DIRECTORY}"
    COMMAND ${recorder} ${test_COMMAND})
  set_tests_properties("${test_NAME}" PROPERTIES TIMEOUT "${test_TIMEOUT}")
endfunction()
