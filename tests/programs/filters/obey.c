/*
 * Prints its process ID, then obeys a line at a time, and answers each when it is done. `w` calls work(), and `t` has a
 * second thread call it. `+` and `-` call on() and off(). `k N` raises signal N, and `h N` installs a handler for it.
 */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static sem_t asked, done;
static volatile sig_atomic_t handled;

void on(void)
{
}

void off(void)
{
}

void inner(void)
{
}

void work(void)
{
	inner();
}

void handler(int signal)
{
	handled = signal;
}

void *worker(void *unused)
{
	for (;;) {
		while (sem_wait(&asked))
			continue;
		work();
		sem_post(&done);
	}
	return unused;
}

int main(void)
{
	pthread_t thread;

	sem_init(&asked, 0, 0);
	sem_init(&done, 0, 0);
	pthread_create(&thread, NULL, worker, NULL);
	setvbuf(stdout, NULL, _IOLBF, 0);
	printf("%d\n", getpid());
	for (char line[32]; fgets(line, sizeof(line), stdin);) {
		int answer = 0;

		switch (line[0]) {
		case 'w':
			work();
			break;
		case 't':
			sem_post(&asked);
			while (sem_wait(&done))
				continue;
			break;
		case '+':
			on();
			break;
		case '-':
			off();
			break;
		case 'k':
			raise(atoi(line + 1));
			answer = handled;
			break;
		default:
			answer = signal(atoi(line + 1), handler) != SIG_DFL;
		}
		printf("%d\n", answer);
	}
	return 7;
}
