cmake_minimum_required(VERSION 3.25)
project(tracedepot VERSION 0.1.0 LANGUAGES C)

option(TD_TESTS "Build the tests and benchmarks" OFF)
set(TD_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE TD_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes
  -Wno-missing-field-initializers -Werror -fstack-protector-strong)
if(TD_SANITIZE)
  set(CMAKE_C_FLAGS_RELEASE "-O1 -g1")
  add_compile_options(-fsanitize=${TD_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TD_SANITIZE})
endif()
# ThreadSanitizer ignores fences. Ours order another process's writes, which it cannot see anyway.
if(TD_SANITIZE STREQUAL thread AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  add_compile_options(-Wno-tsan)
endif()
include_directories(${PROJECT_SOURCE_DIR})
include(cmake/defer.cmake)
include(cmake/embed.cmake)
find_package(PostgreSQL 14 REQUIRED)

# Each top-level folder is one static library, and links only the layers below it.
function(td_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.c)
  list(FILTER sources EXCLUDE REGEX "/(qemu/plugin|translator/runtime)/")
  add_library(td_${name} STATIC ${sources})
  target_link_libraries(td_${name} PUBLIC ${ARGN})
endfunction()

td_layer(base crypto json-c pthread zstd)
td_layer(trace td_base archive z deflate lzma zstd bz2 bpf kdumpfile addrxlat dw elf iberty ipt m sqlite3 Zydis)
td_layer(store td_trace curl expat seccomp sqlite3 PostgreSQL::PostgreSQL)
td_layer(collector td_trace)
td_layer(api td_store td_collector gnutls microhttpd)
file(GLOB_RECURSE web_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  web/*.html web/*.js web/*.css web/*.svg)
# The dashboard reads the contract as JSON.
find_program(TD_PYTHON python3 HINTS /usr/bin REQUIRED DOC "A Python that has PyYAML")
add_custom_command(OUTPUT openapi.json
  COMMAND ${TD_PYTHON} cmake/yaml-to-json.py openapi/openapi.yaml ${PROJECT_BINARY_DIR}/openapi.json
  DEPENDS cmake/yaml-to-json.py openapi/openapi.yaml
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM)
td_embed(td_api openapi/openapi.yaml ${web_files} service/gdb/setup.py GENERATED openapi.json)

file(GLOB_RECURSE service_sources CONFIGURE_DEPENDS service/*.c)
add_library(td_service OBJECT ${service_sources})
target_link_libraries(td_service PUBLIC td_api curl zstd)
set(deferred_libraries
  addrxlat archive bpf crypto curl dw expat gnutls kdumpfile microhttpd pq seccomp sqlite3)
td_add_deferring_executable(tracedepot td_service ${deferred_libraries})

add_subdirectory(collector/qemu/plugin)
add_subdirectory(collector/translator/runtime)
add_dependencies(tracedepot td_qemu_plugin td_runtime)
add_subdirectory(cmake/client EXCLUDE_FROM_ALL)
include(cmake/install.cmake)

if(TD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
