/*
 * A digest of each segment, from which any stretch is added up exactly. Only the segments that the stretch cuts are
 * read again, and those whose digests there was no room to keep.
 */
#pragma once

#include "views/web/digest.h"
#include "views/web/window.h"

struct ledger {
	struct source *source;
	struct measure measure;
	struct tree_groups groups;
	struct ledger_entry *entries; /* by segment */
	size_t room; /* in bytes, for each part of the digests, so that many stacks cannot crowd out the rows */
	atomic_size_t wanted[DIGEST_PARTS];
};

struct ledger *ledger_create(struct source *source, const struct measure *measure, struct labels *labels, size_t room);
void ledger_destroy(struct ledger *ledger);

/* Takes the digest over. Several threads may enter them, all before the first visit. */
void ledger_enter(struct ledger *ledger, size_t segment, struct digest digest);

typedef void ledger_visitor(void *context, unsigned worker, size_t index, const struct digest *digest);

/* Gives `visit` a digest that has `part`, on every core, for each segment of `source` that may have anything to add.
 * window_init() has returned `source`. Any thread may ask. */
void ledger_visit(struct ledger *ledger, const struct window *window, struct source *source, enum digest_part part,
		  ledger_visitor *visit, void *context);
