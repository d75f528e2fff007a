#include "hwtrace/decoder.h"

const struct perf_event_attr *trace_attr(const struct trace *trace, uint64_t pmu_type)
{
	static const struct perf_event_attr none;

	array_for_each(counter, &trace->file->counters.all)
		if (counter->attr.type == pmu_type)
			return &counter->attr;
	return &none;
}
