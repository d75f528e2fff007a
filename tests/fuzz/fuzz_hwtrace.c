/* A perf.data's AUX records, their index and their descriptions, and the decoders behind them. */
#include <sys/mman.h>

#include "base/file.h"
#include "exercise.h"
#include "formats/perfdata/perfdata.h"
#include "hwtrace/hwtrace.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The last byte chooses what to make of the trace. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const choices[] = { NULL, "i7igbx", "crd", "i1us" };
	const char *letters = size ? choices[data[--size] % COUNT_OF(choices)] : NULL;
	int fd = memfd_create("recording", 0);
	struct itrace itrace = { 0 };
	struct source *source;

	if (letters)
		error_destroy(itrace_parse(letters, &itrace));
	file_write(fd, data, size);

	struct error *error = perfdata_open(fd, "input", NULL, &source);
	if (error) {
		error_destroy(error);
		file_close_indirect(&fd);
		return 0;
	}
	unsetenv("DEBUGINFOD_URLS");
	source->options.symfs = "root"; /* which the seeds' writer fills */
	error = hwtrace_attach(source, &itrace);
	if (error)
		source_destroy(source);
	else
		exercise(source);
	error_destroy(error);
	return 0;
}
