/* Completions for bash, zsh and fish. */
#include "manual.h"

/* An argument such as "text|json" lists its values. */
static bool has_choices(const struct command_option *option)
{
	return option->argument && strchr(option->argument, '|') &&
	       !option->argument[strspn(option->argument, "abcdefghijklmnopqrstuvwxyz0123456789_-|")];
}

static void append_choices(struct buffer *out, const struct command_option *option)
{
	for (const char *at = option->argument; *at; at++)
		buffer_u8(out, *at == '|' ? ' ' : (uint8_t)*at);
}

static void append_command_names(struct buffer *out, const char *separator)
{
	for (size_t i = 0; i < command_count; i++)
		buffer_printf(out, "%s%s", i ? separator : "", commands[i]->name);
}

static void write_bash_option(const struct listed_option *listed, struct buffer *out)
{
	buffer_printf(out, " --%s", listed->option->name);
}

static void write_bash_choices(const struct listed_option *listed, struct buffer *out)
{
	if (!has_choices(listed->option))
		return;
	buffer_printf(out, "\t\t--%s) choices='", listed->option->name);
	append_choices(out, listed->option);
	buffer_text(out, "' ;;\n");
}

void write_bash_completion(struct buffer *out)
{
	buffer_text(out, "_tracelace() {\n"
			 "\tlocal word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD-1]} options choices\n"
			 "\t[[ $option == = ]] && option=${COMP_WORDS[COMP_CWORD-2]}\n"
			 "\t[[ $word == = ]] && word=\n"
			 "\tcase ${COMP_WORDS[1]} in\n");
	/* The first command is the default, so it comes last. */
	for (size_t i = command_count; i--;) {
		buffer_printf(out, "\t%s)\n\t\toptions='", i ? commands[i]->name : "*");
		command_list_options(commands[i], write_bash_option, out);
		buffer_text(out, "'\n\t\tcase $option in\n");
		command_list_options(commands[i], write_bash_choices, out);
		buffer_text(out, "\t\tesac ;;\n");
	}
	buffer_text(out, "\tesac\n\t((COMP_CWORD == 1)) && choices='");
	append_command_names(out, " ");
	buffer_text(out, "'\n\t[[ $word == -* ]] && choices=$options\n"
			 "\tCOMPREPLY=($(compgen -W \"$choices\" -- \"$word\"))\n"
			 "}\ncomplete -o default -F _tracelace tracelace\n");
}

static void write_zsh_specification(struct buffer *out, const char *flag, const char *joiner,
				    const struct command_option *option)
{
	AUTO_BUFFER(help);

	append_escaped(&help, option->help, "[]:\\", "\\", "");
	buffer_printf(out, " \\\n\t\t'*%s%s[", flag, option->argument ? joiner : "");
	append_escaped(out, buffer_terminated(&help), "'", "'\\", "'");
	buffer_u8(out, ']');
	if (has_choices(option)) {
		buffer_text(out, ":value:(");
		append_choices(out, option);
		buffer_u8(out, ')');
	} else if (option->argument) {
		buffer_text(out, ":value:_files");
	}
	buffer_u8(out, '\'');
}

static void write_zsh_option(const struct listed_option *listed, struct buffer *out)
{
	AUTO_FREE char *flag = string_format("--%s", listed->option->name);

	write_zsh_specification(out, flag, "=", listed->option);
	if (listed->letter)
		write_zsh_specification(out, (const char[]){ '-', listed->letter, '\0' }, "+", listed->option);
}

void write_zsh_completion(struct buffer *out)
{
	buffer_text(out, "#compdef tracelace\n\nif ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then\n\tcompadd ");
	append_command_names(out, " ");
	buffer_text(out, " || _command_names -e\n\treturn\nfi\nlocal command=$words[2]\n[[ $command == (");
	append_command_names(out, "|");
	buffer_text(out, ") ]] && shift words && ((CURRENT--))\ncase $command in\n");
	for (size_t i = command_count; i--;) {
		buffer_printf(out, "%s)\n\t_arguments -s", i ? commands[i]->name : "*");
		command_list_options(commands[i], write_zsh_option, out);
		buffer_printf(out, "%s ;;\n", commands[i]->runs_program ? " \\\n\t\t'*::program:_normal'" : "");
	}
	buffer_text(out, "esac\n");
}

static void append_fish_description(struct buffer *out, const char *text)
{
	buffer_text(out, " -d '");
	append_escaped(out, text, "'\\", "\\", "");
	buffer_text(out, "'\n");
}

static void write_fish_option(const struct listed_option *listed, struct buffer *out)
{
	buffer_printf(out, "complete -c tracelace -n $when -l %s", listed->option->name);
	if (listed->letter)
		buffer_printf(out, " -s %c", listed->letter);
	if (has_choices(listed->option)) {
		buffer_text(out, " -x -a '");
		append_choices(out, listed->option);
		buffer_u8(out, '\'');
	} else if (listed->option->argument) {
		buffer_text(out, " -r");
	}
	append_fish_description(out, listed->option->help);
}

void write_fish_completion(struct buffer *out)
{
	for (size_t i = 0; i < command_count; i++) {
		buffer_printf(out, "complete -c tracelace -n __fish_use_subcommand -a %s", commands[i]->name);
		append_fish_description(out, commands[i]->summary);
		buffer_printf(out, "set -l when '__fish_seen_subcommand_from %s%s'\n", commands[i]->name,
			      i ? "" : "; or __fish_use_subcommand");
		command_list_options(commands[i], write_fish_option, out);
	}
}
