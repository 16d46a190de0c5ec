/* Names of descriptors, with made-up steps about this process's real descriptors. */
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "spans/calls.h"
#include "spans/descriptors.h"
#include "support/check.h"

#define FD 77
#define OTHER_THREAD 0x3fffff0

static struct descriptors *create(bool misses_calls)
{
	struct utsname host;
	uname(&host);
	struct descriptors *descriptors;
	assert_ok(descriptors_create(
		&(struct descriptors_options){ host.machine, .misses_calls = misses_calls },
		&descriptors));
	return descriptors;
}

static void point_at(const char *path)
{
	PC_AUTO_CLOSE int fd = open(path, O_RDONLY);
	assert_int_equal(dup2(fd, FD), FD);
}

/* Each is later than all that came before. */
static uint64_t tick(void)
{
	uint64_t start_ns = clock_now_ns();
	while (clock_now_ns() < start_ns + 4)
		continue;
	return start_ns + 2;
}

static struct step enter(int64_t number, uint32_t tid)
{
	return (struct step){ tick(), .id = tid, .pid = (uint32_t)getpid(), .tid = tid,
		.kind = STEP_SYSCALL, .flags = STEP_OF_TARGET,
		.call = { number, .arguments = { FD } } };
}

static struct span finish(const struct step *entry)
{
	struct span span;
	span_of_call(&span, entry, &(struct step){ tick(), .kind = STEP_SYSCALL_RETURN });
	return span;
}

static struct step use(void)
{
	return enter(SYS_read, (uint32_t)getpid());
}

static struct open_file *find(struct descriptors *descriptors, const struct span *span)
{
	return descriptors_find(descriptors, span, FD, span->from_ns);
}

/* Releases the file. path is NULL for no name. */
static void assert_named(struct open_file *file, const char *path)
{
	const struct descriptor_name *name = open_file_name(file);
	assert_string_equal(name ? name->text : "none", path ?: "none");
	open_file_release(file);
}

static void a_name_comes_once_the_steps_have_passed_its_reading(void **state)
{
	PC_SCOPED(descriptors) struct descriptors *descriptors = create(false);
	point_at("/dev/null");
	const struct step entry = use();
	const struct span span = finish(&entry);
	descriptors_preview(descriptors, &entry);
	struct open_file *file = find(descriptors, &span);
	assert_null(open_file_name(file));
	descriptors_caught_up(descriptors, descriptors_ready_ns(descriptors));
	assert_int_equal(open_file_name(file)->kind, DESCRIPTOR_DEVICE);
	assert_named(file, "/dev/null");
}

enum hindrance { CLOSED, STILL_CLOSING, BLIND, EXEC };

/* Between a call and the reading, the number comes to stand for another file. */
static void assert_hindered_by(enum hindrance hindrance)
{
	PC_SCOPED(descriptors) struct descriptors *descriptors = create(false);
	const struct step entry = use();
	const struct span span = finish(&entry);
	const struct step change = enter(hindrance == EXEC ? SYS_execve : SYS_close, OTHER_THREAD);
	const struct span changed = finish(&change);
	point_at("/dev/zero");
	descriptors_preview(descriptors, &entry);
	if (hindrance != BLIND)
		descriptors_preview(descriptors, &change);

	struct open_file *file = find(descriptors, &span);
	if (hindrance == BLIND)
		descriptors_take_step(descriptors,
			&(struct step){
				change.time_ns, .kind = STEP_BLIND, .blind = { changed.to_ns } });
	else if (hindrance != STILL_CLOSING)
		descriptors_take_span(descriptors, &changed);
	descriptors_caught_up(descriptors, tick());
	assert_named(file, NULL);
}

static void a_reading_after_a_change_names_no_call_before_it(void **state)
{
	for (enum hindrance hindrance = CLOSED; hindrance <= EXEC; hindrance++)
		assert_hindered_by(hindrance);
}

static void a_call_that_outlasts_its_descriptor_does_not_get_the_next_file(void **state)
{
	PC_SCOPED(descriptors) struct descriptors *descriptors = create(false);
	const struct step entry = use(), change = enter(SYS_close, OTHER_THREAD);
	const struct span changed = finish(&change);
	point_at("/dev/zero");
	descriptors_preview(descriptors, &change);
	descriptors_preview(descriptors, &entry);
	descriptors_take_span(descriptors, &changed);
	const struct span span = finish(&entry);
	assert_null(find(descriptors, &span));
}

static void where_calls_are_missed_two_readings_must_agree(void **state)
{
	PC_SCOPED(descriptors) struct descriptors *descriptors = create(true);
	const char *const paths[] = { "/dev/null", "/dev/null", "/dev/zero", "/dev/zero" };
	for (size_t at = 0; at < PC_COUNT(paths); at++) {
		const struct step entry = use();
		const struct span span = finish(&entry);
		point_at(paths[at]);
		descriptors_preview(descriptors, &entry);
		struct open_file *file = find(descriptors, &span);
		descriptors_caught_up(descriptors, tick());
		assert_named(file, at % 2 ? paths[at] : NULL);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_comes_once_the_steps_have_passed_its_reading),
		cmocka_unit_test(a_reading_after_a_change_names_no_call_before_it),
		cmocka_unit_test(a_call_that_outlasts_its_descriptor_does_not_get_the_next_file),
		cmocka_unit_test(where_calls_are_missed_two_readings_must_agree),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
