# OpenCSD throws exceptions. AddressSanitizer can pass them on only if the C++ library was there at the start.
if(TRACELACE_SANITIZE)
  target_link_options(core PUBLIC "LINKER:--push-state,--no-as-needed,-lstdc++,--pop-state")
endif()
