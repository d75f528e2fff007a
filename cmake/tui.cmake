# Only the header is used here. The library is loaded when `tui` starts.
find_path(NCURSES_HEADERS curses.h PATH_SUFFIXES ncursesw)
if(NCURSES_HEADERS)
  target_include_directories(core SYSTEM PRIVATE ${NCURSES_HEADERS})
  set_property(SOURCE src/cli/tui.c APPEND PROPERTY COMPILE_DEFINITIONS HAVE_NCURSES)
else()
  message(STATUS "No ncurses headers: tracelace will have no tui")
  set_property(SOURCE src/views/tui/screen.c PROPERTY HEADER_FILE_ONLY ON)
endif()
