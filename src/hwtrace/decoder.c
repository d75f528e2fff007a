#include "hwtrace/decoder.h"

#include <dlfcn.h>

const struct perf_event_attr *trace_attr(const struct trace *trace, uint64_t pmu_type)
{
	static const struct perf_event_attr none;

	array_for_each(counter, &trace->file->counters.all)
		if (counter->attr.type == pmu_type)
			return &counter->attr;
	return &none;
}

bool decoder_load_library(const char *file, const char *const *names, void *functions)
{
	void *library = dlopen(file, RTLD_NOW);

	for (size_t i = 0; library && names[i]; i++) {
		void *function = dlsym(library, names[i]);

		if (!function)
			return false;
		memcpy((char *)functions + i * sizeof(function), &function, sizeof(function));
	}
	return library;
}
