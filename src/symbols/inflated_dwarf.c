/* The wanted sections are inflated on every core into an ELF file in memory, which libdw then reads as it is. */
#include "symbols/inflated_dwarf.h"

#include <libdeflate.h>
#include <stdatomic.h>

#include "base/buffer.h"
#include "base/parallel.h"

/* Deflate can do no better, so a header that claims more is damaged. */
enum { BEST_RATIO = 1032 };

static const char *const wanted[] = {
	".debug_info",	 ".debug_line",	    ".debug_abbrev", ".debug_str",   ".debug_str_offsets", ".debug_line_str",
	".debug_ranges", ".debug_rnglists", ".debug_addr",   ".debug_types", ".gnu_debugaltlink",
};

struct part {
	const uint8_t *stored;
	size_t stored_size;
	bool is_compressed;
};

struct plan {
	/* The first has no section, and the last is the names. */
	Elf64_Shdr headers[COUNT_OF(wanted) + 2];
	struct part parts[COUNT_OF(wanted) + 2];
	size_t count, size;
	struct buffer names;
	char *bytes;
	atomic_bool has_failed;
};

static void add_part(struct plan *plan, struct part part, uint32_t type, size_t name, size_t size)
{
	plan->parts[plan->count] = part;
	plan->headers[plan->count++] =
		(Elf64_Shdr){ .sh_name = (uint32_t)name, .sh_type = type, .sh_offset = plan->size, .sh_size = size };
	plan->size += roundup(size, sizeof(uint64_t));
}

static bool plan_section(struct plan *plan, const struct elf_file *file, const char *name)
{
	GElf_Shdr header;
	Elf64_Chdr packing;

	if (!elf_file_section(file, name, &header) || header.sh_type == SHT_NOBITS)
		return true;
	if (header.sh_offset > file->size || header.sh_size > file->size - header.sh_offset)
		return false;

	struct part part = { file->bytes + header.sh_offset, header.sh_size, header.sh_flags & SHF_COMPRESSED };
	if (part.is_compressed) {
		if (part.stored_size < sizeof(packing))
			return false;
		memcpy(&packing, part.stored, sizeof(packing));
		if (packing.ch_type != ELFCOMPRESS_ZLIB || packing.ch_size / BEST_RATIO > part.stored_size)
			return false;
		part.stored += sizeof(packing);
		part.stored_size -= sizeof(packing);
	}
	add_part(plan, part, SHT_PROGBITS, plan->names.size, part.is_compressed ? packing.ch_size : part.stored_size);
	buffer_string(&plan->names, name);
	return true;
}

/* False if the file is better left to libdw. */
static bool make_plan(struct plan *plan, const struct elf_file *file)
{
	enum { OUR_ORDER = __BYTE_ORDER == __LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB };
	GElf_Shdr header;

	if (file->header.e_ident[EI_CLASS] != ELFCLASS64 || file->header.e_ident[EI_DATA] != OUR_ORDER ||
	    !elf_file_section(file, wanted[0], &header) || !(header.sh_flags & SHF_COMPRESSED))
		return false;
	plan->count = 1;
	plan->size = sizeof(Elf64_Ehdr) + sizeof(plan->headers);
	buffer_u8(&plan->names, 0);
	for (size_t i = 0; i < COUNT_OF(wanted); i++)
		if (!plan_section(plan, file, wanted[i]))
			return false;
	add_part(plan, (struct part){ (uint8_t *)plan->names.bytes, plan->names.size, false }, SHT_STRTAB, 0,
		 plan->names.size);
	return true;
}

static void fill_part(void *context, unsigned worker, size_t index)
{
	struct plan *plan = context;
	const struct part *part = &plan->parts[index + 1];
	const Elf64_Shdr *header = &plan->headers[index + 1];

	(void)worker;
	if (!part->is_compressed) {
		memcpy(plan->bytes + header->sh_offset, part->stored, part->stored_size);
		return;
	}

	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	if (!inflater || libdeflate_zlib_decompress(inflater, part->stored, part->stored_size,
						    plan->bytes + header->sh_offset, header->sh_size, NULL))
		plan->has_failed = true;
	libdeflate_free_decompressor(inflater);
}

static Elf *carry_out(struct plan *plan, Elf64_Ehdr header)
{
	header.e_phoff = header.e_phnum = 0;
	header.e_shoff = sizeof(header);
	header.e_shentsize = sizeof(Elf64_Shdr);
	header.e_shnum = (uint16_t)plan->count;
	header.e_shstrndx = header.e_shnum - 1;
	/* The size is the file's claim, so having no room for it is no reason to end. */
	if (!(plan->bytes = malloc(plan->size)))
		return NULL;
	memcpy(plan->bytes, &header, sizeof(header));
	memcpy(plan->bytes + sizeof(header), plan->headers, sizeof(plan->headers));
	parallel_for(plan->count - 1, fill_part, plan);
	return plan->has_failed ? NULL : elf_memory(plan->bytes, plan->size);
}

void inflated_dwarf_init(struct inflated_dwarf *out, const struct elf_file *file)
{
	struct plan plan = { 0 };

	out->elf = make_plan(&plan, file) ? carry_out(&plan, file->header) : NULL;
	out->bytes = plan.bytes;
	out->dwarf = dwarf_begin_elf(out->elf ?: file->elf, DWARF_C_READ, NULL);
	buffer_deinit(&plan.names);
}

void inflated_dwarf_deinit(struct inflated_dwarf *inflated)
{
	dwarf_end(inflated->dwarf);
	elf_end(inflated->elf);
	free(inflated->bytes);
}
