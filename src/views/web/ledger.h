/* A digest of each segment, from which any stretch is added up exactly: only those that it cuts are read again. */
#pragma once

#include "views/web/digest.h"
#include "views/web/window.h"

struct ledger {
	struct source *source;
	struct measure measure;
	struct tree_groups groups;
	struct ledger_entry *entries; /* by segment */
	size_t room; /* the bytes that it may still keep in memory. The rest goes to a temporary file */
	int fd;
	bool is_file_full;
	size_t file_size;
	void *mapped;
	pthread_mutex_t entering;
};

struct ledger *ledger_create(struct source *source, const struct measure *measure, struct labels *labels, size_t room);
void ledger_destroy(struct ledger *ledger);

/* Copies the digest. Several threads may enter them; then the ledger is closed, and then it is used. */
void ledger_enter(struct ledger *ledger, size_t segment, struct digest digest);
void ledger_close(struct ledger *ledger);

/* A stretch as a source, and the digests of its segments. */
struct extract {
	struct window window;
	struct source *source;
	struct digest *digests;
	void **own; /* the bytes of those that were made for it */
};

/* Any thread may ask. */
void extract_init(struct extract *extract, struct ledger *ledger, struct stretch stretch);
void extract_deinit(struct extract *extract);
