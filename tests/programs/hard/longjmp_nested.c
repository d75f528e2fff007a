/* longjmp abandons several frames at a time, landing alternately on an inner and an outer jump buffer.
 * flags: none
 * exit: 0
 * calls: outer=400 inner=400 dive=2400 landed=400
 * depths: outer=1 inner=2
 */
#include <setjmp.h>
#include <stdio.h>

#define TRACED __attribute__((noinline))

static jmp_buf outer_env, inner_env;
static volatile long score;

TRACED void landed(int points)
{
	score += points;
}

TRACED void dive(int depth, jmp_buf *target)
{
	if (depth > 0)
		dive(depth - 1, target);
	else if (target)
		longjmp(*target, 1);
	score = -1;
}

TRACED void inner(int round)
{
	if (setjmp(inner_env) == 0)
		dive(5, round % 2 ? &inner_env : &outer_env);
	else
		landed(1);
}

TRACED void outer(int round)
{
	if (setjmp(outer_env) == 0)
		inner(round);
	else
		landed(1000);
}

int main(void)
{
	for (int round = 0; round < 400; round++)
		outer(round);
	printf("score %ld\n", score);
	return 0;
}
