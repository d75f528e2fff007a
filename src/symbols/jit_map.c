#include "symbols/jit_map.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"

/* Files are stamped by a clock that lags by up to a tick. */
#define FILE_CLOCK_LAG (10 * MILLISECOND)

/* A number and the blanks after it. */
static bool read_hex(char **text, uint64_t *number)
{
	if (!isxdigit((unsigned char)**text))
		return false;
	errno = 0;
	*number = strtoull(*text, text, 16);

	size_t blanks = strspn(*text, " \t");
	*text += blanks;
	return blanks && !errno;
}

static bool parse_line(struct jit_table *table, char *line, uint64_t time)
{
	struct jit_function function = { .time = time };

	line += text_mark_size(line);
	line += strspn(line, " \t");
	if (!*line)
		return true;
	if (!read_hex(&line, &function.address) || !read_hex(&line, &function.size))
		return false;
	function.name = line;
	jit_table_add(table, &function);
	return true;
}

size_t jit_map_parse(struct jit_table *table, const char *text, size_t size, uint64_t time)
{
	AUTO_BUFFER(line);
	size_t malformed = 0;

	for (size_t start = 0, end; start < size; start = end + 1) {
		for (end = start; end < size && text[end] != '\n' && text[end] != '\r';)
			end++;
		line.size = 0;
		buffer_append(&line, text + start, end - start);
		while (line.size && isblank((unsigned char)line.bytes[line.size - 1]))
			line.size--;
		malformed += !parse_line(table, buffer_terminated(&line), time);
	}
	return malformed;
}

static const char *reason_to_distrust(const struct stat *status, uid_t owner, uint64_t started)
{
	uint64_t written = timespec_nanoseconds(status->st_mtim);

	if (!S_ISREG(status->st_mode))
		return "is not a plain file";
	if (status->st_uid != owner && status->st_uid != 0)
		return "belongs to another user";
	return written + FILE_CLOCK_LAG < started ? "was left by an earlier process" : NULL;
}

struct error *jit_file_open(const char *path, uid_t owner, uint64_t started, int *fd)
{
	struct stat status = { 0 };

	*fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
	if (*fd < 0 && errno != ELOOP)
		return errno == ENOENT ? NULL : error_new("cannot read %s: %m", path);
	if (*fd >= 0)
		fstat(*fd, &status);

	const char *reason = reason_to_distrust(&status, owner, started);
	if (!reason)
		return NULL;
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	return error_new("%s %s, so its names are not used", path, reason);
}
