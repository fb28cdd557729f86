# The linnet command, with its manual page and shell completion.
set(LINNET_PICTURES AUTO CACHE STRING "JPEG and PNG in the command: ON, OFF, or AUTO for if found")

file(GLOB sources CONFIGURE_DEPENDS *.c commands/*.c common/*.c data/*.c options/*.c reports/*.c)
add_executable(linnet_cli ${sources} pictures/picture.c pictures/ppm.c)
target_include_directories(linnet_cli PRIVATE .)
target_link_libraries(linnet_cli PRIVATE linnet m)
set_target_properties(linnet_cli PROPERTIES OUTPUT_NAME linnet)

if(LINNET_PICTURES)
  find_package(JPEG)
  find_package(PNG 1.6.32)
  find_library(EXIF_LIBRARY exif)
  find_path(EXIF_INCLUDE_DIR libexif/exif-data.h)
endif()
if(LINNET_PICTURES AND JPEG_FOUND AND PNG_FOUND AND EXIF_LIBRARY AND EXIF_INCLUDE_DIR)
  target_sources(linnet_cli PRIVATE pictures/jpeg.c pictures/png.c pictures/exif.c)
  target_include_directories(linnet_cli SYSTEM PRIVATE ${EXIF_INCLUDE_DIR})
  target_link_libraries(linnet_cli PRIVATE JPEG::JPEG PNG::PNG ${EXIF_LIBRARY})
elseif(LINNET_PICTURES AND NOT LINNET_PICTURES STREQUAL AUTO)
  message(FATAL_ERROR "LINNET_PICTURES needs libjpeg-dev, libpng-dev and libexif-dev")
else()
  target_sources(linnet_cli PRIVATE pictures/absent.c)
endif()

# A wheel keeps the command beside the library, and has scripts that start it from there.
if(SKBUILD)
  set_target_properties(linnet_cli PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS linnet_cli DESTINATION linnet)
  foreach(name linnet ExecuteNetwork)
    install(PROGRAMS launcher.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME ${name})
  endforeach()
  set(share ${SKBUILD_DATA_DIR}/share)
else()
  file(RELATIVE_PATH to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(linnet_cli PROPERTIES INSTALL_RPATH $ORIGIN/${to_library})
  file(CREATE_LINK linnet ${CMAKE_CURRENT_BINARY_DIR}/ExecuteNetwork SYMBOLIC)
  install(TARGETS linnet_cli)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ExecuteNetwork TYPE BIN)
  set(share ${CMAKE_INSTALL_DATADIR})
endif()

# The command writes these itself, so a cross build has them only with an emulator.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  return()
endif()
add_custom_command(OUTPUT linnet.1.gz linnet.bash _linnet linnet.fish DEPENDS linnet_cli
  COMMAND linnet_cli generate man > linnet.1
  COMMAND gzip -9nf linnet.1
  COMMAND linnet_cli generate bash > linnet.bash
  COMMAND linnet_cli generate zsh > _linnet
  COMMAND linnet_cli generate fish > linnet.fish)
add_custom_target(linnet_manual ALL DEPENDS linnet.1.gz)

set(built ${CMAKE_CURRENT_BINARY_DIR})
install(FILES ${built}/linnet.1.gz DESTINATION ${share}/man/man1)
install(FILES ${built}/linnet.1.gz DESTINATION ${share}/man/man1 RENAME ExecuteNetwork.1.gz)
install(FILES ${built}/linnet.bash DESTINATION ${share}/bash-completion/completions RENAME linnet)
install(FILES ${built}/_linnet DESTINATION ${share}/zsh/vendor-completions)
install(FILES ${built}/linnet.fish DESTINATION ${share}/fish/vendor_completions.d)
