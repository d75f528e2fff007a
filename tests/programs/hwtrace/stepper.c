/*
 * Single-steps a program and its threads from its first int3 on. The file "steps" gets a struct step for each
 * instruction that ran, and "maps" the program's maps.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static struct step {
	long tid, ip, stack_top, code;
} next[64]; /* of each thread; no instruction if `ip` is 0 */

static struct step *next_of(int tid)
{
	struct step *step = next;

	while (step->tid && step->tid != tid)
		step++;
	step->tid = tid;
	return step;
}

static void look(struct step *step)
{
	struct user_regs_struct registers;

	ptrace(PTRACE_GETREGS, step->tid, 0, &registers);
	step->ip = registers.rip;
	step->stack_top = ptrace(PTRACE_PEEKDATA, step->tid, registers.rsp, 0);
	step->code = ptrace(PTRACE_PEEKTEXT, step->tid, registers.rip, 0);
}

int main(int argc, char **argv)
{
	int status, child = fork();
	char command[64];

	if (!child) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execv(argv[1], argv + 1);
		return 127;
	}
	waitpid(child, &status, 0);
	ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXIT | PTRACE_O_EXITKILL);
	ptrace(PTRACE_CONT, child, 0, 0);

	FILE *out = fopen("steps", "w");
	for (int tid; (tid = waitpid(-1, &status, __WALL)) > 0;) {
		struct step *step = next_of(tid);
		int signal = WSTOPSIG(status), event = status >> 16;

		if (!WIFSTOPPED(status))
			continue;
		if (signal == SIGTRAP && event != PTRACE_EVENT_CLONE && step->ip)
			fwrite(step, sizeof(*step), 1, out);
		if (event == PTRACE_EVENT_EXIT && tid == child) {
			sprintf(command, "cat /proc/%d/maps > maps", child);
			system(command);
		}
		if (signal != SIGTRAP && signal != SIGSTOP)
			step->ip = 0;
		else if (!event)
			look(step);
		ptrace(PTRACE_SINGLESTEP, tid, 0, step->ip ? 0 : signal);
	}
	return fclose(out);
}
