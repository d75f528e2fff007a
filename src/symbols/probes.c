#include "symbols/probes.h"

#define NOTE_OWNER "stapsdt"

enum { NOTE_TYPE = 3 };

void probes_add_note(probe_list *probes, struct cursor note, uint64_t base)
{
	uint64_t address = cursor_u64(&note), linked_base = cursor_u64(&note), semaphore = cursor_u64(&note);
	const char *provider = cursor_string(&note), *name = cursor_string(&note), *arguments = cursor_string(&note);
	/* Prelinking moves a module without changing its notes. */
	uint64_t moved = base ? base - linked_base : 0;

	/* The linker leaves the code that it discarded at address 0. */
	if (!cursor_overran(&note) && address)
		array_push(probes, (struct probe){ string_format("%s:%s", provider, name), arguments, address + moved,
						   semaphore ? semaphore + moved : 0 });
}

void probes_read(const struct elf_file *file, probe_list *probes)
{
	GElf_Shdr header;
	uint64_t base = elf_file_section(file, ".stapsdt.base", &header) ? header.sh_addr : 0;
	Elf_Scn *section = elf_file_section(file, ".note.stapsdt", &header);
	Elf_Data *data = section && gelf_getclass(file->elf) == ELFCLASS64 ? elf_getdata(section, NULL) : NULL;
	size_t owner, contents;
	GElf_Nhdr note;

	for (size_t at = 0; data && (at = gelf_getnote(data, at, &note, &owner, &contents));) {
		const char *bytes = data->d_buf;

		if (note.n_type == NOTE_TYPE && note.n_namesz == sizeof(NOTE_OWNER) &&
		    memcmp(bytes + owner, NOTE_OWNER, sizeof(NOTE_OWNER)) == 0)
			probes_add_note(probes, cursor_over(bytes + contents, note.n_descsz), base);
	}
}

void probes_deinit(probe_list *probes)
{
	array_for_each(probe, probes)
		free(probe->name);
	array_deinit(probes);
}
