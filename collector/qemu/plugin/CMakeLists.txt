# The plugin runs inside QEMU, which has no sanitizer's run-time.
add_library(td_qemu_plugin MODULE blocks.c exec.c flow.c maps.c process.c signals.c start.c
  syscalls.c ../invocation.c ../../output/log.c ../../output/tap.c ../../software/program.c)
foreach(name error file text vec)
  target_sources(td_qemu_plugin PRIVATE ${PROJECT_SOURCE_DIR}/base/${name}.c)
endforeach()
set_target_properties(td_qemu_plugin PROPERTIES PREFIX "" OUTPUT_NAME tracedepot-qemu
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} C_VISIBILITY_PRESET hidden)
# In the client's archive, its libraries lie beside it.
set_target_properties(td_qemu_plugin PROPERTIES INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
target_compile_options(td_qemu_plugin PRIVATE -O2 -fno-sanitize=all -ftls-model=initial-exec)
target_link_options(td_qemu_plugin PRIVATE -fno-sanitize=all)
target_link_libraries(td_qemu_plugin elf Zydis)
