#include "cli/tracing.h"

#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "filter/quantity.h"
#include "record/agent.h"
#include "record/child.h"
#include "symbols/symbol_folder.h"

#define FIELD(member) offsetof(struct tracing_settings, member)

const struct option_group tracing_options = {
	"What to trace",
	(const struct command_option[]){
		{ "patch", 'P', "FUNC[@MODULE]", "Hook only the functions that match; may be repeated",
		  filters_keep_option, FIELD(rules) },
		{ "unpatch", 'U', "FUNC[@MODULE]", "Do not hook them; the last -P or -U that matches decides",
		  filters_keep_option, FIELD(rules) },
		{ "no-libcall", 0, NULL, "Leave out library calls", option_set, FIELD(selection.no_library_calls) },
		{ "nest-libcall", 'l', NULL, "Record calls between libraries too", option_set,
		  FIELD(selection.nested_library_calls) },
		{ "force", 0, NULL, "Record only library calls, and what -P or the compiler selects", option_set,
		  FIELD(selection.only_library_calls) },
		{ "with-syms", 0, "DIR", "Name stripped code from the .sym or ELF files in this folder", option_folder,
		  FIELD(symbol_folder) },
		{ "demangle", 0, "simple|full|no", "How C++ and Rust names are written, in patterns too", option_choice,
		  FIELD(demangling) },
		{ "srcline", 0, NULL, "Store each function's source file and line", option_set, FIELD(source_lines) },
		{ "no-event", 0, NULL, "Record calls only, with no events between them", option_set, FIELD(no_events) },
		{ "no-sched", 0, NULL, "Do not record when threads sleep or are pre-empted", option_set,
		  FIELD(no_switches) },
		{ 0 },
	},
};

void tracing_settings_deinit(struct tracing_settings *settings)
{
	array_deinit(&settings->rules);
	flight_request_deinit(&settings->running.flight);
	capturing_settings_deinit(&settings->capturing);
	selection_deinit(&settings->selection);
}

static struct error *refuse_kernel_patterns(const struct filter *filter)
{
	array_for_each(trigger, &filter->triggers)
		if (text_equal((*trigger)->pattern.module ?: "", "kernel"))
			return error_usage("-%c %s: " KERNEL_COMES_LATER, (*trigger)->option, (*trigger)->text);
	return NULL;
}

/* As in uftrace, to name a Python script as the program is to ask for its functions. */
static struct error *refuse_python(const char *program)
{
	if (!text_equal(strrchr(program, '.') ?: "", ".py"))
		return NULL;
	return error_usage("tracing Python functions comes later; to trace the interpreter's own, name it: python3 %s",
			   program);
}

static struct error *prepare_filters(struct tracing_settings *settings, struct filter *filter)
{
	array_for_each(rule, &settings->rules)
		TRY(error_within(selection_add_rule(&settings->selection, rule->text,
						    filter_options_syntax(&settings->filters), rule->letter == 'P'),
				 "-%c", rule->letter));
	filter->demangling = settings->demangling;
	TRY(filter_add_options(filter, &settings->filters));
	TRY(refuse_kernel_patterns(filter));
	TRY(capturing_prepare(&settings->capturing, filter, filter_options_syntax(&settings->filters)));
	if (!settings->is_replayed)
		filters_warn_of_actions(filter, ACTIONS_OF_REPLAY, "only `replay` shows color= and backtrace");
	settings->selection.filter = filter;
	settings->selection.filter_may_change = settings->running.has_agent;
	return NULL;
}

static void append_time(struct buffer *out, const char *label, uint64_t nanoseconds)
{
	buffer_printf(out, "%7s time: %6" PRIu64 ".%09" PRIu64 " sec\n", label, nanoseconds / SECOND,
		      nanoseconds % SECOND);
}

static uint64_t nanoseconds_of(struct timeval time)
{
	return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_usec * MICROSECOND;
}

static void print_times(const struct record_result *result)
{
	AUTO_BUFFER(text);

	append_time(&text, "elapsed", result->elapsed);
	if (result->has_usage) {
		append_time(&text, "system", nanoseconds_of(result->usage.ru_stime));
		append_time(&text, "user", nanoseconds_of(result->usage.ru_utime));
	}
	file_write(STDERR_FILENO, text.bytes, text.size);
}

static void destroy_filter(struct filter **filter)
{
	filter_destroy(*filter);
}

struct error *tracing_run(struct tracing_settings *settings, struct output *output, struct invocation *invocation,
			  struct record_result *result)
{
	CLEANUP(symbol_folder_deinit)
	struct symbol_folder folder = { .path = settings->symbol_folder, .notices = &terminal_notices };
	CLEANUP(destroy_filter) struct filter *filter = filter_create();
	struct record_request request = {
		.arguments = invocation->operands,
		.command_line = invocation->command_line,
		.selection = &settings->selection,
		.filter = filter,
		.capture_rules = &settings->capturing.rules,
		.running = settings->running,
		.output = output,
		.no_events = settings->no_events,
		.no_switches = settings->no_switches,
		.symbol_folder = &folder,
		.source_lines = settings->source_lines,
		.notices = &terminal_notices,
	};

	TRY(refuse_python(invocation->operands[0] ?: ""));
	TRY(prepare_filters(settings, filter));
	if (settings->capturing.rules.wants_switches)
		request.no_events = request.no_switches = false;
	TRY(record_program(&request, result));
	if (settings->shows_times)
		print_times(result);
	invocation->status = exit_status_of(result->wait_status);
	if (result->has_started)
		return NULL;
	/* The loader exits with 127 when a library is missing, and has said which. */
	return error_of_kind(invocation->status == 127 ? ERROR_PROGRAM_MISSING : ERROR_FAILURE,
			     "%s ended with status %d before tracing could start, so nothing was recorded",
			     invocation->operands[0], invocation->status);
}

struct error *tracing_tell_agent(const struct tracing_settings *settings, const char *pid_text,
				 const struct invocation *invocation)
{
	uint32_t pid;

	TRY(error_within(quantity_parse_count(pid_text, 1, INT32_MAX, &pid), "-p"));
	if (*invocation->operands)
		return error_usage("-p changes a recording that is running, so it does not take '%s'",
				   *invocation->operands);
	if (settings->rules.count)
		return error_usage("-P and -U cannot be changed in a running recording");
	if (capturing_is_asked(&settings->capturing))
		return error_usage("arguments, watch points and probes cannot be added to a running recording");
	if (!settings->filters.count)
		return error_usage("-p needs something to change: -F, -N, -H, -C, -D, -t, -Z, -L, -T or --trace");
	return agent_send((int32_t)pid, &settings->filters, &terminal_notices);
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

/* Beside the CPU time that the program would have taken alone, where that is ours to know. */
static void describe_overhead(const struct record_result *result, struct buffer *line)
{
	const double worth_telling = MILLISECOND, worth_advice = 50 * MILLISECOND, high = 0.5;
	uint64_t cpu = result->has_usage ?
			       nanoseconds_of(result->usage.ru_utime) + nanoseconds_of(result->usage.ru_stime) :
			       0;
	double added = (double)result->calls_hooked * result->call_cost, all = (double)cpu;
	double share = added / MAX(all - added, all / 20);

	if (result->functions_unhooked)
		buffer_printf(line, "; %s unhooked to keep the budget", count_text(result->functions_unhooked).text);
	if (added >= worth_telling)
		buffer_printf(line, "; overhead about %s", duration_text((uint64_t)added).text);
	if (added >= worth_telling && cpu)
		buffer_printf(line, " (%.0f%% more CPU time)", 100 * share);
	if (added >= worth_advice && share >= high && !result->functions_unhooked)
		buffer_text(line, ", which --budget 5% would cut");
}

void tracing_summarize(const struct record_result *result, const char *path)
{
	AUTO_BUFFER(line);

	if (WIFSIGNALED(result->wait_status))
		notice_tell(&terminal_notices, "the program was ended by signal %d (%s)", WTERMSIG(result->wait_status),
			    strsignal(WTERMSIG(result->wait_status)));
	if (result->runs_on)
		notice_tell(&terminal_notices, "a trigger has finished the recording; the program runs on");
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
	describe_overhead(result, &line);
	if (result->stalled)
		buffer_printf(&line, "; threads waited %s for the recorder", duration_text(result->stalled).text);
	notice_tell(&terminal_notices, "%s", buffer_terminated(&line));
}
