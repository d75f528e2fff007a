#include "cli/options.h"

#include <getopt.h>

#include "base/text.h"

/* getopt_long() returns this plus an option's place. */
enum { FIRST_LONG_VALUE = 256, HELP_COLUMN = 30 };

struct error *option_set(const struct command_option *option, void *field, const char *text)
{
	(void)option, (void)text;
	*(bool *)field = true;
	return NULL;
}

struct error *option_text(const struct command_option *option, void *field, const char *text)
{
	(void)option;
	*(const char **)field = text;
	return NULL;
}

struct error *option_choice(const struct command_option *option, void *field, const char *text)
{
	const char *choice = option->argument;

	for (unsigned place = 0; *choice; place++) {
		size_t length = strcspn(choice, "|");

		if (length == strlen(text) && strncmp(choice, text, length) == 0) {
			*(unsigned *)field = place;
			return NULL;
		}
		choice += length + (choice[length] == '|');
	}
	return error_usage("'%s' is not one of %s", text, option->argument);
}

struct entry {
	const struct command_option *option;
	void *field;
};

struct parser {
	ARRAY(struct entry) entries;
	ARRAY(struct option) long_options;
	struct buffer letters;
};

static void parser_init(struct parser *parser, const struct option_use *uses, char *settings)
{
	*parser = (struct parser){ 0 };
	buffer_text(&parser->letters, "+:h");
	for (const struct option_use *use = uses; use->group; use++) {
		for (const struct command_option *option = use->group->options; option->name; option++) {
			array_push(&parser->long_options,
				   (struct option){ option->name, option->argument ? required_argument : no_argument,
						    NULL, FIRST_LONG_VALUE + (int)parser->entries.count });
			array_push(&parser->entries, (struct entry){ option, settings + use->offset + option->offset });
			if (option->letter)
				buffer_printf(&parser->letters, "%c%s", option->letter, option->argument ? ":" : "");
		}
	}
	array_push(&parser->long_options, (struct option){ "help", no_argument, NULL, 'h' });
	array_push(&parser->long_options, (struct option){ 0 });
}

static void parser_deinit(struct parser *parser)
{
	array_deinit(&parser->entries);
	array_deinit(&parser->long_options);
	buffer_deinit(&parser->letters);
}

static const struct entry *entry_for(const struct parser *parser, int value)
{
	array_for_each(entry, &parser->entries)
		if (value &&
		    (entry->option->letter == value || entry - parser->entries.items == value - FIRST_LONG_VALUE))
			return entry;
	return NULL;
}

static struct error *refuse(const struct parser *parser, int value, const char *word)
{
	const struct entry *entry = entry_for(parser, optopt);

	if (entry && value == ':')
		return error_usage("%s needs an argument: %s", word, entry->option->argument);
	if (entry)
		return error_usage("--%s takes no argument", entry->option->name);
	if (optopt)
		return error_usage("there is no option -%c here; --help lists them", optopt);
	return error_usage("there is no option %s here, or several begin so; --help lists them", word);
}

struct error *options_parse(const struct option_use *uses, void *settings, int count, char **arguments,
			    struct parsed_options *parsed)
{
	CLEANUP(parser_deinit) struct parser parser;

	parser_init(&parser, uses, settings);
	*parsed = (struct parsed_options){ 0 };
	optind = 0;
	for (int value; (value = getopt_long(count, arguments, buffer_terminated(&parser.letters),
					     parser.long_options.items, NULL)) != -1;) {
		const struct entry *entry = entry_for(&parser, value);

		if (value == 'h')
			parsed->wants_help = true;
		else if (!entry)
			return refuse(&parser, value, arguments[optind - 1]);
		else if (value < FIRST_LONG_VALUE)
			TRY(error_within(entry->option->apply(entry->option, entry->field, optarg), "-%c", value));
		else
			TRY(error_within(entry->option->apply(entry->option, entry->field, optarg), "--%s",
					 entry->option->name));
	}
	parsed->first_operand = optind;
	return NULL;
}

static void describe(const struct command_option *option, struct buffer *out)
{
	size_t start = out->size;

	if (option->letter)
		buffer_printf(out, "  -%c, ", option->letter);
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

void options_describe(const struct option_use *uses, struct buffer *out)
{
	for (const struct option_use *use = uses; use->group; use++) {
		if (use == uses || !text_equal(use->group->title, use[-1].group->title))
			buffer_printf(out, "\n%s:\n", use->group->title);
		for (const struct command_option *option = use->group->options; option->name; option++)
			describe(option, out);
	}
}
