# Compiles src/backends/cpu/kernels/*.c once per instruction set. linnet_add_kernels(TARGET) adds the
# objects, and src/backends/cpu/isa.c which chooses among them, to a target.
include_guard(GLOBAL)

option(LINNET_SIMDE "Emulate AVX-512 with SIMDe 0.8 or later, to test it on a CPU with only AVX2" OFF)

get_filename_component(kernel_root "${CMAKE_CURRENT_LIST_DIR}/.." ABSOLUTE)
file(GLOB all_kernels CONFIGURE_DEPENDS "${kernel_root}/src/backends/cpu/kernels/*.c")
file(GLOB integer_kernels CONFIGURE_DEPENDS "${kernel_root}/src/backends/cpu/kernels/integer_*.c")

function(add_kernel_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PRIVATE "${kernel_root}/src" "${kernel_root}/include")
  set_target_properties(${name} PROPERTIES
    C_STANDARD 11 POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  if(LINNET_SIMDE)
    find_path(SIMDE_INCLUDE_DIR simde/x86/avx512.h REQUIRED)
    target_include_directories(${name} SYSTEM PRIVATE
      "${SIMDE_INCLUDE_DIR}" "${kernel_root}/tests/kernels")
    target_compile_definitions(${name} PRIVATE LINNET_SIMDE)
  endif()
  set_property(GLOBAL APPEND PROPERTY linnet_kernel_targets ${name})
  set_property(GLOBAL APPEND PROPERTY linnet_kernel_objects "$<TARGET_OBJECTS:${name}>")
endfunction()

# instruction_set(NAME HEADER SOURCES_VARIABLE CONDITION [FLAG...]), from the slowest to the fastest.
# CONDITION is the C expression with which isa.c asks whether the CPU has the set. One that compiles
# only integer_kernels shares the float kernels of the set that its header is named after.
function(instruction_set name header sources condition)
  add_kernel_objects(kernels_${name} ${${sources}})
  target_compile_definitions(kernels_${name} PRIVATE SIMD_NAME=${name} SIMD_HEADER="${header}")
  # Without contraction, a kernel's main loop and its tail round alike under every compiler.
  target_compile_options(kernels_${name} PRIVATE -ffp-contract=off -fno-math-errno ${ARGN})
  set(floats ${name})
  if(sources STREQUAL "integer_kernels")
    get_filename_component(floats ${header} NAME_WE)
  endif()
  set(kernel_rows "${kernel_rows} X(${name}, ${floats}, ${name}, false, ${condition})" PARENT_SCOPE)
endfunction()

instruction_set(portable portable.h all_kernels true)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(avx2 -mavx2 -mfma -mf16c -mbmi2)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  set(avx512vnni ${avx512} -mavx512vnni)
  set(has_avx2 "HAS(avx2) && HAS(fma) && HAS(bmi2)")
  set(has_avx512 "${has_avx2} && HAS(avx512bw) && HAS(avx512dq) && HAS(avx512vl)")
  set(has_avx512vnni "${has_avx512} && HAS(avx512vnni)")
  if(LINNET_SIMDE)
    set(avx512 ${avx2} -Wno-psabi)
    set(avx512vnni ${avx512})
    set(has_avx512 ${has_avx2})
    set(has_avx512vnni ${has_avx2})
  endif()
  instruction_set(avx2 avx2.h all_kernels ${has_avx2} ${avx2})
  instruction_set(avxvnni avx2.h integer_kernels "${has_avx2} && cpuid_has_avxvnni()"
    ${avx2} -mavxvnni -DHAS_VNNI)
  instruction_set(avx512 avx512.h all_kernels ${has_avx512} ${avx512})
  instruction_set(avx512vnni avx512.h integer_kernels ${has_avx512vnni} ${avx512vnni} -DHAS_VNNI)
  # The same kernels, on processors with spare adders for the paired tile.
  string(APPEND kernel_rows
    " X(avx512zen, avx512, avx512vnni, true, ${has_avx512vnni} && __builtin_cpu_is(\"amd\"))")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  # GCC's first scheduling pass hoists loads until the sums no longer fit the registers.
  set(neon $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>)
  set(has_dot "getauxval(AT_HWCAP) & HWCAP_ASIMDDP")
  instruction_set(neon neon.h all_kernels true ${neon})
  instruction_set(neondot neon.h integer_kernels ${has_dot} ${neon} -march=armv8.2-a+dotprod)
  instruction_set(neoni8mm neon.h integer_kernels "${has_dot} && getauxval(AT_HWCAP2) & HWCAP2_I8MM"
    ${neon} -march=armv8.2-a+dotprod+i8mm)
endif()

file(CONFIGURE OUTPUT generated/instruction_sets.h
  CONTENT "#define INSTRUCTION_SETS(X)${kernel_rows}\n")
add_kernel_objects(kernels_choice "${kernel_root}/src/backends/cpu/isa.c")
target_include_directories(kernels_choice PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")

function(linnet_add_kernels target)
  get_property(objects GLOBAL PROPERTY linnet_kernel_objects)
  target_sources(${target} PRIVATE ${objects})
endfunction()
