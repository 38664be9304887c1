# nn_embed_files(<library> <symbol> <files>...)
# A static library that holds the files as the table `symbol`, of the
# EmbeddedFile in nn/Runtime/EmbeddedFile.h. Relative paths are build outputs.
function(nn_embed_files name symbol)
  set(table "")
  set(contents "")
  set(paths)
  foreach(path IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH path BASE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    cmake_path(GET path FILENAME file)
    string(MAKE_C_IDENTIFIER ${file} id)
    string(APPEND table ".quad .Lname_${id}, .Lbegin_${id}, .Lend_${id} - .Lbegin_${id}\n")
    string(APPEND contents ".Lname_${id}: .asciz \"${file}\"\n.balign 16\n"
      ".Lbegin_${id}: .incbin \"${path}\"\n.Lend_${id}:\n")
    list(APPEND paths ${path})
  endforeach()
  file(CONFIGURE OUTPUT ${name}.s CONTENT [[
.section .data.rel.ro,"aw"
.globl @symbol@
.hidden @symbol@
.balign 8
@symbol@:
@table@.quad 0, 0, 0
.section .rodata
@contents@.section .note.GNU-stack,"",%progbits
]] @ONLY)
  add_custom_command(OUTPUT ${name}.o
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/clang -c ${name}.s -o ${name}.o
    DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/${name}.s ${paths})
  add_library(${name} STATIC ${name}.o)
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
  set_property(GLOBAL APPEND PROPERTY NN_LIBRARIES ${name})
endfunction()
