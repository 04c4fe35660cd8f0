# Random programs and a simulated processor, for the tests, the fuzzers and the benchmarks.
file(GLOB sim_sources CONFIGURE_DEPENDS sim/*.c)
add_library(td_sim STATIC ${sim_sources})
target_link_libraries(td_sim PUBLIC td_trace)

# Every unit/*_test.c is a cmocka program. unit/kit/ holds the helpers that they share.
file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.c)
file(GLOB unit_helpers CONFIGURE_DEPENDS unit/kit/*.c)

add_library(td_unit_helpers STATIC ${unit_helpers})
target_link_libraries(td_unit_helpers PUBLIC td_store td_collector td_sim cmocka)

add_subdirectory(unit/fixtures)
add_dependencies(td_unit_helpers fixtures)
set_source_files_properties(unit/kit/module.c PROPERTIES
  COMPILE_DEFINITIONS FIXTURE_FOLDER="${CMAKE_CURRENT_BINARY_DIR}/unit/fixtures")

foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} td_unit_helpers)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
target_sources(shapes_test PRIVATE ../collector/translator/runtime/code/shapes.c)
set_tests_properties(intel_pt_hardware_test PROPERTIES SKIP_RETURN_CODE 77)

add_executable(libipt_baseline bench/libipt_baseline.c)
target_link_libraries(libipt_baseline ipt)
foreach(name index_pass restyle)
  add_executable(${name} bench/${name}.c)
  target_link_libraries(${name} td_sim)
endforeach()

add_subdirectory(fuzz)
