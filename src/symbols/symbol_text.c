#include "symbols/symbol_text.h"

#include <ctype.h>

#include "base/text.h"

#define BUILD_ID_LINE "# build-id: "

char symbol_parse_line(char *line, struct symbol *symbol)
{
	char *at;

	*symbol = (struct symbol){ .address = strtoull(line, &at, 16) };
	if (at == line || *at++ != ' ')
		return 0;
	if (isxdigit((unsigned char)at[0]) && isxdigit((unsigned char)at[1])) {
		symbol->size = strtoull(at, &at, 16);
		at += *at == ' ';
	}
	if (!at[0] || at[1] != ' ' || !at[2])
		return 0;
	symbol->binding = at[0] == 'T' ? STB_GLOBAL : at[0] == 't' ? STB_LOCAL : STB_WEAK;
	symbol->name = at + 2;
	return at[0];
}

static void add_line(struct symbol_table *table, char *line)
{
	struct symbol symbol;
	char type = symbol_parse_line(line, &symbol);

	if (type && strchr("TtWw", type))
		array_push(&table->symbols, symbol);
}

bool symbol_table_add_text(struct symbol_table *table, char *text, const struct build_id *id)
{
	size_t before = table->symbols.count;
	AUTO_BUFFER(hex);

	text_append_hex(&hex, id->bytes, id->size);
	text += text_mark_size(text);
	for (char *line; (line = strsep(&text, "\r\n"));) {
		for (char *end = line + strlen(line); end > line && isspace((unsigned char)end[-1]);)
			*--end = '\0';
		if (id->size && text_starts_with(line, BUILD_ID_LINE) &&
		    !text_starts_with(buffer_terminated(&hex), line + strlen(BUILD_ID_LINE))) {
			table->symbols.count = before;
			return false;
		}
		add_line(table, line);
	}
	return true;
}
