# The run-time shares a process with any program, so it has no libc, no sanitizer, no thread-local
# storage, and leaves the vector registers alone. layout.h explains its address.
enable_language(ASM)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c *.S)
add_executable(td_runtime ${sources} ../../output/log.c ../../output/tap.c)
set_target_properties(td_runtime PROPERTIES OUTPUT_NAME tracedepot-translator
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_options(td_runtime PRIVATE -O2 -ffreestanding -fno-pie -mgeneral-regs-only
  -fno-sanitize=all -fno-stack-protector -fcf-protection=none -fno-strict-aliasing
  -U_FORTIFY_SOURCE)
target_link_options(td_runtime PRIVATE -static -nostdlib -no-pie -fno-sanitize=all
  LINKER:-Ttext-segment=0x7e000000,-z,noexecstack)
