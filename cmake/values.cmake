# A note with long strings is put together on the program's stack, and must not step over a guard page.
set_source_files_properties(runtime/capture.c PROPERTIES COMPILE_OPTIONS -fstack-clash-protection)
