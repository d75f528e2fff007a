#include "formats/perfdata/simpleperf.h"

#include "symbols/symbol_index.h"

enum file_type { FILE_KERNEL, FILE_KERNEL_MODULE, FILE_ELF, FILE_DEX };

#define OFFSET_UNKNOWN UINT64_MAX

struct embedded_file {
	uint64_t type;
	uint64_t lowest_address; /* of its code */
	uint64_t lowest_offset; /* where that lies: in an ELF file, or in a kernel module's memory */
	struct symbol_table table;
};

static struct embedded_file *add_file(struct embedded_symbols *symbols)
{
	struct embedded_file *file = arena_allocate(&symbols->arena, sizeof(*file));

	file->lowest_offset = OFFSET_UNKNOWN;
	array_push(&symbols->files, file);
	return file;
}

static void add_symbol(struct embedded_symbols *symbols, struct embedded_file *file, uint64_t address, uint64_t size,
		       const void *name, size_t name_size)
{
	if (name_size)
		array_push(&file->table.symbols,
			   (struct symbol){ address, size, .name = arena_copy(&symbols->arena, name, name_size) });
}

/* A path, u32 type, u64 lowest address, u32 count x (u64 address, u32 size, name), and what the type adds. */
static bool read_plain_file(struct embedded_symbols *symbols, struct cursor in)
{
	struct embedded_file *file = add_file(symbols);

	map_put_pointer(&symbols->by_path, hash_string(cursor_string(&in), 0), file);
	file->type = cursor_u32(&in);
	file->lowest_address = cursor_u64(&in);
	for (uint32_t count = cursor_u32(&in); count && !cursor_overran(&in); count--) {
		uint64_t address = cursor_u64(&in), size = cursor_u32(&in);
		const char *name = cursor_string(&in);

		add_symbol(symbols, file, address, size, name, strlen(name));
	}
	if (file->type != FILE_DEX && cursor_left(&in) >= sizeof(uint64_t))
		file->lowest_offset = cursor_u64(&in);
	return !cursor_overran(&in);
}

/* A protobuf message of numbers and strings, by field number. Absent ones are zero or empty. */
struct message {
	uint64_t numbers[4];
	struct cursor strings[4];
};

/* Returns the field's number, and 0 at the end. */
static uint64_t read_field(struct cursor *in, uint64_t *number, struct cursor *string)
{
	enum { VARINT, FIXED_64, SIZED, FIXED_32 = 5 };
	uint64_t tag = cursor_left(in) ? cursor_varint(in) : 0, type = tag & 7;

	*number = tag && type == VARINT ? cursor_varint(in) : 0;
	*string = cursor_slice(in, type == VARINT   ? 0 :
				   type == SIZED    ? cursor_varint(in) :
				   type == FIXED_64 ? sizeof(uint64_t) :
				   type == FIXED_32 ? sizeof(uint32_t) :
						      UINT64_MAX);
	return cursor_overran(in) ? 0 : tag >> 3;
}

static struct message read_message(struct cursor in)
{
	struct message message = { 0 };
	struct cursor string;

	for (uint64_t field, number; (field = read_field(&in, &number, &string));) {
		if (field < COUNT_OF(message.numbers)) {
			message.numbers[field] = number;
			message.strings[field] = string;
		}
	}
	return message;
}

static bool read_protobuf_file(struct embedded_symbols *symbols, struct cursor in)
{
	enum { PATH = 1, TYPE, LOWEST_ADDRESS, SYMBOL, DEX_PART, ELF_PART, MODULE_PART };
	enum { SYMBOL_ADDRESS = 1, SYMBOL_SIZE, SYMBOL_NAME };
	struct embedded_file *file = add_file(symbols);
	struct cursor string;

	for (uint64_t field, number; (field = read_field(&in, &number, &string));) {
		if (field == PATH) {
			map_put_pointer(&symbols->by_path, hash_bytes(string.at, cursor_left(&string), 0), file);
		} else if (field == TYPE) {
			file->type = number;
		} else if (field == LOWEST_ADDRESS) {
			file->lowest_address = number;
		} else if (field == ELF_PART || field == MODULE_PART) {
			file->lowest_offset = read_message(string).numbers[1];
		} else if (field == SYMBOL) {
			struct message symbol = read_message(string);
			const struct cursor *name = &symbol.strings[SYMBOL_NAME];

			add_symbol(symbols, file, symbol.numbers[SYMBOL_ADDRESS], symbol.numbers[SYMBOL_SIZE], name->at,
				   name->at ? cursor_left(name) : 0);
		}
	}
	return !cursor_overran(&in);
}

bool embedded_symbols_add_files(struct embedded_symbols *symbols, struct cursor *in, bool is_protobuf)
{
	while (cursor_left(in)) {
		struct cursor entry = cursor_slice(in, cursor_u32(in));

		if (cursor_overran(in) || !(is_protobuf ? read_protobuf_file : read_plain_file)(symbols, entry))
			return false;
	}
	return true;
}

bool embedded_symbols_add_record(struct embedded_symbols *symbols, const struct perf_record *record)
{
	struct cursor in = record->body;

	if (record->type == RECORD_SIMPLEPERF_KERNEL_SYMBOLS && !symbols->kernel.table.symbols.count) {
		struct cursor text = cursor_slice(&in, cursor_u32(&in));

		kallsyms_parse(&symbols->kernel, (const char *)text.at, cursor_left(&text));
	} else if (record->type == RECORD_SIMPLEPERF_DSO) {
		struct embedded_file *file = add_file(symbols);

		file->type = cursor_u64(&in);
		map_put_pointer(&symbols->by_id, cursor_u64(&in), file);
		file->lowest_address = cursor_u64(&in);
		map_put_pointer(&symbols->by_path, hash_string(cursor_string(&in), 0), file);
	} else if (record->type == RECORD_SIMPLEPERF_SYMBOL) {
		uint64_t address = cursor_u64(&in), size = cursor_u64(&in);
		struct embedded_file *file = map_get_pointer(&symbols->by_id, cursor_u64(&in));
		const char *name = cursor_string(&in);

		if (file)
			add_symbol(symbols, file, address, size, name, strlen(name));
	}
	return !cursor_overran(&in);
}

void embedded_symbols_sort(struct embedded_symbols *symbols)
{
	array_for_each(file, &symbols->files)
		symbol_index_prepare(&(*file)->table);
}

void embedded_symbols_deinit(struct embedded_symbols *symbols)
{
	array_for_each(file, &symbols->files)
		symbol_table_deinit(&(*file)->table);
	array_deinit(&symbols->files);
	map_deinit(&symbols->by_path);
	map_deinit(&symbols->by_id);
	kallsyms_deinit(&symbols->kernel);
	arena_deinit(&symbols->arena);
}

const struct embedded_file *embedded_symbols_file(const struct embedded_symbols *symbols, const char *path)
{
	return map_get_pointer(&symbols->by_path, hash_string(path, 0));
}

const struct symbol *embedded_file_find(const struct embedded_file *file, const struct object *object,
					const struct mapping *mapping, uint64_t address)
{
	uint64_t within = address - mapping->origin, offset = address - mapping->start + mapping->offset;
	bool has_offset = file->lowest_offset != OFFSET_UNKNOWN;

	if (file->type == FILE_DEX)
		address = offset;
	else if (file->type == FILE_ELF && object->kind != OBJECT_JIT_SYMBOLS)
		address = file->lowest_address + (has_offset ? offset - file->lowest_offset : within);
	else if (file->type == FILE_KERNEL_MODULE && has_offset && file->lowest_address)
		address = file->lowest_address + within - file->lowest_offset;
	return symbol_index_find(&file->table, address);
}
