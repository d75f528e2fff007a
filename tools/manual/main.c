/* Writes the man pages, the completions and the reference into the current folder. */
#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "manual.h"

void append_escaped(struct buffer *out, const char *text, const char *special, const char *before, const char *after)
{
	for (; *text; text++) {
		bool is_special = strchr(special, *text);

		buffer_printf(out, "%s%c%s", is_special ? before : "", *text, is_special ? after : "");
	}
}

/* Empties `text`. */
static bool save(const char *path, struct buffer *text)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
	bool is_saved = fd >= 0 && file_write(fd, text->bytes, text->size);

	if (!is_saved)
		perror(path);
	text->size = 0;
	return is_saved;
}

int main(void)
{
	static const struct {
		const char *path;
		void (*write)(struct buffer *out);
	} files[] = {
		{ "man1/tracelace.1", write_overview_page }, { "tracelace.bash", write_bash_completion },
		{ "tracelace.zsh", write_zsh_completion },   { "tracelace.fish", write_fish_completion },
		{ "reference.md", write_reference },
	};
	bool are_saved = true;
	AUTO_BUFFER(text);

	for (size_t i = 0; i < command_count; i++) {
		AUTO_FREE char *path = string_format("man1/tracelace-%s.1", commands[i]->name);

		write_command_page(commands[i], &text);
		are_saved &= save(path, &text);
	}
	for (size_t i = 0; i < COUNT_OF(files); i++) {
		files[i].write(&text);
		are_saved &= save(files[i].path, &text);
	}
	return !are_saved;
}
