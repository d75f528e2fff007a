#include "symbols/prototypes.h"

#include "base/text.h"

/*
 * As the manual pages give them, with the types of prototype_types.c. They stop where a function's arguments become
 * variable. The result of memcpy() and its like is left out, as it is their first argument.
 */
/* clang-format off */
static const char *const prototypes[] = {
	/* C++ */
	"address _Znwm(size)", "address _Znam(size)", "void _ZdlPv(address)", "void _ZdaPv(address)",
	"void _ZdlPvm(address)", "void _ZdaPvm(address)",

	/* Memory */
	"pointer malloc(size)", "pointer calloc(size, size)", "pointer realloc(pointer, size)",
	"pointer reallocarray(pointer, size, size)", "void free(pointer)", "pointer aligned_alloc(size, size)",
	"pointer memalign(size, size)", "int posix_memalign(pointer, size, size)", "pointer valloc(size)",
	"pointer pvalloc(size)", "pointer mmap(pointer, size, protection, map_flags, int, long)",
	"int munmap(pointer, size)", "int mprotect(pointer, size, protection)", "int madvise(pointer, size, advice)",
	"int brk(pointer)", "pointer sbrk(long)", "void memcpy(pointer, pointer, size)",
	"void memmove(pointer, pointer, size)", "void memset(pointer, int, size)",
	"int memcmp(pointer, pointer, size)", "pointer memchr(pointer, int, size)",
	"pointer memrchr(pointer, int, size)", "pointer rawmemchr(pointer, int)",
	"void qsort(pointer, size, size, pointer)", "void qsort_r(pointer, size, size, pointer, pointer)",
	"pointer bsearch(pointer, pointer, size, size, pointer)",

	/* Strings and numbers */
	"size strlen(text)", "size strnlen(text, size)", "int strcmp(text, text)", "int strncmp(text, text, size)",
	"int strcasecmp(text, text)", "int strncasecmp(text, text, size)", "int strcoll(text, text)",
	"void strcpy(pointer, text)", "void strncpy(pointer, text, size)", "pointer stpcpy(pointer, text)",
	"text strcat(text, text)", "text strncat(text, text, size)", "text strdup(text)", "text strndup(text, size)",
	"text strchr(text, char)", "text strrchr(text, char)", "text strchrnul(text, char)", "text strstr(text, text)",
	"text strcasestr(text, text)", "text strpbrk(text, text)", "size strspn(text, text)",
	"size strcspn(text, text)", "text strtok(text, text)", "text strtok_r(text, text, pointer)",
	"text strsep(pointer, text)", "text strerror(int)", "text basename(text)", "text dirname(text)",
	"int atoi(text)", "long atol(text)", "long atoll(text)", "double atof(text)",
	"long strtol(text, pointer, int)", "long strtoll(text, pointer, int)", "size strtoul(text, pointer, int)",
	"size strtoull(text, pointer, int)", "double strtod(text, pointer)", "float strtof(text, pointer)",
	"double sqrt(double)", "double pow(double, double)", "double exp(double)", "double log(double)",
	"double sin(double)", "double cos(double)", "double tan(double)", "double atan2(double, double)",
	"double fmod(double, double)", "double floor(double)", "double ceil(double)",
	"text setlocale(locale_category, text)", "text gettext(text)", "text dgettext(text, text)",
	"text dcgettext(text, text, int)", "void textdomain(text)", "void bindtextdomain(text, text)",

	/* Streams */
	"pointer fopen(text, text)", "pointer fdopen(int, text)", "pointer freopen(text, text, pointer)",
	"int fclose(pointer)", "int fflush(pointer)", "int fileno(pointer)", "int feof(pointer)",
	"int ferror(pointer)", "int fseek(pointer, long, int)", "long ftell(pointer)",
	"size fread(pointer, size, size, pointer)", "size fwrite(pointer, size, size, pointer)",
	"text fgets(pointer, int, pointer)", "long getline(pointer, pointer, pointer)", "char fgetc(pointer)",
	"char getc(pointer)", "char getchar()", "char ungetc(char, pointer)", "int fputs(text, pointer)",
	"int puts(text)", "int fputc(char, pointer)", "int putc(char, pointer)", "int putchar(char)",
	"void perror(text)", "pointer popen(text, text)", "int pclose(pointer)", "int printf(text)",
	"int fprintf(pointer, text)", "int dprintf(int, text)", "int sprintf(pointer, text)",
	"int snprintf(pointer, size, text)", "int vfprintf(pointer, text)", "int vsnprintf(pointer, size, text)",
	"int asprintf(pointer, text)", "int sscanf(text, text)", "int __printf_chk(int, text)",
	"int __fprintf_chk(pointer, int, text)", "int __sprintf_chk(pointer, int, size, text)",
	"int __snprintf_chk(pointer, size, int, size, text)",

	/* Files */
	"int open(text, open_flags)", "int openat(int, text, open_flags)", "int creat(text, mode)", "int close(int)",
	"long read(int, pointer, size)", "long write(int, pointer, size)", "long pread(int, pointer, size, long)",
	"long pwrite(int, pointer, size, long)", "long readv(int, pointer, int)", "long writev(int, pointer, int)",
	"long lseek(int, long, whence)", "int fsync(int)", "int fdatasync(int)", "int ftruncate(int, long)",
	"int fallocate(int, int, long, long)", "int posix_fadvise(int, long, long, file_advice)",
	"int fcntl(int, file_command)", "int ioctl(int, size, long)", "int dup(int)", "int dup2(int, int)",
	"int pipe(pointer)", "int isatty(int)", "int stat(text, pointer)", "int lstat(text, pointer)",
	"int fstat(int, pointer)", "int access(text, access_mode)", "int chmod(text, mode)", "int fchmod(int, mode)",
	"mode umask(mode)", "int chown(text, id, id)", "int lchown(text, id, id)", "int fchown(int, id, id)",
	"int unlink(text)", "int unlinkat(int, text, int)", "int rename(text, text)", "int symlink(text, text)",
	"long readlink(text, pointer, size)", "text realpath(text, pointer)", "int mkdir(text)", "int rmdir(text)",
	"int chdir(text)", "text getcwd(pointer, size)", "pointer opendir(text)", "pointer readdir(pointer)",
	"int closedir(pointer)", "int select(int, pointer, pointer, pointer, pointer)",
	"int pselect(int, pointer, pointer, pointer, pointer, pointer)", "int poll(pointer, size, int)",
	"int ppoll(pointer, size, pointer, pointer)", "int epoll_create(int)", "int epoll_create1(int)",
	"int epoll_ctl(int, epoll_operation, int, pointer)", "int epoll_wait(int, pointer, int, int)",
	"int epoll_pwait(int, pointer, int, int, pointer)",

	/* Processes, signals and time */
	"id fork()", "id vfork()", "id wait(pointer)", "id waitpid(id, pointer, int)", "void exit(int)",
	"void _exit(int)", "int system(text)", "long syscall(long)", "int prctl(int, size, size, size, size)",
	"int execl(text, text)", "int execlp(text, text)", "int execle(text, text)", "int execv(text)",
	"int execvp(text)", "int execve(text)", "int execvpe(text)", "id getpid()", "id getppid()", "id gettid()",
	"id getuid()", "id geteuid()", "id getgid()", "id getegid()", "int setuid(id)", "int seteuid(id)",
	"int setgid(id)", "int setegid(id)", "int setreuid(id, id)", "int setregid(id, id)",
	"int setresuid(id, id, id)", "int setresgid(id, id, id)", "text getenv(text)", "int setenv(text, text, int)",
	"int unsetenv(text)", "int getopt(int, pointer, text)", "int getopt_long(int, pointer, text)",
	"int getopt_long_only(int, pointer, text)", "pointer dlopen(text, loader_flags)",
	"pointer dlmopen(long, text, loader_flags)", "pointer dlsym(pointer, text)",
	"pointer dlvsym(pointer, text, text)", "int dlclose(pointer)", "text dlerror()", "int kill(id, signal_number)",
	"int raise(signal_number)", "long signal(signal_number, pointer)",
	"int sigaction(signal_number, pointer, pointer)", "int sigprocmask(mask_change, pointer, pointer)",
	"int sigemptyset(pointer)", "int sigfillset(pointer)", "int sigaddset(pointer, signal_number)",
	"int sigdelset(pointer, signal_number)", "int sigismember(pointer, signal_number)", "unsigned sleep(unsigned)",
	"int usleep(unsigned)", "int nanosleep(pointer, pointer)", "unsigned alarm(unsigned)",
	"int clock_gettime(clock_id, pointer)", "int clock_settime(clock_id, pointer)",
	"int clock_getres(clock_id, pointer)",

	/* Threads */
	"int pthread_create(pointer, pointer, pointer, pointer)", "int pthread_join(long, pointer)",
	"int pthread_detach(long)", "int pthread_cancel(long)", "int pthread_kill(long, int)",
	"void pthread_exit(pointer)", "int pthread_once(pointer, pointer)",
	"int pthread_sigmask(mask_change, pointer, pointer)", "int pthread_mutex_init(pointer, pointer)",
	"int pthread_mutex_destroy(pointer)", "int pthread_mutex_lock(pointer)", "int pthread_mutex_trylock(pointer)",
	"int pthread_mutex_unlock(pointer)", "int pthread_rwlock_rdlock(pointer)",
	"int pthread_rwlock_wrlock(pointer)", "int pthread_rwlock_unlock(pointer)",
	"int pthread_cond_wait(pointer, pointer)", "int pthread_cond_timedwait(pointer, pointer, pointer)",
	"int pthread_cond_signal(pointer)", "int pthread_cond_broadcast(pointer)", "int sem_wait(pointer)",
	"int sem_post(pointer)",

	/* Networks */
	"int socket(address_family, socket_type, int)", "int bind(int, pointer, unsigned)",
	"int connect(int, pointer, unsigned)", "int listen(int, int)", "int accept(int, pointer, pointer)",
	"int accept4(int, pointer, pointer, socket_type)", "long send(int, pointer, size, int)",
	"long recv(int, pointer, size, int)", "int shutdown(int, int)",
	"int getaddrinfo(text, text, pointer, pointer)", "void freeaddrinfo(pointer)", "pointer gethostbyname(text)",
	"pointer gethostbyaddr(pointer, unsigned, address_family)", "int inet_pton(address_family, text, pointer)",
	"text inet_ntop(address_family, pointer, pointer, unsigned)", "int inet_aton(text, pointer)",
	"text inet_ntoa(unsigned)", "unsigned inet_addr(text)", "unsigned inet_network(text)",
};
/* clang-format on */

static const char *find(const char *name, size_t length)
{
	for (size_t i = 0; i < COUNT_OF(prototypes); i++) {
		const char *own = strchr(prototypes[i], ' ') + 1;

		if (strncmp(own, name, length) == 0 && own[length] == '(')
			return prototypes[i];
	}
	return NULL;
}

/* The headers send some calls to a variant: __isoc99_sscanf, open64. */
static const char *find_with_variants(const char *symbol)
{
	if (text_starts_with(symbol, "__isoc99_") || text_starts_with(symbol, "__isoc23_"))
		symbol += strlen("__isoc99_");

	size_t length = strlen(symbol), suffix = strlen("64");
	return find(symbol, length > suffix && text_equal(symbol + length - suffix, "64") ? length - suffix : length);
}

bool prototypes_find(const char *symbol, struct signature *signature)
{
	const char *prototype = find_with_variants(symbol);

	if (!prototype)
		return false;

	AUTO_FREE char *copy = string_copy(prototype);
	char *rest;

	*signature = (struct signature){ 0 };
	signature->has_result = prototypes_find_type(strtok_r(copy, " ", &rest), &signature->result);
	strtok_r(NULL, "(", &rest);
	for (const char *word; (word = strtok_r(NULL, ", )", &rest));) {
		struct parameter parameter = { .type.shown_as = VALUE_UNKNOWN };

		prototypes_find_type(word, &parameter.type);
		array_push(&signature->parameters, parameter);
	}
	return true;
}
