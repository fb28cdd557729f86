# The libFuzzer targets; they need Clang. See docs/robustness.md.

# Only the parsers tell the fuzzer what they compare, since that makes arithmetic loops crawl.
target_compile_options(linnet_core PRIVATE -fsanitize=fuzzer-no-link)
get_target_property(untraced linnet_core SOURCES)
list(FILTER untraced EXCLUDE REGEX "/src/formats/|TARGET_OBJECTS")
set_property(SOURCE ${untraced} TARGET_DIRECTORY linnet_core APPEND PROPERTY
  COMPILE_OPTIONS -fno-sanitize-coverage=trace-cmp,indirect-calls,stack-depth)

function(add_fuzzer name)
  add_executable(${name} ${name}.c ${ARGN})
  target_link_libraries(${name} PRIVATE linnet_core -fsanitize=fuzzer)
  linnet_add_kernels(${name})
endfunction()

add_fuzzer(fuzz_model exercise.c inputs.c)
add_fuzzer(fuzz_graph exercise.c inputs.c)
set(command_sources common/files.c common/progress.c common/support.c common/tensor.c common/text.c data/npy.c)
list(TRANSFORM command_sources PREPEND ../../cli/)
add_fuzzer(fuzz_npy ${command_sources})
target_include_directories(fuzz_npy PRIVATE ../../cli)
target_compile_options(fuzz_npy PRIVATE -fsanitize=fuzzer-no-link)
set_source_files_properties(fuzz_graph.c PROPERTIES COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
