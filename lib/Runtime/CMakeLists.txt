# What is linked into artifacts is compiled here for every architecture, by
# LLVM's own clang, and embedded in the compiler. None of it needs a sysroot.

set(llvm ${LLVM_TOOLS_BINARY_DIR})
set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(triple_x86_64 x86_64-unknown-linux-gnu)
set(triple_aarch64 aarch64-unknown-linux-gnu)
set(triple_wasm32 wasm32-unknown-unknown)
set(flags_x86_64 -fPIC -march=x86-64)
set(flags_aarch64 -fPIC -mno-outline-atomics)
set(flags_wasm32 -mcpu=mvp)
set(flags_vulkan -DNN_VULKAN)
set(flags_variants -DNN_VARIANTS)
set(flags_threads -matomics -mbulk-memory)
set(optimize -O2 -fno-vectorize -fno-slp-vectorize -fno-unroll-loops)

# Compiles freestanding C for `arch` into `output`.
function(nn_cross_compile output arch source)
  add_custom_command(OUTPUT ${output}
    COMMAND ${llvm}/clang --target=${triple_${arch}} ${flags_${arch}} -std=gnu11
      ${optimize} -nostdlibinc
      -fno-stack-protector -fvisibility=hidden -Wall -Wextra -Wno-unused-parameter
      -I${PROJECT_SOURCE_DIR}/include -I${here}/Embedded
      -isystem ${CMAKE_CURRENT_BINARY_DIR}/include ${ARGN}
      -MD -MF ${output}.d -c ${here}/${source} -o ${output}
    DEPENDS ${source}
    DEPFILE ${output}.d
    COMMENT "Compiling ${source} for ${arch}")
endfunction()

# Links sources under Embedded/ into <name>-<arch>.bc, and compiles that to .o.
function(nn_runtime_bitcode name arch)
  set(modules)
  foreach(source IN LISTS ARGN)
    string(MAKE_C_IDENTIFIER ${name}-${arch}-${source} stem)
    set(module ${CMAKE_CURRENT_BINARY_DIR}/${stem}.bc)
    nn_cross_compile(${module} ${arch} Embedded/${source} -emit-llvm ${flags_${name}})
    list(APPEND modules ${module})
  endforeach()
  set(stem ${name}-${arch})
  add_custom_command(OUTPUT ${stem}.bc ${stem}.o
    COMMAND ${llvm}/llvm-link ${modules} -o ${stem}.bc
    COMMAND ${llvm}/clang --target=${triple_${arch}} ${flags_${arch}} ${optimize}
      -c ${stem}.bc -o ${stem}.o
    DEPENDS ${modules}
    COMMENT "Linking the runtime ${stem}")
  set(embedded ${embedded} ${stem}.bc ${stem}.o PARENT_SCOPE)
endfunction()

# Only Vulkan's own headers are exposed, not the host's libc beside them.
find_path(NN_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h REQUIRED)
foreach(folder vulkan vk_video)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/include)
  file(CREATE_LINK ${NN_VULKAN_INCLUDE_DIR}/${folder}
    ${CMAKE_CURRENT_BINARY_DIR}/include/${folder} SYMBOLIC)
endforeach()

set(embedded)
set(common Interface.c CpuCheck.c Heap.c Run.c)
foreach(arch x86_64 aarch64)
  nn_runtime_bitcode(cpu ${arch} ${common} Builtins.c Cpu.c Pool.c)
  nn_runtime_bitcode(variants ${arch} ${common} Builtins.c Cpu.c PackedWeights.c Pool.c)
  nn_runtime_bitcode(vulkan ${arch} ${common} Builtins.c Vulkan/Backend.c Vulkan/Device.c
    Vulkan/Features.c Vulkan/Instance.c Vulkan/Memory.c Vulkan/Pipelines.c Vulkan/Plan.c
    Vulkan/Resident.c Vulkan/Trace.c Vulkan/Variants.c)
  # Stand-ins for the system's libraries, to link against.
  foreach(library libc libm)
    add_custom_command(OUTPUT ${library}-${arch}.so
      COMMAND ${llvm}/llvm-ifs --target=${triple_${arch}}
        --output-elf=${library}-${arch}.so ${here}/Embedded/${library}.ifs
      DEPENDS Embedded/${library}.ifs)
    list(APPEND embedded ${library}-${arch}.so)
  endforeach()

  # The program that runs an artifact of this architecture under qemu.
  nn_cross_compile(${CMAKE_CURRENT_BINARY_DIR}/server-${arch}.o ${arch} Remote/Server.c)
endforeach()
nn_runtime_bitcode(cpu wasm32 ${common} Builtins.c Cpu.c)
nn_runtime_bitcode(threads wasm32 ${common} Builtins.c Cpu.c Pool.c)
nn_runtime_bitcode(webgpu wasm32 ${common} Builtins.c WebGpu.c)

# Joins files under Templates/ into the one ES module `output`.
function(nn_join_module output)
  list(TRANSFORM ARGN REPLACE "(.+)" "${here}/Templates/\\1.mjs")
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -E cat ${ARGN} > ${output} DEPENDS ${ARGN})
endfunction()
set(shared_scripts Program Workers Stream CpuModel)
nn_join_module(wasm32.mjs ${shared_scripts} Load)
nn_join_module(webgpu.mjs ${shared_scripts} WebGpu/Tensor WebGpu/Weights WebGpu/Images
  WebGpu/Trace WebGpu/Plan WebGpu/GpuModel WebGpu/Load)

set(interpreter_x86_64 /lib64/ld-linux-x86-64.so.2)
set(interpreter_aarch64 /lib/ld-linux-aarch64.so.1)
foreach(arch x86_64 aarch64)
  add_custom_command(OUTPUT server-${arch}
    COMMAND ${llvm}/ld.lld -pie -s --dynamic-linker=${interpreter_${arch}}
      server-${arch}.o libc-${arch}.so -o server-${arch}
    DEPENDS server-${arch}.o libc-${arch}.so)
endforeach()

# WebAssembly has no system libm, so artifacts take theirs from wasi-libc.
find_file(NN_WASM_LIBC libc.a PATHS /usr/lib/wasm32-wasi NO_DEFAULT_PATH REQUIRED)
find_file(NN_WASM_BUILTINS libclang_rt.builtins-wasm32.a
  PATHS ${LLVM_LIBRARY_DIR}/clang/${LLVM_VERSION_MAJOR}/lib/wasi NO_DEFAULT_PATH REQUIRED)
file(READ Embedded/libm.ifs symbols)
string(REGEX MATCHALL "Name: [a-z0-9]+," symbols "${symbols}")
list(TRANSFORM symbols REPLACE "Name: (.*)," "\\1")
list(APPEND symbols memcpy memmove memset __multi3)
list(TRANSFORM symbols PREPEND --export-if-defined=)
add_custom_command(OUTPUT libm-wasm32.o
  COMMAND ${llvm}/wasm-ld -r --strip-debug ${symbols} ${NN_WASM_LIBC}
    ${NN_WASM_BUILTINS} -o libm-wasm32.o
  DEPENDS Embedded/libm.ifs)

nn_embed_files(NNRuntimeFiles nn_runtime_files ${embedded} libm-wasm32.o
  ${PROJECT_SOURCE_DIR}/include/nn-c/Artifact.h
  ${here}/Templates/Model.h.in ${here}/Templates/Model.d.mts ${here}/Templates/Wasm.d.mts
  ${here}/Templates/WebGpu.d.mts ${here}/Templates/Report.html wasm32.mjs webgpu.mjs)
nn_embed_files(NNServerFiles nn_server_files server-x86_64 server-aarch64 webgpu.mjs
  ${here}/Remote/Server.mjs ${here}/Remote/Browser.mjs ${here}/Remote/Page.mjs
  ${here}/Templates/Workers.mjs)
# The two sets share files, which only one may build at a time.
add_dependencies(NNServerFiles NNRuntimeFiles)

# The loader, which uses neither LLVM nor MLIR.
nn_add_runtime_library(NNRuntime
  Loader/ArtifactFile.cpp
  Loader/Description.cpp
  Loader/MadeUpInputs.cpp
  Loader/Model.cpp
  Loader/NativeBackend.cpp
  Loader/Npy.cpp
  Loader/RemoteBackend.cpp)
target_link_libraries(NNRuntime PRIVATE NNServerFiles ${CMAKE_DL_LIBS})
