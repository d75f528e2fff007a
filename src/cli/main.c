/* Chooses the command, and turns its outcome into a message and an exit status. */
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/terminal.h"

static const struct command *const commands[] = {
	&live_command, &record_command, &replay_command, &report_command, &info_command, &dump_command,
};

static const struct command *command_named(const char *name)
{
	for (size_t i = 0; name && i < COUNT_OF(commands); i++)
		if (text_equal(commands[i]->name, name))
			return commands[i];
	return NULL;
}

static void print_overview(int fd)
{
	AUTO_BUFFER(text);

	buffer_text(&text, "Usage: tracelace [OPTION...] PROGRAM [ARGUMENT...]\n"
			   "       tracelace COMMAND [OPTION...]\n\n"
			   "Shows what a native program did, and where its time went.\n\nCommands:\n");
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		buffer_printf(&text, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
	buffer_text(&text, "\n`tracelace COMMAND --help` lists a command's options.\n");
	file_write(fd, text.bytes, text.size);
}

static void print_help(const struct command *command)
{
	AUTO_BUFFER(text);

	buffer_printf(&text, "Usage: tracelace %s [OPTION...]%s%s\n\n%s.\n", command->name,
		      command->operands ? " " : "", command->operands ?: "", command->summary);
	options_describe(command->options, &text);
	file_write(STDOUT_FILENO, text.bytes, text.size);
}

static int status_of(const struct command *command, const struct error *error)
{
	if (error->kind == ERROR_PROGRAM_MISSING)
		return 127;
	if (error->kind == ERROR_PROGRAM_NOT_RUNNABLE)
		return 126;
	if (command->runs_program)
		return 125;
	return error->kind == ERROR_USAGE ? 2 : 1;
}

static struct error *parse_and_run(const struct command *command, void *settings, int count, char **arguments,
				   struct invocation *invocation)
{
	struct parsed_options parsed;

	TRY(options_parse(command->options, settings, count, arguments, &parsed));
	invocation->operands = arguments + parsed.first_operand;
	if (parsed.wants_help) {
		print_help(command);
		return NULL;
	}
	if (!command->operands && *invocation->operands)
		return error_usage("`%s` does not take '%s'; name a recording with -d", command->name,
				   *invocation->operands);
	if (command->operands && *command->operands != '[' && !*invocation->operands)
		return error_usage("`%s` needs %s", command->name, command->operands);
	return command->run(settings, invocation);
}

static int run(const struct command *command, int count, char **arguments, const char *command_line)
{
	AUTO_FREE void *settings = memory_allocate(1, command->settings_size);
	struct invocation invocation = { .command_line = command_line };
	struct error *error = parse_and_run(command, settings, count, arguments, &invocation);

	if (error) {
		notice_tell(&terminal_notices, "%s", error->message);
		invocation.status = status_of(command, error);
	}
	error_destroy(error);
	if (command->free_settings)
		command->free_settings(settings);
	return invocation.status;
}

/* Otherwise a file that we open would take the place of a closed one. The program still finds it closed. */
static void occupy_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDWR | O_CLOEXEC);
}

int main(int count, char **arguments)
{
	static const char version[] = "tracelace " TRACELACE_VERSION "\n";
	const char *first = count > 1 ? arguments[1] : NULL;
	AUTO_BUFFER(command_line);

	occupy_standard_descriptors();
	if (!first || text_equal(first, "-h") || text_equal(first, "--help")) {
		print_overview(first ? STDOUT_FILENO : STDERR_FILENO);
		return first ? 0 : 2;
	}
	if (text_equal(first, "-V") || text_equal(first, "--version"))
		return !file_write(STDOUT_FILENO, version, strlen(version));

	for (int i = 0; i < count; i++)
		buffer_printf(&command_line, "%s%s", i ? " " : "", arguments[i]);
	if (command_named(first))
		return run(command_named(first), count - 1, arguments + 1, buffer_terminated(&command_line));
	return run(&live_command, count, arguments, buffer_terminated(&command_line));
}
