#include "views/tui/editor.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"

static bool is_file(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* As system() does, it leaves Ctrl-C to the child. Returns the wait status, or -1 with errno set. */
static int run(char *const *words, int keyboard)
{
	struct sigaction ignore = { .sa_handler = SIG_IGN }, interrupt, quit;
	posix_spawn_file_actions_t actions;
	int status = -1;
	pid_t child;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, keyboard, STDIN_FILENO);
	int failure = posix_spawn(&child, "/bin/sh", &actions, NULL, words, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (failure) {
		errno = failure;
		return -1;
	}
	sigaction(SIGINT, &ignore, &interrupt);
	sigaction(SIGQUIT, &ignore, &quit);
	while (waitpid(child, &status, 0) < 0 && errno == EINTR)
		continue;
	sigaction(SIGINT, &interrupt, NULL);
	sigaction(SIGQUIT, &quit, NULL);
	return status;
}

struct error *editor_open(const struct screen *screen, struct location location)
{
	static char shell[] = "sh", flag[] = "-c";
	const char *editor = *(getenv("VISUAL") ?: "") ? getenv("VISUAL") : getenv("EDITOR");
	/* The sources may have moved here since they were compiled. */
	const char *file = is_file(location.file) ? location.file : location_path(location);

	if (!is_file(file))
		return error_new("there is no file %s", location.file);
	if (!editor || !*editor)
		editor = "vi";

	/* The path is the recording's word: the shell never reads it, and it cannot look like an option. */
	AUTO_FREE char *script = string_format("%s \"$@\"", editor);
	AUTO_FREE char *line = string_format("+%" PRIu32, MAX(location.line, 1));
	AUTO_FREE char *path = string_format("%s%s", *file == '/' ? "" : "./", file);

	screen_leave();
	int status = run((char *[]){ shell, flag, script, shell, line, path, NULL }, screen->keyboard);
	if (status < 0)
		return error_new("cannot start the editor: %m");
	return status ? error_new("the editor '%s' failed; VISUAL or EDITOR names another", editor) : NULL;
}
