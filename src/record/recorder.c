/* The recorder's life: set up, start the program, read logs in rounds, finish the file. */
#include <sched.h>
#include <sys/personality.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "record/attach/attach.h"
#include "record/counter.h"
#include "record/facts.h"
#include "record/program.h"
#include "record/tracees.h"
#include "symbols/locator.h"

/* A thread's turn in a round, so that a busy one does not keep the others waiting. */
enum { BLOCKS_PER_TURN = 64 };

/* Threads make no system call to wake us. These pauses are shorter than they take to fill the backlog. */
#define SHORTEST_PAUSE (250 * MICROSECOND)
#define LONGEST_PAUSE (8 * MILLISECOND)
#define SWEEP_PERIOD (10 * MILLISECOND)
#define SWEEP_PERIOD_PER_THREAD (5 * MICROSECOND)
/* What a recorder that is killed can lose. */
#define FLUSH_PERIOD (50 * MILLISECOND)
#define PATIENCE_BEFORE_NOTICE (500 * MILLISECOND)
/* A program that ends this soon after a `finish` still gives us its status. */
#define PATIENCE_AFTER_FINISH (500 * MILLISECOND)
#define QUERY_PERSONALITY 0xffffffff

static const struct {
	clockid_t id;
	const char *name;
} clocks[] = {
	[RECORD_MONOTONIC] = { CLOCK_MONOTONIC, "monotonic" },
	[RECORD_MONOTONIC_RAW] = { CLOCK_MONOTONIC_RAW, "raw monotonic" },
	[RECORD_BOOT_TIME] = { CLOCK_BOOTTIME, "boot time" },
};

struct run {
	struct recorder *recorder;
	struct child child;
	uint64_t started, child_ended, finished, next_sweep, next_flush;
	bool has_told_of_waiting, has_told_of_failure;
};

static void put_fact(void *writer, const struct fact *fact)
{
	writer_put_fact(writer, fact);
}

/* Returns the most slots that one thread had. */
static size_t read_all(struct recorder *recorder, size_t block_limit)
{
	size_t most = 0;

	scheduling_collect(recorder);
	tracees_admit_arrivals(recorder, NULL);
	for (size_t i = 0; i < recorder->threads.count; i++) {
		size_t count = drain_thread(recorder->threads.items[i], UINT64_MAX, block_limit);

		most = MAX(most, count);
	}
	filtering_catch_up(recorder);
	session_end_round(&recorder->session);
	return most;
}

static void record_turned_away(struct recorder *recorder)
{
	uint64_t lost = atomic_exchange(&recorder->session.shared->lost, 0);

	if (lost)
		writer_put_loss(recorder->writer, 0, clock_read(recorder->clock.clock), lost,
				"too many threads ran at once");
}

static void flush(struct run *run)
{
	struct recorder *recorder = run->recorder;
	int failure = writer_totals(recorder->writer)->failure;

	array_for_each(thread, &recorder->threads)
		encoder_flush((*thread)->encoder);
	record_turned_away(recorder);
	writer_flush(recorder->writer);
	if (failure && !run->has_told_of_failure)
		notice_warn(recorder->request->notices,
			    "cannot write the recording: %s; the program runs on, and its calls are only counted",
			    strerror(failure));
	run->has_told_of_failure = failure;
}

static void commit_output(const struct recorder *recorder)
{
	struct error *error = recorder->result->has_started ? output_commit(recorder->request->output) : NULL;

	if (error)
		notice_warn(recorder->request->notices, "%s", error->message);
	error_destroy(error);
}

static void note_child_end(struct run *run)
{
	struct recorder *recorder = run->recorder;
	uint64_t time = clock_read(recorder->clock.clock);

	run->child_ended = clock_now();
	read_all(recorder, BLOCKS_PER_TURN + recorder->session.block_count / 2);
	if (WIFSIGNALED(run->child.wait_status))
		crash_deduce(recorder, run->child.pid, WTERMSIG(run->child.wait_status));
	tracees_note_end(recorder, run->child.pid, time);
	if (!run->child.is_adopted)
		facts_of_ending((struct fact_sink){ put_fact, recorder->writer }, &run->child,
				run->child_ended - run->started);
}

static bool is_over(struct run *run)
{
	uint64_t duration = run->recorder->request->running.duration;

	if ((duration && clock_now() - run->started >= duration) || child_is_stop_requested(&run->child))
		return true;
	if (run->recorder->filtering.state == ACTION_FINISH) {
		run->finished = run->finished ?: clock_now();
		if (clock_now() - run->finished > PATIENCE_AFTER_FINISH)
			return true;
	}
	if (!run->child.has_ended)
		return false;
	if (!session_is_in_use(&run->recorder->session))
		return true;
	if (!run->has_told_of_waiting && clock_now() - run->child_ended > PATIENCE_BEFORE_NOTICE) {
		notice_tell(
			run->recorder->request->notices,
			"the program has ended; waiting for the processes that it left running (Ctrl-C ends the recording)");
		run->has_told_of_waiting = true;
	}
	return false;
}

static void do_chores(struct run *run)
{
	struct recorder *recorder = run->recorder;
	uint64_t now = clock_now();

	commit_output(recorder);
	agent_serve(recorder);
	budget_review(recorder);
	flight_serve(recorder);
	if (child_poll(&run->child))
		note_child_end(run);
	if (now >= run->next_sweep) {
		tracees_sweep(recorder, run->child.has_ended ? 0 : run->child.pid);
		run->next_sweep = now + SWEEP_PERIOD + recorder->threads.count * SWEEP_PERIOD_PER_THREAD;
	}
	if (now >= run->next_flush) {
		flush(run);
		run->next_flush = now + FLUSH_PERIOD;
	}
}

static void follow(struct run *run)
{
	enum { SLOTS_PER_BLOCK = WIRE_BLOCK_SIZE / WIRE_SLOT_SIZE };
	struct session *session = &run->recorder->session;

	for (uint64_t pause = SHORTEST_PAUSE;;) {
		uint32_t doorbell = session->shared->doorbell;
		size_t most = read_all(run->recorder, BLOCKS_PER_TURN);

		do_chores(run);
		if (is_over(run))
			return;
		pause = most >= SLOTS_PER_BLOCK || run->recorder->scheduling.rings.is_filling ||
					run->recorder->samples.rings.is_filling ?
				SHORTEST_PAUSE :
				MIN(2 * pause, LONGEST_PAUSE);
		if (most < (size_t)BLOCKS_PER_TURN / 2 * SLOTS_PER_BLOCK)
			session_sleep(session, doorbell, pause);
	}
}

static struct error *start(struct run *run, const char *path)
{
	struct recorder *recorder = run->recorder;
	const char *preload = getenv("LD_PRELOAD") ?: "";
	AUTO_FREE char *preload_variable = string_format(WIRE_PRELOAD "%s:%s", preload, recorder->runtime_path);
	AUTO_FREE char *ticket_variable = session_variable(&recorder->session);

	run->started = clock_now();
	run->next_sweep = run->started + SWEEP_PERIOD;
	run->next_flush = run->started;
	return child_start(&run->child,
			   &(struct child_request){
				   .path = path,
				   .arguments = recorder->request->arguments,
				   .added_environment = (char *[]){ preload_variable, ticket_variable, NULL },
				   .output_to_error = recorder->request->output->is_standard_output,
				   .doorbell = &recorder->session.shared->doorbell,
			   });
}

static void serve(struct recorder *recorder)
{
	read_all(recorder, BLOCKS_PER_TURN);
}

static struct error *attach(struct run *run)
{
	struct recorder *recorder = run->recorder;
	struct error *error = attach_begin(recorder, run->child.pid, serve);

	run->started = run->next_sweep = run->next_flush = clock_now();
	recorder->result->has_started = !error;
	return error;
}

static void warn_of_idle_rules(const struct recorder *recorder)
{
	array_for_each(rule, &recorder->request->selection->rules)
		if (!rule->has_matched && recorder->result->has_started)
			notice_warn(recorder->request->notices, "-%c %s matches no function", rule->hooks ? 'P' : 'U',
				    rule->text);
}

static void warn_of_untraced_programs(const struct recorder *recorder)
{
	uint32_t count = recorder->session.shared->execs_not_followed;

	if (count)
		notice_warn(
			recorder->request->notices,
			"%u program%s started by it could not be traced: static, setuid, 32-bit, or run as another user",
			count, plural(count));
}

/* Once the program has started, so that it does not inherit this. */
static void raise_priority(const struct record_request *request)
{
	if (request->running.priority && sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK,
							    &(struct sched_param){ (int)request->running.priority }))
		notice_warn(request->notices,
			    "--rt-prio needs CAP_SYS_NICE or `ulimit -r`: %m; recording at the usual priority");
}

static void put_clock_fact(const struct recorder *recorder)
{
	AUTO_FREE char *text = string_format("%s%s", clocks[recorder->request->running.clock].name,
					     recorder->clock.uses_counter ? ", from the processor's counter" : "");

	writer_put_fact(recorder->writer, &(struct fact){ FACT_RECORDING, "clock", text });
}

static void start_budget(struct recorder *recorder)
{
	double cost = recorder->result->call_cost = clock_map_call_cost(&recorder->clock);

	writer_put_call_cost(recorder->writer, cost);
	budget_init(&recorder->budget, recorder->request->running.budget, cost);
	recorder->nesting.budget = recorder->budget.share > 0 ? &recorder->budget : NULL;
}

static struct error *run_program(struct recorder *recorder, const char *path)
{
	struct run run = { .recorder = recorder };

	recorder->session.shared->backlog_blocks =
		(uint32_t)MAX(WIRE_BACKLOG_BLOCKS, MIN(recorder->request->running.backlog / WIRE_BLOCK_SIZE,
						       recorder->session.block_count / 2));
	filtering_init(recorder);
	watched_init(recorder);
	agent_listen(recorder, getpid());
	pid_t target = recorder->request->running.attaches_to;

	TRY(target ? child_watch(&run.child, target, &recorder->session.shared->doorbell) : start(&run, path));
	raise_priority(recorder->request);
	recorder->writer = writer_create(recorder->request->output->fd, recorder->catalog);
	facts_of_system((struct fact_sink){ put_fact, recorder->writer }, recorder->request->command_line);
	put_clock_fact(recorder);
	start_budget(recorder);
	flight_start(recorder);

	struct error *error = target ? attach(&run) : NULL;
	if (!error)
		follow(&run);
	if (target && !error)
		attach_end(recorder, serve);

	tracees_end_all(recorder);
	scheduling_finish(recorder);
	call_samples_finish(recorder);
	record_turned_away(recorder);
	commit_output(recorder);
	flight_finish(recorder);
	writer_finish(recorder->writer);
	child_finish();
	warn_of_idle_rules(recorder);
	watched_warn_of_idle(recorder);
	warn_of_untraced_programs(recorder);
	if (recorder->result->has_started)
		filter_warn_of_idle_triggers(recorder->request->filter, recorder->request->notices);
	recorder->result->wait_status = run.child.wait_status;
	recorder->result->runs_on = !run.child.has_ended && !target;
	recorder->result->elapsed = (run.child_ended ?: clock_now()) - run.started;
	recorder->result->has_usage = run.child.has_ended && !run.child.is_adopted;
	recorder->result->usage = run.child.usage;
	recorder->result->file = *writer_totals(recorder->writer);
	return error;
}

struct error *record_program(const struct record_request *request, struct record_result *result)
{
	AUTO_FREE struct recorder *recorder = NEW(struct recorder);
	AUTO_FREE char *path = NULL, *runtime_path = NULL;

	*result = (struct record_result){ 0 };
	if (request->running.attaches_to)
		TRY(attach_check(request->running.attaches_to));
	else
		TRY(program_find(request->arguments[0], &path) ?: program_check_traceable(path));
	TRY(program_find_runtime(&runtime_path));
	if (request->running.fixes_addresses &&
	    personality((unsigned long)personality(QUERY_PERSONALITY) | ADDR_NO_RANDOMIZE) < 0)
		return error_new("--no-randomize-addr: the system refuses it: %m");
	if (request->running.keeps_pid)
		TRY(child_lend_process(&(struct child_request){
			path, request->arguments, .output_to_error = request->output->is_standard_output }));

	recorder->request = request;
	recorder->result = result;
	scheduling_init(recorder);
	recorder->runtime_path = runtime_path;
	recorder->catalog = catalog_create();
	if (request->source_lines)
		locator_attach(recorder->catalog, LOCATE_IN_ANY_FILE);
	recorder->planner = (struct planner){ .selection = request->selection, .catalog = recorder->catalog };
	recorder->planner.symbol_folder = request->symbol_folder;
	recorder->nesting.planner = &recorder->planner;
	recorder->nesting.catch_up = drain_siblings;
	clock_map_init(&recorder->clock, clocks[request->running.clock].id,
		       counter_is_trusted() && !getenv("TRACELACE_NO_COUNTER"));

	struct error *error = session_init(&recorder->session, runtime_path, &recorder->clock) ?:
				      call_samples_init(recorder)			       ?:
				      run_program(recorder, path);

	session_deinit(&recorder->session);
	agent_deinit(&recorder->agent);
	budget_deinit(&recorder->budget);
	filtering_deinit(&recorder->filtering);
	watched_deinit(recorder);
	call_samples_deinit(&recorder->samples);
	scheduling_deinit(&recorder->scheduling);
	writer_destroy(recorder->writer);
	clock_map_deinit(&recorder->clock);
	planner_deinit(&recorder->planner);
	map_deinit(&recorder->warned);
	catalog_destroy(recorder->catalog);
	return error;
}
