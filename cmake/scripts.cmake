# Only the headers are used here. Each interpreter is loaded when a script asks for it.
find_path(PYTHON_HEADERS Python.h PATHS /usr/include PATH_SUFFIXES python3.14 python3.13 python3.12 python3.11
          python3.10 python3.9 python3.8 NO_SYSTEM_ENVIRONMENT_PATH)
find_path(LUAJIT_HEADERS luajit.h PATH_SUFFIXES luajit-2.1 luajit-2.0)
foreach(language PYTHON LUAJIT)
  if(${language}_HEADERS)
    target_include_directories(core SYSTEM PRIVATE ${${language}_HEADERS})
  else()
    message(STATUS "No ${language} headers: tracelace will not run such scripts")
  endif()
endforeach()
set_property(SOURCE src/views/script/python.c APPEND PROPERTY COMPILE_DEFINITIONS $<$<BOOL:${PYTHON_HEADERS}>:HAVE_PYTHON>)
set_property(SOURCE src/views/script/lua.c APPEND PROPERTY COMPILE_DEFINITIONS $<$<BOOL:${LUAJIT_HEADERS}>:HAVE_LUAJIT>)
