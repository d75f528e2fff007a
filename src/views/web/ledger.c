#include "views/web/ledger.h"

#include "views/web/readers.h"

struct ledger_entry {
	struct digest digest;
	bool has[DIGEST_PARTS];
};

struct ledger *ledger_create(struct source *source, const struct measure *measure, struct labels *labels, size_t room)
{
	struct ledger *ledger = NEW(struct ledger);

	*ledger = (struct ledger){ source, *measure, .room = room,
				   .entries = memory_allocate(source->segments.count, sizeof(struct ledger_entry)) };
	tree_groups_init(&ledger->groups, labels);
	return ledger;
}

void ledger_destroy(struct ledger *ledger)
{
	for (size_t i = 0; i < ledger->source->segments.count; i++)
		digest_deinit(&ledger->entries[i].digest);
	free(ledger->entries);
	tree_groups_deinit(&ledger->groups);
	free(ledger);
}

void ledger_enter(struct ledger *ledger, size_t segment, struct digest digest)
{
	struct ledger_entry *entry = &ledger->entries[segment];

	entry->digest = digest;
	for (size_t i = 0; i < DIGEST_PARTS; i++) {
		struct buffer *part = &digest.parts[i], *kept = &entry->digest.parts[i];

		*kept = (struct buffer){ 0 };
		entry->has[i] = (ledger->wanted[i] += part->size) <= ledger->room;
		/* A copy has no spare capacity. */
		if (entry->has[i] && part->size)
			*kept = (struct buffer){ memcpy(memory_allocate(part->size, 1), part->bytes, part->size),
						 part->size, part->size };
	}
	digest_deinit(&digest);
}

struct visitor {
	struct reader *reader;
	struct digester digester; /* if there is a reader */
};

struct visit {
	struct ledger *ledger;
	const struct window *window;
	struct source *source;
	enum digest_part part;
	ledger_visitor *visit;
	void *context;
	struct visitor *visitors;
};

static struct digest read_again(struct visit *visit, struct visitor *visitor, size_t index)
{
	struct event events[EVENT_BATCH];

	if (!visitor->reader)
		digester_init(&visitor->digester, &visit->ledger->groups, &visit->ledger->measure);
	reader_restart(&visitor->reader, visit->source, index);
	for (size_t count; (count = reader_read(visitor->reader, events, EVENT_BATCH));)
		digester_add(&visitor->digester, events, count);
	return digester_finish(&visitor->digester);
}

static void visit_segment(void *context, unsigned worker, size_t index)
{
	struct visit *visit = context;
	const struct stretch *stretch = &visit->window->stretch;
	size_t origin = window_origin(visit->window, visit->source, index);
	const struct segment *segment = &visit->ledger->source->segments.items[origin];
	const struct ledger_entry *entry = &visit->ledger->entries[origin];

	if (stretch->task && entry->digest.task && entry->digest.task != stretch->task)
		return;
	if (entry->has[visit->part] && (!stretch->task || entry->digest.task) &&
	    MIN(segment->begin, entry->digest.earliest) >= stretch->from && segment->end <= stretch->to) {
		visit->visit(visit->context, worker, index, &entry->digest);
		return;
	}

	struct digest digest = read_again(visit, &visit->visitors[worker], index);
	visit->visit(visit->context, worker, index, &digest);
	digest_deinit(&digest);
}

void ledger_visit(struct ledger *ledger, const struct window *window, struct source *source, enum digest_part part,
		  ledger_visitor *visit, void *context)
{
	AUTO_FREE struct visitor *visitors = memory_allocate(parallel_workers(), sizeof(*visitors));

	parallel_for(source->segments.count, visit_segment,
		     &(struct visit){ ledger, window, source, part, visit, context, visitors });
	for (struct visitor *visitor = visitors; visitor < visitors + parallel_workers(); visitor++) {
		reader_destroy(visitor->reader);
		digester_deinit(&visitor->digester);
	}
}
