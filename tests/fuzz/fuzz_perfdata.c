/* The perf.data reader, with the parsers of tracepoint formats, simpleperf's symbols and kallsyms behind it. */
#include "exercise.h"
#include "formats/perfdata/perfdata.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct source *source = open_bytes(perfdata_open, data, size);

	if (!source)
		return 0;
	/* The paths and build IDs of an input must lead to no real file or server. */
	unsetenv("DEBUGINFOD_URLS");
	source->options.symfs = "/dev/null";
	source->wants_lines = true;
	exercise(source);
	return 0;
}
