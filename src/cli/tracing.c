#include "cli/tracing.h"

#include <sys/wait.h>

#include "base/text.h"
#include "cli/terminal.h"
#include "record/child.h"
#include "symbols/symbol_folder.h"

static struct error *add_rule(const struct command_option *option, void *selection, const char *text)
{
	return selection_add_rule(selection, text, PATTERN_REGEX, option->letter == 'P');
}

#define FIELD(member) offsetof(struct tracing_settings, member)

const struct option_group tracing_options = {
	"What to trace",
	(const struct command_option[]){
		{ "patch", 'P', "FUNC[@MODULE]", "Hook only the functions that match; may be repeated", add_rule,
		  FIELD(selection) },
		{ "unpatch", 'U', "FUNC[@MODULE]", "Do not hook them; the last -P or -U that matches decides", add_rule,
		  FIELD(selection) },
		{ "no-libcall", 0, NULL, "Leave out library calls", option_set, FIELD(selection.no_library_calls) },
		{ "nest-libcall", 'l', NULL, "Record calls between libraries too", option_set,
		  FIELD(selection.nested_library_calls) },
		{ "force", 0, NULL, "Record only library calls, and what -P or the compiler selects", option_set,
		  FIELD(selection.only_library_calls) },
		{ "with-syms", 0, "DIR", "Name stripped code from the .sym or ELF files in this folder", option_folder,
		  FIELD(symbol_folder) },
		{ "srcline", 0, NULL, "Store each function's source file and line", option_set, FIELD(source_lines) },
		{ "no-event", 0, NULL, "Record calls only, with no events between them", option_set, FIELD(no_events) },
		{ "no-sched", 0, NULL, "Do not record when threads sleep or are pre-empted", option_set,
		  FIELD(no_switches) },
		{ 0 },
	},
};

void tracing_settings_deinit(struct tracing_settings *settings)
{
	selection_deinit(&settings->selection);
}

struct error *tracing_run(struct tracing_settings *settings, struct output *output, struct invocation *invocation,
			  struct record_result *result)
{
	CLEANUP(symbol_folder_deinit)
	struct symbol_folder folder = { .path = settings->symbol_folder, .notices = &terminal_notices };
	struct record_request request = {
		.arguments = invocation->operands,
		.command_line = invocation->command_line,
		.selection = &settings->selection,
		.output = output,
		.no_events = settings->no_events,
		.no_switches = settings->no_switches,
		.symbol_folder = &folder,
		.source_lines = settings->source_lines,
		.notices = &terminal_notices,
	};

	TRY(record_program(&request, result));
	invocation->status = exit_status_of(result->wait_status);
	if (result->has_started)
		return NULL;
	/* The loader exits with 127 when a library is missing, and has said which. */
	return error_of_kind(invocation->status == 127 ? ERROR_PROGRAM_MISSING : ERROR_FAILURE,
			     "%s ended with status %d before tracing could start, so nothing was recorded",
			     invocation->operands[0], invocation->status);
}

static void warn_of_loss(const struct record_result *result)
{
	const struct writer_totals *file = &result->file;

	if (file->failure)
		notice_warn(&terminal_notices, "%s of %s calls are missing from the recording: %s",
			    count_text(file->unwritten_calls).text,
			    count_text(file->calls + file->unwritten_calls).text, strerror(file->failure));
	else if (file->lost)
		notice_warn(&terminal_notices, "%s events were lost; `replay` shows where and why",
			    count_text(file->lost).text);
}

void tracing_summarize(const struct record_result *result, const char *path)
{
	AUTO_BUFFER(line);

	if (WIFSIGNALED(result->wait_status))
		notice_tell(&terminal_notices, "the program was ended by signal %d (%s)", WTERMSIG(result->wait_status),
			    strsignal(WTERMSIG(result->wait_status)));
	warn_of_loss(result);

	buffer_printf(&line, "%s call%s", count_text(result->file.calls).text, plural(result->file.calls));
	if (result->threads > 1)
		buffer_printf(&line, " in %s threads", count_text(result->threads).text);
	if (result->processes > 1)
		buffer_printf(&line, " of %s processes", count_text(result->processes).text);
	if (path)
		buffer_printf(&line, ", %s in %s", size_text(result->file.bytes).text, path);
	buffer_printf(&line, "; %s function%s hooked",
		      count_text(result->functions_found - result->functions_skipped).text,
		      plural(result->functions_found - result->functions_skipped));
	if (result->functions_skipped)
		buffer_printf(&line, ", %s not (%s`info` lists them)", count_text(result->functions_skipped).text,
			      path ? "" : "after `record`, ");
	if (result->stalled)
		buffer_printf(&line, "; threads waited %s for the recorder", duration_text(result->stalled).text);
	notice_tell(&terminal_notices, "%s", buffer_terminated(&line));
}
