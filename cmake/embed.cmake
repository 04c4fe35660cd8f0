# td_embed(TARGET FILE... GENERATED FILE...) compiles files into TARGET, as the table td_assets of
# api/http/asset.h. Paths are relative to the root of the repository, or after GENERATED, of the build.
function(td_embed target)
  set(data "")
  set(rows "")
  set(inputs "")
  set(folder "${PROJECT_SOURCE_DIR}")
  foreach(path IN LISTS ARGN)
    if(path STREQUAL GENERATED)
      set(folder "${PROJECT_BINARY_DIR}")
      continue()
    endif()
    string(MAKE_C_IDENTIFIER "td_asset_${path}" name)
    set(input "${folder}/${path}")
    list(APPEND inputs "${input}")
    string(APPEND data
      "extern const char ${name}[], ${name}_end[];\n"
      "__asm__(\".pushsection .rodata\\n${name}: .incbin \\\"${input}\\\"\\n\"\n"
      "        \"${name}_end: .popsection\");\n")
    string(APPEND rows "\t{ \"${path}\", ${name}, ${name}_end },\n")
  endforeach()
  set(source "${PROJECT_BINARY_DIR}/assets.c")
  file(CONFIGURE OUTPUT "${source}" @ONLY CONTENT
    "#include \"api/http/asset.h\"\n\n@data@\nconst struct td_asset td_assets[] = {\n@rows@\t{ 0 },\n};\n")
  set_source_files_properties("${source}" PROPERTIES OBJECT_DEPENDS "${inputs}")
  target_sources(${target} PRIVATE "${source}")
endfunction()
