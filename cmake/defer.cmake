# td_add_deferring_executable(NAME OBJECTS LIBRARY...) makes a program of an object library. It loads
# those shared libraries only when it needs them: see service/libraries.h.
#
# A twin, NAME-linked, is linked in the ordinary way. It shows which functions need a stub, and which
# packages the program depends on.
function(td_add_deferring_executable name objects)
  add_executable(${name}-linked)
  target_link_libraries(${name}-linked ${objects})
  set(script ${PROJECT_SOURCE_DIR}/cmake/defer.py)
  add_custom_command(OUTPUT ${name}-stubs.c
    COMMAND ${TD_PYTHON} ${script} $<TARGET_FILE:${name}-linked> ${name}-stubs.c ${ARGN}
    DEPENDS ${script} ${name}-linked VERBATIM)
  add_executable(${name} ${name}-stubs.c)
  target_link_libraries(${name} ${objects})
  # This drops a library once stubs stand in for all that is used of it.
  target_link_options(${name} PRIVATE LINKER:--as-needed)
endfunction()
