# The target `client` makes tracedepot-client.tar.gz: the commands that need no repository, with every
# library that they use but glibc.

# From a static library, the linker takes only what those commands call.
add_library(td_service_parts STATIC $<TARGET_OBJECTS:td_service>)
target_link_libraries(td_service_parts PUBLIC $<TARGET_PROPERTY:td_service,LINK_LIBRARIES>)
add_library(td_client OBJECT ${PROJECT_SOURCE_DIR}/service/main.c libarchive.c)
target_compile_definitions(td_client PRIVATE TD_CLIENT_ONLY)
target_link_libraries(td_client PUBLIC td_service_parts)

# The shared libarchive needs libxml2, and so 35 MB of ICU. This linker script takes its place.
file(CONFIGURE OUTPUT static/libarchive.so CONTENT "INPUT(-l:libarchive.a -lacl -llz4 -lnettle)\n")
target_link_directories(td_client INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/static)

td_add_deferring_executable(tracedepot-client td_client ${deferred_libraries} acl nettle)
# An RPATH, unlike a RUNPATH, holds for the libraries' own libraries and comes before a job's
# LD_LIBRARY_PATH. Unlike a variable, it does not reach the recorded program.
set_target_properties(tracedepot-client PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/tracedepot"
  BUILD_WITH_INSTALL_RPATH ON)
target_link_options(tracedepot-client PRIVATE LINKER:--disable-new-dtags,--strip-all)

# libkdumpfile takes one function from snappy, whose shared library needs libstdc++ and so glibc 2.36.
add_library(td_snappy MODULE snappy.c)
set_target_properties(td_snappy PROPERTIES OUTPUT_NAME snappy SUFFIX .so.1)
target_link_libraries(td_snappy :libsnappy.a :libstdc++.a)
target_link_options(td_snappy PRIVATE -static-libgcc
  LINKER:--undefined=snappy_uncompress,--gc-sections,--strip-all,-z,defs
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/snappy.map)

file(GLOB_RECURSE recipes CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/deploy/ci/*)
list(FILTER recipes EXCLUDE REGEX "[.]pyc$")
set(archive ${PROJECT_BINARY_DIR}/tracedepot-client.tar.gz)
add_custom_command(OUTPUT ${archive}
  COMMAND ${TD_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/pack.py ${archive}
    $<TARGET_FILE:tracedepot-client> $<TARGET_FILE:tracedepot-client-linked>
    $<TARGET_FILE:td_runtime> $<TARGET_FILE:td_qemu_plugin> $<TARGET_FILE:td_snappy>
  DEPENDS pack.py README.in ${recipes} tracedepot-client td_runtime td_qemu_plugin td_snappy VERBATIM)
add_custom_target(client DEPENDS ${archive})
if(TD_TESTS AND NOT TD_SANITIZE)
  set_target_properties(client PROPERTIES EXCLUDE_FROM_ALL OFF)
endif()
