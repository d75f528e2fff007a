#include "hwtrace/images.h"

#include "base/text.h"
#include "formats/perfdata/local_files.h"

struct image {
	struct elf_file *elf; /* or NULL */
	ARRAY(GElf_Shdr) stubs;
	bool was_sought;
	bool is_system_library;
};

struct images {
	struct perfdata_file *file;
	struct image *by_object;
	pthread_mutex_t lock;
	atomic_bool lacks_kernel;
};

struct images *images_create(struct perfdata_file *file)
{
	struct images *images = NEW(struct images);

	images->file = file;
	images->by_object = memory_allocate(file->history.objects.all.count, sizeof(*images->by_object));
	pthread_mutex_init(&images->lock, NULL);
	return images;
}

void images_destroy(struct images *images)
{
	if (!images)
		return;
	for (size_t i = 0; i < images->file->history.objects.all.count; i++) {
		elf_file_destroy(images->by_object[i].elf);
		array_deinit(&images->by_object[i].stubs);
	}
	pthread_mutex_destroy(&images->lock);
	free(images->by_object);
	free(images);
}

/* The kernel patches itself as it runs, so no file holds its code. */
static void open_image(struct image *image, const struct perfdata_file *file, const struct object *object)
{
	static const char *const stub_sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	GElf_Shdr header;
	bool is_rebuilt;

	image->was_sought = true;
	if (object_is_region(object) || object_is_in_kernel(object))
		return;
	image->is_system_library =
		strstr(path_base_name(object->path), ".so") &&
		(text_starts_with(object->path, "/lib") || text_starts_with(object->path, "/usr/lib") ||
		 text_starts_with(object->path, "/system/") || text_starts_with(object->path, "/apex/"));
	image->elf = local_module_file(file, object, catalog_module(file->source.catalog, object->module), &is_rebuilt);
	for (size_t i = 0; image->elf && i < COUNT_OF(stub_sections); i++)
		if (elf_file_section(image->elf, stub_sections[i], &header))
			array_push(&image->stubs, header);
}

/* Whatever runs in the system's libraries counts as a library call. */
static const struct image *image_of(struct images *images, uint32_t object, struct function *function)
{
	struct image *image = &images->by_object[object];

	pthread_mutex_lock(&images->lock);
	if (!image->was_sought)
		open_image(image, images->file, &images->file->history.objects.all.items[object]);
	function->is_import |= image->is_system_library || strstr(function->name, "@plt");
	pthread_mutex_unlock(&images->lock);
	return image;
}

static uint8_t flags_at(const struct image *image, const struct function *function, uint64_t offset)
{
	uint8_t flags = *function->name == '[' || strstr(function->name, "+0x") ? SITE_NAMELESS : 0;

	array_for_each(section, &image->stubs)
		if (offset - section->sh_offset < section->sh_size)
			return flags | SITE_STUB;
	if (strstr(function->name, ".cold"))
		return SITE_COLD;
	array_for_each(segment, &image->elf->segments)
		if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz &&
		    offset - segment->p_offset + segment->p_vaddr == function->address)
			flags |= SITE_ENTRY;
	return flags;
}

struct site images_site(struct images *images, const struct code_address *code)
{
	/* This also gives the object its module. */
	const struct place *place = naming_place(images->file->naming, code);
	struct site site = { .function = place->frames[place->count - 1].function, .flags = SITE_NAMELESS };

	if (code->pid == KERNEL_PID)
		images->lacks_kernel = true;
	if (!code->mapping)
		return site;

	struct function *function = catalog_function(images->file->source.catalog, site.function);
	const struct image *image = image_of(images, code->mapping->object, function);
	uint64_t offset = code->address - code->mapping->start + code->mapping->offset;
	if (!image->elf || offset >= image->elf->size)
		return site;
	site.code = image->elf->bytes + offset;
	site.code_size = (uint32_t)MIN(MIN(image->elf->size - offset, code->mapping->end - code->address), UINT32_MAX);
	site.flags = flags_at(image, function, offset);
	return site;
}

void images_list_missing(const struct images *images, struct buffer *out)
{
	enum { LISTED = 4 };
	const struct objects *objects = &images->file->history.objects;
	size_t count = 0;

	for (size_t i = 0; i < objects->all.count; i++)
		if (images->by_object[i].was_sought && !images->by_object[i].elf &&
		    !object_is_in_kernel(&objects->all.items[i]) && count++ < LISTED)
			buffer_printf(out, "%s%s", count > 1 ? ", " : "", objects->all.items[i].path);
	if (count > LISTED)
		buffer_printf(out, " and %zu more", count - LISTED);
}

bool images_lack_kernel(const struct images *images)
{
	return images->lacks_kernel;
}
