/* The program confines itself to a few system calls, and is killed if it makes another.
 * flags: none
 * exit: 0
 * calls: leaf=10000
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TRACED __attribute__((noinline))

#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)

static volatile int total;

TRACED void leaf(void)
{
	total++;
}

int main(void)
{
	struct sock_filter rules[] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
				       ALLOW(SYS_write), ALLOW(SYS_exit_group),
				       BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS) };

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ sizeof(rules) / sizeof(*rules), rules });
	for (int i = 0; i < 10000; i++)
		leaf();
	_exit(write(1, "done\n", 5) != 5);
}
