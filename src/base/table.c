#include "base/table.h"

#include "base/memory.h"

char *table_add_page(struct table *table, uint32_t page, size_t item_size)
{
	char *ours = memory_allocate(TABLE_PAGE_ITEMS, item_size), *theirs = NULL;

	if (atomic_compare_exchange_strong(&table->pages[page], &theirs, ours))
		return ours;
	free(ours);
	return theirs;
}

void table_deinit(struct table *table)
{
	for (size_t page = 0; page < TABLE_PAGES; page++) {
		if (table->pages[page])
			free(table->pages[page]);
		atomic_init(&table->pages[page], NULL);
	}
}
