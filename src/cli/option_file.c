#include "cli/option_file.h"

#include <iconv.h>

#include "base/file.h"
#include "base/text.h"

#define SPACES " \t\r\n\f\v"
#define LINE_ENDS "\r\n"

static bool is_utf16(const char *bytes, size_t size)
{
	return size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
}

static bool append_from_utf16(struct buffer *text, const char *bytes, size_t size)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");

	if ((intptr_t)converter == -1)
		return false;

	size_t room = 2 * size;
	char *in = (char *)(uintptr_t)bytes, *out = buffer_reserve(text, room);
	bool is_sound = iconv(converter, &in, &size, &out, &room) != (size_t)-1;
	text->size = (size_t)(out - text->bytes);
	iconv_close(converter);
	return is_sound;
}

static bool is_continuation(const char *at)
{
	return at[0] == '\\' && (at[1] == '\r' || at[1] == '\n');
}

static const char *skip_to_word(const char *at)
{
	for (;;) {
		at += strspn(at, SPACES);
		if (*at == '#')
			at += strcspn(at, LINE_ENDS);
		else if (is_continuation(at))
			at++;
		else
			return at;
	}
}

static struct error *read_word(const char **next, struct buffer *word)
{
	const char *at = *next;

	word->size = 0;
	while (*at && !strchr(SPACES, *at) && !is_continuation(at)) {
		if (*at != '"' && *at != '\'') {
			buffer_u8(word, (uint8_t)*at++);
			continue;
		}

		size_t size = strcspn(at + 1, *at == '"' ? "\"" LINE_ENDS : "'" LINE_ENDS);
		if (at[1 + size] != *at)
			return error_usage("a quote is not closed in %.*s", (int)(at + 1 + size - *next), *next);
		buffer_append(word, at + 1, size);
		at += size + 2;
	}
	*next = at;
	return NULL;
}

struct error *option_file_split(struct arena *memory, const char *bytes, size_t size, char ***words)
{
	AUTO_BUFFER(text);
	AUTO_BUFFER(word);

	if (!is_utf16(bytes, size))
		buffer_append(&text, bytes, size);
	else if (!append_from_utf16(&text, bytes, size))
		return error_usage("it starts as UTF-16, but is not; save it as UTF-8");

	const char *at = buffer_terminated(&text);
	if (strlen(at) != text.size)
		return error_usage("it holds a NUL byte, so it is not text");
	at += text_mark_size(at);

	/* A word and what parts it from the next take two bytes at least. */
	char **next = *words = arena_allocate(memory, (text.size / 2 + 2) * sizeof(*next));
	while (*(at = skip_to_word(at))) {
		TRY(read_word(&at, &word));
		*next++ = arena_string(memory, buffer_terminated(&word));
	}
	return NULL;
}

static struct error *read_contents(const char *path, struct buffer *contents)
{
	if (!file_read_up_to(path, OPTION_FILE_LIMIT, contents))
		return error_usage("cannot read it: %m");
	if (contents->size > OPTION_FILE_LIMIT)
		return error_usage("it is larger than %d MiB, the limit for options", OPTION_FILE_LIMIT >> 20);
	return NULL;
}

struct error *option_files_read(struct option_files *files, const char *path, char ***words)
{
	uint64_t key = hash_string(path, 0);
	struct contents {
		const char *bytes;
		size_t size;
	} *kept = map_get_pointer(&files->contents_by_path, key);

	if (!kept) {
		AUTO_BUFFER(contents);

		TRY(read_contents(path, &contents));
		kept = arena_allocate(&files->memory, sizeof(*kept));
		*kept = (struct contents){ arena_copy(&files->memory, contents.bytes, contents.size), contents.size };
		map_put_pointer(&files->contents_by_path, key, kept);
	}
	return option_file_split(&files->memory, kept->bytes, kept->size, words);
}

void option_files_deinit(struct option_files *files)
{
	arena_deinit(&files->memory);
	map_deinit(&files->contents_by_path);
}
