# Every *_fuzz.c is a libFuzzer program; `run` builds them. Other builds only tell the linters of them.
file(GLOB targets CONFIGURE_DEPENDS *_fuzz.c)
add_compile_definitions(FIXTURE_FOLDER="${PROJECT_BINARY_DIR}/tests/unit/fixtures")

# Naming the few sources from api/, service/ and store/ saves building all that those link.
add_library(td_fuzz STATIC EXCLUDE_FROM_ALL fuzz.c unpacking.c
  ../unit/kit/check.c ../unit/kit/fake_kernel.c ../unit/kit/random_bundle.c ../unit/kit/sample_event.c ../unit/kit/switch_records.c
  ../../api/http/parameter.c ../../api/http/range.c ../../api/http/timestamp.c ../../service/gdb/packet.c
  ../../store/blobs/s3/config.c ../../store/blobs/s3/keys.c ../../store/blobs/s3/xml.c
  ../../store/catalog/cell.c ../../store/catalog/columns.c ../../store/catalog/sql.c ../../store/model/record.c)
target_link_libraries(td_fuzz PUBLIC td_sim cmocka expat)

foreach(source ${targets})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} td_fuzz)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()
add_dependencies(atlas_fuzz fixtures)
add_dependencies(elf_fuzz fixtures)
add_dependencies(line_table_fuzz fixtures)
add_dependencies(linker_fuzz fixtures)
add_dependencies(supplement_fuzz fixtures)
