/* `info --symbols`: an executable's own functions, and those that it calls in libraries. */
#pragma once

#include "symbols/elf_file.h"
#include "views/view.h"

void symbols_print_file(struct printer *printer, const struct elf_file *file, enum demangling demangling);
/* From the executable, if it is still the one that ran. Otherwise the functions that the recording names. */
void symbols_print(const struct view *view);
