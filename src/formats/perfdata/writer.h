/*
 * Writes perf.data: in file mode where it can seek, else in pipe mode. What has been flushed can be read even if the
 * writer never finishes. After a failure nothing more is written, and `failure` keeps the cause.
 */
#pragma once

#include "formats/perfdata/record_writing.h"

/* In a pipe, an event and its IDs have to fit in one record. */
enum { PIPED_ID_LIMIT = 8000 };

struct written_event {
	struct perf_event_attr attr;
	const char *name;
	const uint64_t *ids; /* at least one */
	size_t id_count;
};

struct perfdata_writer {
	int fd;
	bool is_pipe;
	int failure; /* an errno, or 0 */
	uint64_t bytes; /* flushed so far */
	struct buffer records; /* the caller appends to this */
	struct buffer features[PERFDATA_FEATURE_BITS]; /* and to these; one that stays empty is left out */
	struct perfdata_header header;
};

/* A zeroed writer takes features before this. In a pipe, those that come later are dropped, but for build IDs. */
void perfdata_writer_start(struct perfdata_writer *writer, int fd, bool is_pipe, const struct written_event *events,
			   size_t count);
/* Flushes the records, and promises that those of the round after the next are no older. */
void perfdata_writer_end_round(struct perfdata_writer *writer);
void perfdata_writer_finish(struct perfdata_writer *writer);
void perfdata_writer_deinit(struct perfdata_writer *writer);

/* `mode` is PERF_RECORD_MISC_USER or PERF_RECORD_MISC_KERNEL. */
void perfdata_writer_add_build_id(struct perfdata_writer *writer, uint16_t mode, const struct module *module);
void perfdata_feature_add_string(struct buffer *feature, const char *text);
