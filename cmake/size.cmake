# Keeps a release build of the core small; tests/python/test_install.py holds it to 2 MB.
include(CheckCSourceRuns)

# A tenth of the library would be tables for unwinding the stack, which C has no use for. With -g,
# debuggers and profilers get the same facts from the debugging information. Loops stay aligned.
get_property(kernel_targets GLOBAL PROPERTY linnet_kernel_targets)
foreach(target linnet_core ${kernel_targets})
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-fno-asynchronous-unwind-tables>
    $<$<AND:$<CONFIG:Release>,$<C_COMPILER_ID:GNU>>:-fno-align-jumps -fno-align-labels>)
endforeach()
target_compile_options(linnet_core PRIVATE $<$<CONFIG:Release>:-falign-functions=1>)

# This code runs once for each node, or has kernels to do its work. The exceptions walk over bytes
# or weights, or are the only way to run their operator.
set(cold_sources ${core_sources})
list(FILTER cold_sources INCLUDE REGEX
  "/src/(formats/|passes/|ops/|backends/plugin/|runtime/(graph_api|public|save|verify|visit))")
list(FILTER cold_sources EXCLUDE REGEX "/(protobuf|flatbuffer|linnet/schema|tensors|sparse|weights)[.]c$")
list(FILTER cold_sources EXCLUDE REGEX
  "/ops/(builder|cast|copy|dft|elementwise|functions|grid_sample|search|suppress|walk)[.]c$")
set_source_files_properties(${cold_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)

# On x86-64 the portable kernels serve only processors without AVX2. Those that take most of
# a network's time stay fast. The others, spelled out lane by lane, would be a tenth of the library.
if(TARGET kernels_avx2)
  set(spelled_out ${all_kernels})
  list(FILTER spelled_out EXCLUDE REGEX "/(matrix|depthwise|winograd|move|rescale|integer_.*)[.]c$")
  set(is_portable $<STREQUAL:$<TARGET_PROPERTY:NAME>,kernels_portable>)
  set_source_files_properties(${spelled_out} PROPERTIES
    COMPILE_OPTIONS "$<$<AND:$<CONFIG:Release>,${is_portable}>:-Os;-DSIMD_COMPACT>")
endif()

# Packed relocations need glibc 2.36, which those who install a wheel may not have.
if(NOT SKBUILD AND NOT CMAKE_CROSSCOMPILING)
  set(CMAKE_REQUIRED_LINK_OPTIONS -pie -Wl,--fatal-warnings,-z,pack-relative-relocs)
  check_c_source_runs("int x; int *volatile p = &x; int main(void) { return p != &x; }" has_relr)
  unset(CMAKE_REQUIRED_LINK_OPTIONS)
  target_link_options(linnet PRIVATE $<$<BOOL:${has_relr}>:-Wl,-z,pack-relative-relocs>)
endif()
