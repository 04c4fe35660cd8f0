# What `cmake --install` installs, and the Debian package of it.

# The man page and the completion come from the binary's own tables.
file(GLOB manual_sources ${PROJECT_SOURCE_DIR}/cmake/manual/*.*)
set_property(TARGET tracedepot APPEND PROPERTY LINK_DEPENDS ${manual_sources})
add_custom_command(TARGET tracedepot POST_BUILD
  COMMAND ${TD_PYTHON} ${PROJECT_SOURCE_DIR}/cmake/manual/generate.py $<TARGET_FILE:tracedepot> .
  COMMAND gzip -9nf tracedepot.1
  BYPRODUCTS tracedepot.1.gz tracedepot.bash VERBATIM)

# The folders are fixed, since the binary looks for its run-time and its plugin in ../lib/tracedepot.
install(TARGETS tracedepot DESTINATION bin)
install(TARGETS td_qemu_plugin td_runtime DESTINATION lib/tracedepot)
# For the daemon to hand out, if the target `client` was built.
install(FILES ${PROJECT_BINARY_DIR}/tracedepot-client.tar.gz DESTINATION lib/tracedepot OPTIONAL)
install(FILES ${PROJECT_BINARY_DIR}/tracedepot.1.gz DESTINATION share/man/man1)
install(FILES ${PROJECT_BINARY_DIR}/tracedepot.bash DESTINATION share/bash-completion/completions
  RENAME tracedepot)
install(DIRECTORY deploy/ci DESTINATION share/tracedepot USE_SOURCE_PERMISSIONS
  PATTERN __pycache__ EXCLUDE)
file(CREATE_LINK ../share/tracedepot/ci/tracedepot-ci ${PROJECT_BINARY_DIR}/cmake-install-link SYMBOLIC)
install(FILES ${PROJECT_BINARY_DIR}/cmake-install-link DESTINATION bin RENAME tracedepot-ci)
# In the checkout's layout, so that the manual's links hold.
install(FILES README.md DESTINATION share/doc/tracedepot)
install(DIRECTORY docs openapi DESTINATION share/doc/tracedepot)
install(FILES examples/calendar_test.c DESTINATION share/doc/tracedepot/examples)
install(DIRECTORY deploy/ DESTINATION share/doc/tracedepot/deploy
  REGEX "/deploy/(build|debian|install-deps|package|compose/[.]env)$" EXCLUDE)

install(FILES deploy/systemd/tracedepot.service DESTINATION lib/systemd/system)
install(FILES deploy/systemd/tracedepot.sysusers DESTINATION lib/sysusers.d RENAME tracedepot.conf)
install(SCRIPT cmake/install-service.cmake)

set(CPACK_GENERATOR DEB)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_PACKAGE_CONTACT "tracedepot <tracedepot@example.invalid>" CACHE STRING
  "The package's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "repository of execution traces")
set(CPACK_PACKAGE_DESCRIPTION
  "Records programs with Intel Processor Trace or in software, keeps their traces
beside perf.data files and kernel dumps, and serves them decoded over HTTP.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_TD_LINKED_FILES ${PROJECT_BINARY_DIR}/tracedepot-linked
  ${PROJECT_BINARY_DIR}/tracedepot-qemu.so)
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/package-depends.cmake)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, gdb, qemu-user")
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/deploy/debian/*)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
