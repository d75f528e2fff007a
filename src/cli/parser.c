#include "cli/parser.h"

#include "base/text.h"

enum { HELP_COLUMN = 30, FILE_NESTING_LIMIT = 8 };

#define FIELD(member) offsetof(struct general_settings, member)

static const struct option_group general_options = {
	"General",
	(const struct command_option[]){
		{ "opt-file", 0, "FILE", "Read options from a file; it may name the command and the program too", NULL,
		  0 },
		{ "help", 'h', NULL, "List the options", option_set, FIELD(wants_help) },
		{ "usage", 0, NULL, "List the commands", option_set, FIELD(wants_usage) },
		{ "version", 'V', NULL, "Print the version", option_set, FIELD(wants_version) },
		{ 0 },
	},
};

static const struct option_use general_uses[] = { { &terminal_options, FIELD(terminal) },
						  { &general_options, 0 },
						  { 0 } };

struct entry {
	const struct command_option *option;
	const char *title;
	void *field; /* NULL when the options are only being stepped over */
};

struct parser {
	const struct command *command;
	struct command_line *line;
	ARRAY(struct entry) entries;
	bool only_seeks_name, has_name, has_operands;
	unsigned file_depth;
	ARRAY(char *) file_operands; /* used if the command line itself has none */
};

static const struct entry *entry_for_letter(const struct parser *parser, char letter)
{
	array_for_each(entry, &parser->entries)
		if (letter && entry->option->letter == letter)
			return entry;
	return NULL;
}

static const struct entry *entry_named(const struct parser *parser, const char *name, size_t size)
{
	array_for_each(entry, &parser->entries)
		if (strncmp(entry->option->name, name, size) == 0 && !entry->option->name[size])
			return entry;
	return NULL;
}

static void add_entries(struct parser *parser, const struct option_use *uses, char *settings)
{
	for (const struct option_use *use = uses; use->group; use++)
		for (const struct command_option *option = use->group->options; option->name; option++)
			if (!entry_named(parser, option->name, strlen(option->name)))
				array_push(&parser->entries,
					   (struct entry){ option, use->group->title,
							   settings ? settings + use->offset + option->offset : NULL });
}

static struct parser parser_for(const struct command *command, struct command_line *line, void *settings)
{
	struct parser parser = { .command = command, .line = line, .only_seeks_name = !settings };

	add_entries(&parser, command->options, settings);
	add_entries(&parser, general_uses, settings ? (char *)&line->general : NULL);
	return parser;
}

static void parser_deinit(struct parser *parser)
{
	array_deinit(&parser->entries);
	array_deinit(&parser->file_operands);
}

static struct error *parse_words(struct parser *parser, char **words);

static struct error *parse_file(struct parser *parser, const char *path)
{
	char **words;

	if (parser->file_depth == FILE_NESTING_LIMIT)
		return error_usage("files of options name each other more than %d deep", FILE_NESTING_LIMIT);
	parser->file_depth++;
	struct error *error = option_files_read(&parser->line->files, path, &words) ?: parse_words(parser, words);
	parser->file_depth--;
	return error_within(error, "%s", path);
}

/* `text` is what was joined to the option, or NULL. An argument that was not joined is taken from `rest`. */
static struct error *apply(struct parser *parser, const struct entry *entry, const char *spelling, const char *text,
			   char ***rest)
{
	const struct command_option *option = entry->option;
	bool is_wanted = !text && option->argument && *option->argument != '[';

	if (text && !option->argument)
		return error_usage("%s takes no argument", spelling);
	if (is_wanted && !**rest)
		return error_usage("%s needs an argument: %s", spelling, option->argument);
	if (is_wanted)
		text = *(*rest)++;
	if (!option->apply)
		return error_within(parse_file(parser, text), "%s", spelling);
	return entry->field ? error_within(option->apply(option, entry->field, text), "%s", spelling) : NULL;
}

/* The only one whose name begins so, or NULL. `names` gets them all. */
static const struct entry *entry_beginning(const struct parser *parser, const char *name, size_t size,
					   struct buffer *names)
{
	const struct entry *only = NULL;

	array_for_each(entry, &parser->entries) {
		if (size && strncmp(entry->option->name, name, size) == 0) {
			only = names->size ? NULL : entry;
			buffer_printf(names, "%s--%s", names->size ? ", " : "", entry->option->name);
		}
	}
	return only;
}

static struct error *parse_long(struct parser *parser, const char *word, char ***rest)
{
	const char *name = word + strlen("--");
	size_t size = strcspn(name, "=");
	AUTO_BUFFER(names);
	const struct entry *entry = entry_named(parser, name, size) ?: entry_beginning(parser, name, size, &names);

	if (!entry && names.size)
		return error_usage("--%.*s could be any of %s", (int)size, name, buffer_terminated(&names));
	if (!entry) {
		parser->line->unknown_option = word;
		return error_usage("there is no option --%.*s here", (int)size, name);
	}

	AUTO_FREE char *spelling = string_format("--%s", entry->option->name);
	return apply(parser, entry, spelling, name[size] ? name + size + 1 : NULL, rest);
}

static struct error *parse_letters(struct parser *parser, const char *word, char ***rest)
{
	for (const char *letter = word + 1; *letter; letter++) {
		const struct entry *entry = entry_for_letter(parser, *letter);
		const char spelling[] = { '-', *letter, '\0' };

		if (!entry) {
			parser->line->unknown_option = arena_string(&parser->line->files.memory, spelling);
			return error_usage("there is no option %s here", spelling);
		}
		if (entry->option->argument)
			return apply(parser, entry, spelling, letter[1] ? letter + 1 : NULL, rest);
		TRY(apply(parser, entry, spelling, NULL, rest));
	}
	return NULL;
}

static void add_operand(struct parser *parser, char *word)
{
	parser->has_operands = true;
	if (parser->file_depth)
		array_push(&parser->file_operands, word);
	else if (!parser->only_seeks_name)
		array_push(&parser->line->operands, word);
}

/* What follows a program's name is the program's. Other commands take options after their operands too. */
static bool takes_program(const struct command *command)
{
	return command->runs_program || (command->operands && strstr(command->operands, "ARGUMENT"));
}

static struct error *parse_words(struct parser *parser, char **words)
{
	/* A file may repeat the name that the command line gave. */
	bool takes_options = true, takes_name = parser->file_depth;

	while (*words && !(parser->only_seeks_name && parser->has_name)) {
		char *word = *words++;

		if (takes_options && text_equal(word, "--")) {
			takes_options = false;
		} else if (takes_options && text_starts_with(word, "--")) {
			TRY(parse_long(parser, word, &words));
		} else if (takes_options && word[0] == '-' && word[1]) {
			TRY(parse_letters(parser, word, &words));
		} else if (takes_options && (takes_name || !parser->has_name) && !parser->has_operands &&
			   text_equal(word, parser->command->name)) {
			parser->has_name = true;
			takes_name = false;
		} else {
			add_operand(parser, word);
			takes_options &= !takes_program(parser->command) && !parser->only_seeks_name;
		}
	}
	return NULL;
}

bool command_line_names(struct command_line *line, const struct command *command)
{
	CLEANUP(parser_deinit) struct parser parser = parser_for(command, line, NULL);

	error_destroy(parse_words(&parser, line->words));
	line->unknown_option = NULL;
	return parser.has_name;
}

struct error *command_line_parse(struct command_line *line, const struct command *command, void *settings)
{
	CLEANUP(parser_deinit) struct parser parser = parser_for(command, line, settings);

	TRY(parse_words(&parser, line->words));
	if (!line->operands.count) {
		array_for_each(operand, &parser.file_operands)
			array_push(&line->operands, *operand);
	}
	array_push(&line->operands, NULL);
	return NULL;
}

void command_line_deinit(struct command_line *line)
{
	option_files_deinit(&line->files);
	array_deinit(&line->operands);
}

bool command_has_option(const struct command *command, const char *word)
{
	CLEANUP(parser_deinit) struct parser parser = parser_for(command, NULL, NULL);

	return word[1] == '-' ? entry_named(&parser, word + 2, strcspn(word + 2, "=")) :
				entry_for_letter(&parser, word[1]);
}

static void describe(const struct listed_option *listed, struct buffer *out)
{
	const struct command_option *option = listed->option;

	if (listed->title)
		buffer_printf(out, "\n%s:\n", listed->title);

	size_t start = out->size;
	if (listed->letter)
		buffer_printf(out, "  -%c, ", listed->letter);
	else
		buffer_text(out, "      ");
	buffer_printf(out, "--%s%s%s", option->name, option->argument ? "=" : "", option->argument ?: "");
	if (out->size - start >= HELP_COLUMN - 1) {
		buffer_u8(out, '\n');
		start = out->size;
	}
	buffer_fill(out, ' ', HELP_COLUMN - (out->size - start));
	buffer_printf(out, "%s\n", option->help);
}

static const struct entry *first_under(const struct parser *parser, const char *title)
{
	const struct entry *entry = parser->entries.items;

	while (!text_equal(entry->title, title))
		entry++;
	return entry;
}

/* Groups with the same title are shown as one. */
void command_list_options(const struct command *command, void (*write)(const struct listed_option *, struct buffer *),
			  struct buffer *out)
{
	CLEANUP(parser_deinit) struct parser parser = parser_for(command, NULL, NULL);

	array_for_each(first, &parser.entries) {
		if (first != first_under(&parser, first->title))
			continue;
		array_for_each(entry, &parser.entries) {
			bool owns_letter = entry_for_letter(&parser, entry->option->letter) == entry;
			struct listed_option listed = { entry->option, entry == first ? entry->title : NULL,
							owns_letter ? entry->option->letter : '\0' };

			if (text_equal(entry->title, first->title))
				write(&listed, out);
		}
	}
}

void command_describe_options(const struct command *command, struct buffer *out)
{
	command_list_options(command, describe, out);
}
