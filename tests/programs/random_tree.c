/*
 * Threads walk random call trees with tail calls, jumps out of several frames, signals on either stack and coroutines,
 * under a storm of timer signals. Each then prints what it did: "> NAME DEPTH", and "< NAME" or "! NAME" for a call
 * that returned or was jumped out of. The argument is the seed.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#define TRACED __attribute__((noinline))

enum { THREADS = 3, TREES = 150, DEEPEST = 14, STACK_SIZE = 256 << 10 };

struct stack {
	const char *names[DEEPEST + 4];
	sigjmp_buf *catchers[DEEPEST + 4];
	int depth;
};

static __thread struct stack *stack;
static __thread FILE *journal;
static __thread unsigned seed;
static __thread ucontext_t scheduler, coroutine;
static __thread int is_in_handler, is_in_coroutine;
static atomic_long ticks;

static int choose(int count)
{
	return rand_r(&seed) % count;
}

static void begin(const char *name)
{
	fprintf(journal, "> %s %d\n", name, stack->depth);
	stack->catchers[stack->depth] = NULL;
	stack->names[stack->depth++] = name;
}

/* A function that ends in a tail call returns together with its callee. */
static void end(void)
{
	do
		fprintf(journal, "< %s\n", stack->names[--stack->depth]);
	while (stack->depth && stack->names[stack->depth - 1][5] == 't');
}

static void (*any_node(void))(void);

static void call_some(void)
{
	for (int count = choose(4); count--;)
		any_node()();
}

TRACED void node_leaf(void)
{
	begin("node_leaf");
	end();
}

TRACED void node_plain(void)
{
	begin("node_plain");
	call_some();
	end();
}

TRACED void node_tail(void)
{
	begin("node_tail");
	any_node()();
}

TRACED void node_big(void)
{
	volatile char frame[9000];

	begin("node_big");
	frame[choose(9000)] = 1;
	call_some();
	end();
}

TRACED void node_catch(void)
{
	int was_in_handler = is_in_handler;
	sigjmp_buf place;

	begin("node_catch");
	stack->catchers[stack->depth - 1] = &place;
	if (sigsetjmp(place, 1) == 0)
		call_some();
	is_in_handler = was_in_handler;
	stack->catchers[stack->depth - 1] = NULL;
	call_some();
	end();
}

TRACED void node_jump(void)
{
	begin("node_jump");
	for (int target = choose(stack->depth); target >= 0; target--) {
		if (!stack->catchers[target])
			continue;
		while (stack->depth > target + 1)
			fprintf(journal, "! %s\n", stack->names[--stack->depth]);
		siglongjmp(*stack->catchers[target], 1);
	}
	end();
}

TRACED void node_handler(int signal)
{
	begin("node_handler");
	is_in_handler++;
	call_some();
	is_in_handler--;
	end();
}

TRACED void node_raise(void)
{
	begin("node_raise");
	raise(choose(2) ? SIGUSR1 : SIGUSR2);
	end();
}

TRACED void node_yield(void)
{
	begin("node_yield");
	if (!is_in_handler) {
		struct stack *own = stack;

		is_in_coroutine = !is_in_coroutine;
		swapcontext(is_in_coroutine ? &scheduler : &coroutine, is_in_coroutine ? &coroutine : &scheduler);
		stack = own;
	}
	end();
}

static void (*any_node(void))(void)
{
	static void (*const nodes[])(void) = { node_leaf,  node_plain, node_plain, node_tail, node_big,
					       node_catch, node_jump,  node_raise, node_yield };

	return stack->depth >= DEEPEST ? node_leaf : nodes[choose(sizeof(nodes) / sizeof(*nodes))];
}

TRACED void node_coroutine(void)
{
	stack = &(struct stack){ .depth = 0 };
	begin("node_coroutine");
	for (;;)
		node_plain();
}

TRACED void tick(int signal)
{
	ticks++;
}

static void *walk(void *own_seed)
{
	char signal_stack[STACK_SIZE], *text;
	size_t size;

	seed = (unsigned)(long)own_seed;
	journal = open_memstream(&text, &size);
	stack = &(struct stack){ .depth = 0 };
	sigaltstack(&(stack_t){ .ss_sp = signal_stack, .ss_size = sizeof(signal_stack) }, NULL);
	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE };
	makecontext(&coroutine, node_coroutine, 0);

	fprintf(journal, "thread %d\n", gettid());
	for (int i = 0; i < TREES; i++)
		node_catch();
	sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
	fclose(journal);
	return text;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];
	void *text;

	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = node_handler, .sa_flags = SA_NODEFER }, NULL);
	sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = node_handler, .sa_flags = SA_NODEFER | SA_ONSTACK },
		  NULL);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = tick, .sa_flags = SA_RESTART }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100 }, { 0, 100 } }, NULL);
	for (long i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, walk, (void *)(atol(argv[argc - 1]) * THREADS + i));

	sigset_t alarm;
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &alarm, NULL);
	for (int i = 0; i < THREADS; i++) {
		pthread_join(threads[i], &text);
		fputs(text, stdout);
	}
	printf("thread 0\n%ld\n", (long)ticks);
	return 0;
}
