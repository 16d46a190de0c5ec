/* The causes of waits, from evidence that this machine's programs and kernel do not give. */
#include <linux/futex.h>

#include "base/arena.h"
#include "base/hash.h"
#include "spans/blocked/classify.h"
#include "spans/blocked/lock_words.h"
#include "support/check.h"
#include "sys/syscalls.h"

struct scene {
	const char *expected;
	const char *kernel, *user; /* functions, leaf first; "libc:" or "?" is a frame of glibc */
	const char *call;
	uint64_t arguments[3];
	char state;
};

static void add_frames(struct arena *arena, struct named_stack *stack, const char *list)
{
	for (char *rest = list ? arena_string(arena, list) : NULL; rest;) {
		const char *word = strsep(&rest, " ");
		bool in_libc = word[0] == '?' || strncmp(word, "libc:", 5) == 0;
		struct named_frame *frame = arena_alloc(arena, 1, sizeof(*frame));
		*frame = (struct named_frame){ word[0] == '?' ? NULL : word + (in_libc ? 5 : 0),
			in_libc ? "libc.so.6" : "program", .hash = hash_bytes(word, strlen(word)) };
		stack->frames[stack->depth++] = frame;
	}
}

static void check_scenes(const struct scene *scenes, size_t count)
{
	const struct syscall_table *table = syscall_table_of("x86_64", false);
	if (!table->count)
		skip();
	struct classifier *classifier;
	assert_null(classifier_create("x86_64", &classifier));
	for (const struct scene *scene = scenes; scene < scenes + count; scene++) {
		PC_DEINIT(arena) struct arena arena = { 0 };
		PC_DEINIT(buf) struct buf name = { 0 };
		struct named_stack *stack = arena_alloc(&arena, 1, 512);
		add_frames(&arena, stack, scene->kernel);
		stack->kernel_depth = stack->depth;
		add_frames(&arena, stack, scene->user);
		struct span span = { .kind = SPAN_SLEEP, .state = (uint8_t)(scene->state ?: 'S') };
		if (scene->call) {
			span.flags = SPAN_IN_SYSCALL;
			span.number = syscall_number(table, scene->call);
			memcpy(span.arguments, scene->arguments, sizeof(scene->arguments));
		}
		struct stack_clues clues;
		struct diagnosis diagnosis;
		stack_clues_find(stack, &clues);
		assert_null(classify(classifier, &span, &clues, NULL, &diagnosis));
		cause_put_name(&name, &diagnosis.cause);
		assert_string_equal(buf_string(&name), scene->expected);
	}
	classifier_destroy(classifier);
}

static void futexes_are_told_apart_without_debug_files(void **state)
{
	const uint64_t word = 0x1000, timed = FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME;
	const struct scene scenes[] = {
		{ "lock 0x1000", .call = "futex", { word, FUTEX_WAIT_PRIVATE, 2 } },
		{ "lock 0x1000", .call = "futex", { word, FUTEX_WAIT, FUTEX_WAITERS | 77 } },
		{ "lock 0x1000", .call = "futex", { word, FUTEX_LOCK_PI_PRIVATE } },
		{ "futex 0x1000", .call = "futex", { word, timed, 3 } },
		{ "join", NULL, "? ? main", "futex", { word, FUTEX_WAIT_BITSET, 4711 } },
		{ "futex 0x1000", .call = "futex", { word, timed, 0 } },
		{ "semaphore in take", NULL, "? ? take", "futex", { word, timed, 0 } },
		{ "condition in take", NULL, "? libc:pthread_cond_wait take", "futex",
			{ word, timed, 0 } },
		{ "lock 0x1000", NULL, "? ? libc:pthread_cond_wait take", "futex",
			{ word, FUTEX_WAIT_PRIVATE, 2 } },
		{ "futex in count", NULL, "libc:syscall count", "futex",
			{ word, FUTEX_WAIT_PRIVATE, 2 } },
	};
	check_scenes(scenes, PC_COUNT(scenes));
}

static void runtimes_say_what_their_futexes_are_for(void **state)
{
	const struct scene scenes[] = {
		{ "lock of a Java monitor", "futex_wait",
			"libc:pthread_cond_wait os::PlatformEvent::park() ObjectMonitor::enter" },
		{ "condition in ObjectMonitor::wait", "futex_wait",
			"libc:pthread_cond_wait os::PlatformEvent::park() ObjectMonitor::wait" },
		{ "interpreter lock (GIL)", "futex_wait",
			"libc:pthread_cond_timedwait PyEval_RestoreThread" },
		{ "Python lock or condition in get", "futex_wait",
			"libc:sem_wait PyThread_acquire_lock_timed get" },
		{ "Go thread without work", "futex_wait", "runtime.futex runtime.notesleep" },
		{ "lock in run", "futex_wait",
			"libc:syscall <std::sys::sync::rwlock::futex::RwLock>::write_contended run" },
		{ "condition in run", "futex_wait", "libc:syscall std::sys::Condvar::wait run" },
		{ "row lock in XactLockTableWait", "ep_poll",
			"libc:epoll_wait WaitLatch ProcSleep LockAcquire XactLockTableWait heap_update" },
		{ "lock in LWLockAcquire", "futex_wait",
			"? PGSemaphoreLock LWLockAcquire ProcSleep LockAcquire" },
		{ "poll", "ep_poll", "libc:epoll_wait WaitEventSetWait secure_read" },
		{ "timer", "do_nanosleep", "libc:usleep acquire_lock" },
		{ "condition in hold_lock", "futex_wait", "libc:pthread_cond_wait hold_lock" },
	};
	check_scenes(scenes, PC_COUNT(scenes));
}

static void the_kernels_frames_outweigh_the_call(void **state)
{
	const struct scene scenes[] = {
		{ "kernel lock in ext4_buffered_write_iter",
			"schedule rwsem_down_write_slowpath down_write ext4_buffered_write_iter",
			NULL, "write", .state = 'D' },
		{ "fsync fd 3", "schedule __mutex_lock.constprop.0 btrfs_sync_log", NULL, "fsync",
			{ 3 }, 'D' },
		{ "page fault", "io_schedule filemap_fault do_mem_abort", NULL, "write",
			.state = 'D' },
		{ "stopped", .call = "read", .state = 'T' },
		{ "file I/O in openat", "io_schedule __wait_on_buffer", NULL, "openat",
			.state = 'D' },
		{ "fdatasync", "io_schedule ext4_sync_file __arm64_sys_fdatasync", .state = 'D' },
		{ "socket read", "sk_wait_data tcp_recvmsg_locked", NULL, "read" },
		{ "pipe write", "pipe_write vfs_write ksys_write" },
		{ "child", "schedule wait_for_completion_state kernel_clone", NULL, "clone3",
			.state = 'D' },
		{ "timer", .call = "pselect6" },
		{ "file lock fd 4", .call = "fcntl", { 4, 7 } },
		{ "file read fd 5", .call = "pread64", { 5 }, 'D' },
		{ "sleep in ioctl", .call = "ioctl" },
		{ "uninterruptible sleep", .state = 'D' },
		{ "kernel thread without work", "schedule kjournald2 kthread" },
		{ "sleep" },
	};
	check_scenes(scenes, PC_COUNT(scenes));
}

static void names_are_read_word_by_word(void **state)
{
	static const char *const takers[] = { "LWLockAcquire", "wait_for_lock", "rw_lock_enter",
		"absl::Mutex::LockSlow(int, Condition const*)", "Guard<Clock>::lock", "lock_shared",
		"void java.util.concurrent.locks.ReentrantLock.lock()", "mutex_enter.part.0",
		"acquire_lock{clock.c}" };
	static const char *const others[] = { "wait_for_clock", "BlockAcquire", "hold_lock",
		"lock_holder", "Mutex::Await", "wait_with_lock", "unlock_and_wait", "",
		"wait(std::unique_lock<std::mutex>&)", "MutexLocker::wait" };
	for (size_t at = 0; at < PC_COUNT(takers); at++)
		assert_int_equal(lock_likeness(takers[at]), LOCK_TAKER);
	for (size_t at = 0; at < PC_COUNT(others); at++)
		assert_int_not_equal(lock_likeness(others[at]), LOCK_TAKER);
}

/* No word of the rule can be spelled without an l or an m. */
static void any_bytes_are_a_name(void **state)
{
	static const char alphabet[] = "<>():.{[ _AWaeitock\x80\xff";
	for (uint64_t seed = 0; seed < 20000; seed++) {
		size_t length = seed % 40;
		PC_AUTO_FREE char *name = calloc(1, length + 1);
		for (size_t at = 0; at < length; at++)
			name[at] = alphabet[hash_combine(seed, at) % (sizeof(alphabet) - 1)];
		assert_int_equal(lock_likeness(name), LOCK_UNLIKE);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(futexes_are_told_apart_without_debug_files),
		cmocka_unit_test(runtimes_say_what_their_futexes_are_for),
		cmocka_unit_test(the_kernels_frames_outweigh_the_call),
		cmocka_unit_test(names_are_read_word_by_word),
		cmocka_unit_test(any_bytes_are_a_name),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
