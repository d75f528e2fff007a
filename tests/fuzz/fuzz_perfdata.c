/* The perf.data reader, with the parsers of tracepoint formats, simpleperf's symbols and kallsyms behind it. */
#include <sys/mman.h>

#include "base/file.h"
#include "exercise.h"
#include "formats/perfdata/perfdata.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = memfd_create("recording", 0);
	struct source *source;

	file_write(fd, data, size);

	struct error *error = perfdata_open(fd, "input", NULL, &source);
	if (error) {
		error_destroy(error);
		file_close_indirect(&fd);
		return 0;
	}
	/* The paths and build IDs of an input must lead to no real file or server. */
	unsetenv("DEBUGINFOD_URLS");
	source->options.symfs = "/dev/null";
	source->wants_lines = true;
	exercise(source);
	return 0;
}
