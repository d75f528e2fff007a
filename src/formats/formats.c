#include "formats/formats.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "formats/native/native.h"
#include "formats/perfdata/perfdata.h"
#include "formats/uftrace/uftrace.h"

enum { SIGNATURE_SIZE = 16 };

struct format {
	const char *default_name;
	bool (*recognizes)(const void *first_bytes, size_t size);
	struct error *(*open)(int fd, const char *name, struct notices *notices, struct source **source);
};

static const struct format formats[] = {
	{ DEFAULT_RECORDING, native_recognizes, native_open },
	{ PERFDATA_DEFAULT_NAME, perfdata_recognizes, perfdata_open },
	{ "uftrace.data", uftrace_recognizes, uftrace_open },
};

static const struct format *format_of(int fd)
{
	char signature[SIGNATURE_SIZE];
	/* Of a folder, its file `info` tells, or else `data`. */
	AUTO_CLOSE int info = openat(fd, "info", O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	AUTO_CLOSE int data = openat(fd, PERFDATA_FOLDER_HEADER, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	ssize_t size = pread(info >= 0 ? info : data >= 0 ? data : fd, signature, sizeof(signature), 0);

	for (size_t i = 0; size > 0 && i < COUNT_OF(formats); i++)
		if (formats[i].recognizes(signature, (size_t)size))
			return &formats[i];
	return NULL;
}

bool recording_is_at(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return fd >= 0 && format_of(fd);
}

/* Readers seek, so what comes through a pipe is first copied to a file, which takes the place of `*fd`. */
static struct error *spool(int *fd, const char *name)
{
	AUTO_CLOSE int stream = *fd;
	char block[1 << 16];

	*fd = file_create_temporary();
	for (uint64_t total = 0; *fd >= 0;) {
		ssize_t got = read(stream, block, sizeof(block));

		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			return error_new("%s: %m", name);
		if (!file_write(*fd, block, (size_t)got))
			break;
		total += (uint64_t)got;
		if (!got || (total >= SIGNATURE_SIZE && !format_of(*fd)))
			return NULL;
	}
	return error_new("cannot keep a temporary copy of %s: %m; set TMPDIR to a folder with room", name);
}

static struct error *open_by_contents(int *fd, const char *name, struct notices *notices, struct source **source)
{
	struct stat status;

	if (isatty(*fd))
		return error_usage("%s is a terminal; pipe a recording in, or name one with -d", name);
	if (fstat(*fd, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
		TRY(spool(fd, name));

	const struct format *format = format_of(*fd);
	if (format)
		return format->open(*fd, name, notices, source);
	if (S_ISDIR(status.st_mode))
		return error_new("%s is a folder, not a recording", name);
	if (lseek(*fd, 0, SEEK_END) == 0)
		return error_new("%s is empty; make a recording with `tracelace record PROGRAM`", name);
	return error_new("%s is not a recording; make one with `tracelace record PROGRAM`", name);
}

struct error *recording_open_file(int fd, const char *name, struct notices *notices, struct source **source)
{
	struct error *error = open_by_contents(&fd, name, notices, source);

	if (error && fd >= 0)
		close(fd);
	if (!error)
		(*source)->name = catalog_keep_string((*source)->catalog, name);
	return error;
}

static const char *newest_default(struct notices *notices)
{
	const char *newest = NULL;
	struct timespec newest_time = { 0 };
	size_t found = 0;

	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		struct stat status;

		if (stat(formats[i].default_name, &status))
			continue;
		if (!found++ || (COMPARE(status.st_mtim.tv_sec, newest_time.tv_sec) ?:
					 COMPARE(status.st_mtim.tv_nsec, newest_time.tv_nsec)) > 0) {
			newest = formats[i].default_name;
			newest_time = status.st_mtim;
		}
	}
	if (found > 1)
		notice_tell(notices, "reading %s, the newest recording here; -d names another", newest);
	return newest;
}

struct error *recording_open(const char *path, struct notices *notices, struct source **source)
{
	if (!path && !(path = newest_default(notices)))
		return error_new("there is no " DEFAULT_RECORDING
				 " here; make one with `tracelace record PROGRAM`, or name one with -d");

	bool piped = text_equal(path, "-");
	int fd = piped ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return error_new("cannot open %s: %m", path);
	return recording_open_file(fd, piped ? "standard input" : path, notices, source);
}
