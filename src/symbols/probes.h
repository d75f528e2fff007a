/* Statically defined tracing (SDT) probes: the places that <sys/sdt.h> marks in a module. */
#pragma once

#include "symbols/elf_file.h"

struct probe {
	char *name; /* PROVIDER:NAME */
	const char *arguments; /* as the assembler spells them, such as "-4@%edi 8@%rdx"; it points into the file */
	uint64_t address;
	uint64_t semaphore; /* of a 16-bit count of tracers, without which the program may skip the probe; or 0 */
};

typedef ARRAY(struct probe) probe_list;

void probes_read(const struct elf_file *file, probe_list *probes);
/* Appends the probe of one note, unless that is malformed. `base` is where .stapsdt.base lies now, or 0. */
void probes_add_note(probe_list *probes, struct cursor note, uint64_t base);
void probes_deinit(probe_list *probes);
