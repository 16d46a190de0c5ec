/* blocker ROUNDS MS SCENE...: plays each scene, in which one thread waits ROUNDS times for a known
 * cause and for MS or more, and another ends each wait.
 *
 * The one that ends a wait first sees in /proc that the other is asleep, so the counts are exact on
 * a busy machine too. The scene "idlers" starts threads that have nothing to do until the end, and
 * "gate" prints a line and reads one.
 */
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "workload.h"

static long rounds, ms;

static pthread_mutex_t bss_lock;
static pthread_mutex_t data_lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_mutex_t outer_lock, inner_lock, left_lock, right_lock, guard, pool_guard;
static struct {
	char before[1 << 20]; /* so that the lock lies beyond what is mapped from the file */
	pthread_mutex_t lock;
} accounts;
static pthread_rwlock_t table_lock;
static pthread_cond_t reply_ready, work_ready;
static pthread_barrier_t meeting;
static sem_t tickets;
static uint32_t bare_word;

static pthread_mutex_t *mutex;
static int ends[2];

static void check(int succeeded, const char *what)
{
	if (!succeeded) {
		perror(what);
		exit(3);
	}
}

/* It makes few system calls, and never sleeps. */
static void pass(void)
{
	for (volatile int turn = 0; turn < 100000; turn = turn + 1)
		;
	sched_yield();
}

static void spin_until(const long *counter, long value)
{
	while (__atomic_load_n(counter, __ATOMIC_ACQUIRE) < value)
		pass();
}

static void advance(long *counter)
{
	__atomic_add_fetch(counter, 1, __ATOMIC_RELEASE);
}

static void spin_until_in_state(pid_t tid, char state)
{
	char path[64], text[256];
	snprintf(path, sizeof(path), "/proc/%d/stat", tid);
	for (;; pass()) {
		int fd = open(path, O_RDONLY);
		ssize_t size = read(fd, text, sizeof(text) - 1);
		check(size > 0, path);
		close(fd);
		text[size] = '\0';
		if (strrchr(text, ')')[2] == state)
			return;
	}
}

static void let_time_pass(void)
{
	struct timespec start, now;
	clock_gettime(CLOCK_MONOTONIC, &start);
	do {
		pass();
		clock_gettime(CLOCK_MONOTONIC, &now);
	} while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec <
		ms * 1000000);
}

struct part {
	const char *name;
	void *(*body)(void *), *argument;
};

static void *play_part(void *argument)
{
	struct part *part = argument;
	pthread_setname_np(pthread_self(), part->name);
	return part->body(part->argument);
}

/* Never detach such a thread. It would free its own stack as it ends, under locks of the C library
 * that pthread_create also takes, and so cause waits that are not in the scene. */
static pthread_t start(const char *name, void *(*body)(void *), void *argument)
{
	pthread_t thread;
	struct part *part = malloc(sizeof(*part));
	*part = (struct part){ name, body, argument };
	check(pthread_create(&thread, NULL, play_part, part) == 0, "pthread_create");
	return thread;
}

struct sleeper {
	void *(*body)(void *);
	long tid;
};

static void *play_sleeper(void *argument)
{
	struct sleeper *sleeper = argument;
	void *(*body)(void *) = sleeper->body;
	__atomic_store_n(&sleeper->tid, gettid(), __ATOMIC_RELEASE);
	return body(NULL);
}

/* Returns once the thread is asleep. */
static pthread_t start_sleeper(const char *name, void *(*body)(void *))
{
	struct sleeper sleeper = { body };
	pthread_t thread = start(name, play_sleeper, &sleeper);
	spin_until(&sleeper.tid, 1);
	spin_until_in_state((pid_t)sleeper.tid, 'S');
	return thread;
}

/* In a duet the main thread waits, and a thread named "holder" ends the wait. */

struct duet {
	void (*prepare)(void); /* by the holder, before each wait; may be NULL */
	void (*wait)(void);
	void (*release)(void);
	long prepared, waiting, finished;
};

static void *play_holder(void *argument)
{
	struct duet *duet = argument;
	for (long round = 1; round <= rounds; round++) {
		if (duet->prepare)
			duet->prepare();
		advance(&duet->prepared);
		spin_until(&duet->waiting, round);
		spin_until_in_state(getpid(), 'S');
		let_time_pass();
		duet->release();
		spin_until(&duet->finished, round);
	}
	return NULL;
}

static void play_duet(void (*prepare)(void), void (*wait)(void), void (*release)(void))
{
	struct duet duet = { prepare, wait, release };
	pthread_t holder = start("holder", play_holder, &duet);
	for (long round = 1; round <= rounds; round++) {
		spin_until(&duet.prepared, round);
		advance(&duet.waiting);
		wait();
		advance(&duet.finished);
	}
	while (pthread_tryjoin_np(holder, NULL) != 0)
		pass();
}

#define ACTION(name, ...)            \
	static WHOLE void name(void) \
	{                            \
		__VA_ARGS__;         \
		KEEP_FRAME();        \
	}

ACTION(begin_update, pthread_mutex_lock(mutex))
ACTION(finish_update, pthread_mutex_unlock(mutex))
ACTION(read_balance, pthread_mutex_lock(mutex), pthread_mutex_unlock(mutex))

static void contend(pthread_mutex_t *lock)
{
	mutex = lock;
	play_duet(begin_update, read_balance, finish_update);
}

ACTION(play_mutex, contend(&bss_lock))
ACTION(play_data, contend(&data_lock))
ACTION(play_member, contend(&accounts.lock))

static void play_heap(void)
{
	pthread_mutex_t *lock = calloc(1, sizeof(*lock));
	printf("%p\n", (void *)lock);
	contend(lock);
}

/* The kernel has such a lock's waiter spin for as long as the holder runs. */
ACTION(finish_slowly, usleep(ms * 5000), finish_update())

static void play_inheriting(void)
{
	pthread_mutexattr_t attributes;
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&guard, &attributes);
	mutex = &guard;
	play_duet(begin_update, read_balance, finish_slowly);
	pthread_mutex_init(&guard, NULL);
}

/* The C library's own lock on a stream lies in its .bss. */
ACTION(seize_stream, flockfile(stderr))
ACTION(yield_stream, funlockfile(stderr))
ACTION(use_stream, flockfile(stderr), funlockfile(stderr))
ACTION(play_library, play_duet(seize_stream, use_stream, yield_stream))

ACTION(begin_writing, pthread_rwlock_wrlock(&table_lock))
ACTION(finish_writing, pthread_rwlock_unlock(&table_lock))
ACTION(look_up, pthread_rwlock_rdlock(&table_lock), pthread_rwlock_unlock(&table_lock))
ACTION(play_rwlock, play_duet(begin_writing, look_up, finish_writing))

ACTION(await_reply, pthread_mutex_lock(&guard), pthread_cond_wait(&reply_ready, &guard),
	pthread_mutex_unlock(&guard))
ACTION(send_reply, pthread_cond_signal(&reply_ready))
ACTION(play_condition, play_duet(NULL, await_reply, send_reply))

ACTION(take_ticket, sem_wait(&tickets))
ACTION(give_ticket, sem_post(&tickets))
ACTION(play_semaphore, sem_init(&tickets, 0, 0), play_duet(NULL, take_ticket, give_ticket))

ACTION(meet, pthread_barrier_wait(&meeting))
ACTION(play_barrier, pthread_barrier_init(&meeting, NULL, 2), play_duet(NULL, meet, meet))

ACTION(doze, syscall(SYS_futex, &bare_word, FUTEX_WAIT_PRIVATE, 0, NULL))
ACTION(rouse, syscall(SYS_futex, &bare_word, FUTEX_WAKE_PRIVATE, 1))
ACTION(play_futex, play_duet(NULL, doze, rouse))

ACTION(receive_byte, check(read(ends[0], &(char){ 0 }, 1) == 1, "read"))
ACTION(send_byte, check(write(ends[1], "x", 1) == 1, "write"))
ACTION(poll_byte, poll(&(struct pollfd){ ends[0], POLLIN }, 1, -1), receive_byte())
ACTION(open_pipe, check(pipe(ends) == 0, "pipe"))
ACTION(play_pipe, open_pipe(), play_duet(NULL, receive_byte, send_byte))
ACTION(play_poll, open_pipe(), play_duet(NULL, poll_byte, send_byte))
ACTION(play_socket, check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "socketpair"),
	play_duet(NULL, receive_byte, send_byte))

/* A lock of the program's own making, which sleeps in poll as an event loop does. */
ACTION(acquire_record_lock, poll_byte())
ACTION(change_record, acquire_record_lock())
ACTION(play_homemade, open_pipe(), play_duet(NULL, change_record, send_byte))

ACTION(seize_file, flock(ends[1], LOCK_EX))
ACTION(yield_file, flock(ends[1], LOCK_UN))
ACTION(use_file, flock(ends[0], LOCK_EX), flock(ends[0], LOCK_UN))

static void play_flock(void)
{
	for (int end = 0; end < 2; end++)
		ends[end] = open("shared.lock", O_RDWR | O_CREAT, 0666);
	play_duet(seize_file, use_file, yield_file);
}

ACTION(take_a_nap, usleep(ms * 1000))

static void play_timer(void)
{
	for (long round = 0; round < rounds; round++)
		take_a_nap();
}

static void *nap_in_thread(void *nothing)
{
	play_timer();
	return nothing;
}

ACTION(play_napper, pthread_join(start("napper", nap_in_thread, NULL), NULL))

static void play_nappers(void)
{
	pthread_t threads[4];
	for (int at = 0; at < 4; at++)
		threads[at] = start("napper", nap_in_thread, NULL);
	for (int at = 0; at < 4; at++)
		pthread_join(threads[at], NULL);
}

static void *read_once(void *nothing)
{
	receive_byte();
	return nothing;
}

/* Threads overlap, and each sleeps once. Main never joins them. */
static void *nap_once(void *napped)
{
	take_a_nap();
	advance(napped);
	return NULL;
}

static void play_relay(void)
{
	static long napped;
	for (long started = 0; started < 12 * rounds; started++) {
		spin_until(&napped, started - 7);
		start("napper", nap_once, &napped);
	}
	spin_until(&napped, 12 * rounds);
}

/* A thread waits just once, and main ends the wait. */
static void play_once(void)
{
	open_pipe();
	pthread_t reader = start_sleeper("reader", read_once);
	play_timer();
	send_byte();
	pthread_join(reader, NULL);
}

static void *outlast_main(void *nothing)
{
	spin_until_in_state(getpid(), 'S');
	let_time_pass();
	return nothing;
}

static WHOLE void play_join(void)
{
	for (long round = 0; round < rounds; round++)
		pthread_join(start("holder", outlast_main, NULL), NULL);
}

static WHOLE void play_child(void)
{
	for (long round = 0; round < rounds; round++) {
		pid_t child = fork();
		if (!child) {
			spin_until_in_state(getppid(), 'S');
			let_time_pass();
			_exit(0);
		}
		waitpid(child, NULL, 0);
	}
}

/* The child is stopped in the middle of one long sleep, which restart_syscall then takes up. */
static void play_stopped(void)
{
	pid_t child = fork();
	if (!child) {
		sleep(1000);
		_exit(0);
	}
	for (long round = 0; round < rounds; round++) {
		spin_until_in_state(child, 'S');
		kill(child, SIGSTOP);
		spin_until_in_state(child, 'T');
		let_time_pass();
		kill(child, SIGCONT);
	}
	spin_until_in_state(child, 'S');
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

static WHOLE void commit(void)
{
	static int journal;
	static const char page[1 << 16] = "x";
	if (!journal)
		journal = open("journal.log", O_WRONLY | O_CREAT, 0666);
	check(write(journal, page, sizeof(page)) > 0 && fdatasync(journal) == 0, "journal.log");
}

static void play_sync(void)
{
	for (long round = 0; round < rounds; round++) {
		commit();
		let_time_pass();
	}
}

/* Both read a file that was dropped from the cache: the one by a call, the other by its mapping. */
static WHOLE void read_cold(int mapped)
{
	static char page[4096] = "x";
	int fd = open("cold.dat", O_RDWR | O_CREAT, 0666);
	check(write(fd, page, sizeof(page)) > 0 && fsync(fd) == 0, "cold.dat");
	for (long round = 0; round < rounds; round++) {
		let_time_pass();
		posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
		volatile char *bytes = mmap(NULL, sizeof(page), PROT_READ, MAP_SHARED, fd, 0);
		check(mapped ? *bytes : pread(fd, page, sizeof(page), 0) > 0, "cold.dat");
		munmap((void *)bytes, sizeof(page));
	}
}

ACTION(play_read, read_cold(0))
ACTION(play_fault, read_cold(1))

/* main waits for "middle", which waits for "holder", which sleeps or writes with its lock held. */

static struct {
	void (*delay)(void);
	long inner_held, outer_held, waiting, finished;
	pid_t middle;
} chain;

static void *chain_holder(void *nothing)
{
	for (long round = 1; round <= rounds; round++) {
		pthread_mutex_lock(&inner_lock);
		advance(&chain.inner_held);
		spin_until(&chain.waiting, round);
		spin_until_in_state(chain.middle, 'S');
		spin_until_in_state(getpid(), 'S');
		chain.delay();
		pthread_mutex_unlock(&inner_lock);
		spin_until(&chain.finished, round);
	}
	return nothing;
}

static void *chain_middle(void *nothing)
{
	chain.middle = gettid();
	for (long round = 1; round <= rounds; round++) {
		spin_until(&chain.inner_held, round);
		pthread_mutex_lock(&outer_lock);
		advance(&chain.outer_held);
		pthread_mutex_lock(&inner_lock);
		pthread_mutex_unlock(&inner_lock);
		pthread_mutex_unlock(&outer_lock);
	}
	return nothing;
}

static void play_chain_to(void (*delay)(void))
{
	chain.delay = delay;
	start("holder", chain_holder, NULL);
	start("middle", chain_middle, NULL);
	for (long round = 1; round <= rounds; round++) {
		spin_until(&chain.outer_held, round);
		advance(&chain.waiting);
		pthread_mutex_lock(&outer_lock);
		pthread_mutex_unlock(&outer_lock);
		advance(&chain.finished);
	}
}

ACTION(play_chain, play_chain_to(take_a_nap))
ACTION(play_sync_chain, play_chain_to(commit))

static WHOLE void *take_both(void *first)
{
	static long holding;
	pthread_mutex_lock(first);
	advance(&holding);
	spin_until(&holding, 2);
	pthread_mutex_lock(first == &left_lock ? &right_lock : &left_lock);
	return NULL;
}

static void play_deadlock(void)
{
	start("left", take_both, &left_lock);
	start("right", take_both, &right_lock);
}

static WHOLE void *await_work(void *nothing)
{
	for (pthread_mutex_lock(&pool_guard);;)
		pthread_cond_wait(&work_ready, &pool_guard);
	return nothing;
}

static WHOLE void *tick(void *nothing)
{
	for (;;)
		usleep(3000);
	return nothing;
}

static WHOLE void *await_events(void *nothing)
{
	for (int events = epoll_create1(0);;)
		epoll_wait(events, &(struct epoll_event){ 0 }, 1, 7);
	return nothing;
}

static WHOLE void *await_clients(void *nothing)
{
	/* An address of just the family has the kernel choose a private name. */
	int listener = socket(AF_UNIX, SOCK_STREAM, 0);
	check(bind(listener, &(struct sockaddr){ AF_UNIX }, sizeof(sa_family_t)) == 0, "bind");
	listen(listener, 1);
	accept(listener, NULL, NULL);
	return nothing;
}

static void play_idlers(void)
{
	for (int worker = 0; worker < 4; worker++)
		start_sleeper("pool", await_work);
	start_sleeper("ticker", tick);
	start_sleeper("events", await_events);
	start_sleeper("listener", await_clients);
}

static void play_gate(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
}

/* Descriptors get their names only while they are open. */
ACTION(play_linger, sleep(1))

#define SCENE(name)                \
	{                          \
#name, play_##name \
	}
static const struct {
	const char *name;
	void (*play)(void);
} scenes[] = { SCENE(mutex), SCENE(data), SCENE(member), SCENE(heap), SCENE(inheriting),
	SCENE(library), SCENE(rwlock), SCENE(condition), SCENE(semaphore), SCENE(barrier),
	SCENE(futex), SCENE(pipe), SCENE(poll), SCENE(socket), SCENE(homemade), SCENE(flock),
	SCENE(timer), SCENE(napper), SCENE(nappers), SCENE(once), SCENE(relay), SCENE(join),
	SCENE(child), SCENE(stopped), SCENE(sync), SCENE(read), SCENE(fault), SCENE(chain),
	SCENE(sync_chain), SCENE(deadlock), SCENE(idlers), SCENE(gate), SCENE(linger) };

int main(int argc, char **argv)
{
	check(argc > 3, "usage");
	rounds = atol(argv[1]);
	ms = atol(argv[2]);
	for (int word = 3; word < argc; word++) {
		size_t at = 0;
		while (strcmp(scenes[at].name, argv[word]) != 0)
			check(++at < sizeof(scenes) / sizeof(scenes[0]), argv[word]);
		scenes[at].play();
	}
	return 0;
}
