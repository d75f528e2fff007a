target_link_libraries(core PUBLIC deflate)
