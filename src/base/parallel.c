#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/param.h>

#include "base/memory.h"

enum { MOST_WORKERS = 64 };

struct worker {
	pthread_t thread;
	unsigned number;
	void (*run)(void *job, unsigned number);
	void *job;
};

unsigned parallel_workers(void)
{
	static atomic_uint count;
	cpu_set_t allowed;

	if (!count)
		count = sched_getaffinity(0, sizeof(allowed), &allowed) ? MOST_WORKERS :
									  MIN(CPU_COUNT(&allowed), MOST_WORKERS);
	return count;
}

static void *start_worker(void *argument)
{
	struct worker *worker = argument;

	worker->run(worker->job, worker->number);
	return NULL;
}

/* A thread that cannot be started leaves its share to the others. */
static void run_workers(size_t wanted, void (*run)(void *job, unsigned number), void *job)
{
	struct worker workers[MOST_WORKERS];
	unsigned started = 1;

	for (; started < MIN(wanted, parallel_workers()); started++) {
		workers[started] = (struct worker){ .number = started, .run = run, .job = job };
		if (pthread_create(&workers[started].thread, NULL, start_worker, &workers[started]))
			break;
	}
	run(job, 0);
	while (--started)
		pthread_join(workers[started].thread, NULL);
}

struct loop {
	atomic_size_t next;
	size_t count;
	void (*work)(void *context, unsigned worker, size_t index);
	void *context;
};

static void run_loop(void *job, unsigned worker)
{
	struct loop *loop = job;

	for (size_t index; (index = loop->next++) < loop->count;)
		loop->work(loop->context, worker, index);
}

void parallel_for(size_t count, void (*work)(void *context, unsigned worker, size_t index), void *context)
{
	run_workers(count, run_loop, &(struct loop){ .count = count, .work = work, .context = context });
}

struct flow {
	const struct pipeline *pipeline;
	void *context;
	pthread_mutex_t taking, delivering;
	pthread_cond_t turn_changed;
	uint64_t taken, delivered;
	bool exhausted;
	atomic_bool refused;
};

static bool take_piece(struct flow *flow, unsigned worker, uint64_t *piece)
{
	pthread_mutex_lock(&flow->taking);
	flow->exhausted = flow->exhausted || flow->refused || !flow->pipeline->take(flow->context, worker);
	bool taken = !flow->exhausted;
	*piece = flow->taken++;
	pthread_mutex_unlock(&flow->taking);
	return taken;
}

static void deliver_piece(struct flow *flow, unsigned worker, uint64_t piece)
{
	pthread_mutex_lock(&flow->delivering);
	while (flow->delivered != piece)
		pthread_cond_wait(&flow->turn_changed, &flow->delivering);
	flow->refused = flow->refused || !flow->pipeline->deliver(flow->context, worker);
	flow->delivered++;
	pthread_mutex_unlock(&flow->delivering);
	pthread_cond_broadcast(&flow->turn_changed);
}

static void run_flow(void *job, unsigned worker)
{
	struct flow *flow = job;

	for (uint64_t piece; take_piece(flow, worker, &piece);) {
		flow->pipeline->work(flow->context, worker);
		deliver_piece(flow, worker, piece);
	}
}

void parallel_pipeline(const struct pipeline *pipeline, void *context)
{
	struct flow flow = {
		.pipeline = pipeline,
		.context = context,
		.taking = PTHREAD_MUTEX_INITIALIZER,
		.delivering = PTHREAD_MUTEX_INITIALIZER,
		.turn_changed = PTHREAD_COND_INITIALIZER,
	};

	run_workers(MOST_WORKERS, run_flow, &flow);
}

bool parallel_start_aside(pthread_t *thread, void *(*run)(void *argument), void *argument)
{
	sigset_t all, mask;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);
	bool is_started = pthread_create(thread, NULL, run, argument) == 0;
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	return is_started;
}
