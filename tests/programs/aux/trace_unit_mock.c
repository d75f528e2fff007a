/*
 * Preloaded into tracelace, this stands in for a trace unit and its driver. The PMUs are those of the folder "pmus".
 * Their events become real dummy events, so maps, tasks and switches are the kernel's own. The AUX area is shared
 * memory, which a thread fills with each message from the socket MOCK_SOCKET: a u64 of AUX flags, then the trace. It
 * answers "w" once a message is written, and "s" after a snapshot. The trace's counter is CLOCK_MONOTONIC.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define DEVICES "/sys/bus/event_source/devices"

enum { FIRST_MOCK_TYPE = 100 };

int ioctl(int fd, unsigned long command, ...);
int open(const char *path, int flags, ...);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t enabled = PTHREAD_COND_INITIALIZER;
static int traced_fd = -1, traced_pid, channel, overwrites;
static struct perf_event_mmap_page *kernels, *ours; /* we pass the kernel's records on, and add AUX records */
static uint64_t passed_on, head, area_size;
static char *area;

static long setting(const char *name)
{
	return getenv(name) ? atol(getenv(name)) : 0;
}

static const char *redirect(const char *path, char *room)
{
	if (strncmp(path, DEVICES, strlen(DEVICES)) != 0)
		return path;
	sprintf(room, "pmus%s", path + strlen(DEVICES));
	return room;
}

int open(const char *path, int flags, ...)
{
	char room[4096];
	va_list list;

	va_start(list, flags);
	int mode = va_arg(list, int);
	va_end(list);
	return REAL(open)(redirect(path, room), flags, mode);
}

int access(const char *path, int mode)
{
	char room[4096];

	return REAL(access)(redirect(path, room), mode);
}

long syscall(long number, ...)
{
	long words[6];
	va_list list;

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(list, long);
	va_end(list);
	if (number != SYS_perf_event_open)
		return REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);

	struct perf_event_attr attr = *(struct perf_event_attr *)words[0];
	int is_trace = attr.type >= FIRST_MOCK_TYPE, cpu = (int)words[2];
	if (attr.use_clockid || (is_trace && (attr.freq || !words[1])))
		abort();
	attr.use_clockid = 1;
	attr.clockid = CLOCK_MONOTONIC;
	if (is_trace) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_DUMMY;
	}

	long fd = REAL(syscall)(number, &attr, words[1], words[2], words[3], words[4]);
	if (is_trace && (cpu < 0 || cpu == setting("MOCK_CPU")))
		traced_fd = (int)fd, traced_pid = (int)words[1];
	return fd;
}

/* A test's records never fill the ring. */
static void add_records(const void *records, size_t size)
{
	memcpy((char *)ours + ours->data_offset + ours->data_head, records, size);
	__atomic_store_n(&ours->data_head, ours->data_head + size, __ATOMIC_RELEASE);
}

static void pass_records_on(void)
{
	uint64_t end = __atomic_load_n(&kernels->data_head, __ATOMIC_ACQUIRE);

	add_records((char *)kernels + kernels->data_offset + passed_on, end - passed_on);
	passed_on = end;
}

static void announce(uint64_t begin, uint64_t flags)
{
	struct timespec now;
	struct {
		struct perf_event_header header;
		uint64_t begin, size, flags;
		int32_t pid, tid;
		uint64_t time, cpu, id;
	} record = { { PERF_RECORD_AUX, 0, sizeof(record) }, begin, head - begin, flags, traced_pid, traced_pid };

	clock_gettime(CLOCK_MONOTONIC, &now);
	record.time = now.tv_sec * 1000000000ULL + now.tv_nsec;
	record.cpu = setting("MOCK_CPU");
	REAL(ioctl)(traced_fd, PERF_EVENT_IOC_ID, &record.id);
	pass_records_on();
	add_records(&record, sizeof(record));
}

/* As the kernel does, a full area stays stopped until its event is enabled. */
static void write_trace(const char *trace, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		while (!overwrites && head - __atomic_load_n(&ours->aux_tail, __ATOMIC_ACQUIRE) == area_size) {
			__atomic_store_n(&ours->aux_head, head, __ATOMIC_RELEASE);
			pthread_cond_wait(&enabled, &lock);
		}
		area[head++ % area_size] = trace[i];
	}
	if (!overwrites)
		__atomic_store_n(&ours->aux_head, head, __ATOMIC_RELEASE);
}

static void *produce(void *unused)
{
	static uint64_t message[1 << 14];
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, NULL);
	for (ssize_t size; (size = read(channel, message, sizeof(message))) > 0; write(channel, "w", 1)) {
		pthread_mutex_lock(&lock);
		uint64_t begin = head;
		pass_records_on();
		write_trace((char *)(message + 1), size - sizeof(*message));
		if (!overwrites)
			announce(begin, message[0]);
		pthread_mutex_unlock(&lock);
	}
	return unused;
}

static void *shared_memory(size_t size, int protection)
{
	return REAL(mmap)(NULL, size, protection, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static int is_perf_event(int fd)
{
	uint64_t id;

	return fd >= 0 && REAL(ioctl)(fd, PERF_EVENT_IOC_ID, &id) == 0;
}

static void *map_area(size_t size, int protection, int fd, off_t offset)
{
	pthread_t producer;

	if (setting("MOCK_LOCK_LIMIT") && size > (size_t)setting("MOCK_LOCK_LIMIT"))
		return errno = EPERM, MAP_FAILED;
	if (fd != traced_fd)
		return shared_memory(size, protection);
	if ((size & (size - 1)) || ours->aux_size != size || ours->aux_offset != (uint64_t)offset ||
	    ours->aux_offset < ours->data_offset + ours->data_size)
		return errno = EINVAL, MAP_FAILED;
	area = shared_memory(area_size = size, PROT_READ | PROT_WRITE);
	overwrites = !(protection & PROT_WRITE);
	channel = (int)setting("MOCK_SOCKET");
	pthread_create(&producer, NULL, produce, NULL);
	return area;
}

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	if (offset && is_perf_event(fd))
		return map_area(size, protection, fd, offset);

	void *memory = REAL(mmap)(address, size, protection, flags, fd, offset);
	if (fd < 0 || fd != traced_fd || memory == MAP_FAILED)
		return memory;
	kernels = memory;
	ours = shared_memory(size, protection);
	*ours = *kernels;
	ours->lock = ours->time_zero = ours->time_shift = ours->cap_user_time_short = 0;
	ours->cap_user_time_zero = ours->time_mult = 1;
	return ours;
}

int ioctl(int fd, unsigned long command, ...)
{
	static int is_stopped;
	va_list list;

	va_start(list, command);
	int result = REAL(ioctl)(fd, command, va_arg(list, void *));
	va_end(list);
	if (fd != traced_fd || !area)
		return result;
	pthread_mutex_lock(&lock);
	pass_records_on();
	/* As with Intel PT, an overwritten area has a head only once it is stopped, and does not count laps. */
	if (command == PERF_EVENT_IOC_DISABLE && overwrites)
		ours->aux_head = head % area_size;
	if (command == PERF_EVENT_IOC_ENABLE && is_stopped)
		write(channel, "s", 1);
	is_stopped = command == PERF_EVENT_IOC_DISABLE;
	pthread_cond_signal(&enabled);
	pthread_mutex_unlock(&lock);
	return result;
}
