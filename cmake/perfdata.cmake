target_link_libraries(core PUBLIC lzma ${CMAKE_DL_LIBS})
