/* What every unit test includes: cmocka, assertions on errors, random numbers, scratch folders. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"
#include "base/hash.h"

#define assert_ok(call) check_ok(call, __FILE__, __LINE__)

/** The call fails with this code, and its message or remedy holds the text. */
#define assert_pc_error(call, code, text) check_error(call, code, text, __FILE__, __LINE__)

void check_ok(struct pc_error *error, const char *file, int line);
void check_error(struct pc_error *error, enum pc_error_code code, const char *text,
	const char *file, int line);

/** The next number of the sequence that the first value of *seed fixes. */
static inline uint64_t random_next(uint64_t *seed)
{
	return hash_u64(hash_u64(++*seed));
}

/** Has scratch folders made in memory. A made-up sysfs of 25,000 files takes a busy disk minutes.
 */
void scratch_prefer_memory(void);

/** cmocka fixtures: *state is the path of an empty folder, which is removed afterwards. */
int scratch_setup(void **state);
int scratch_teardown(void **state);
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_setup, scratch_teardown)

/** Writes text to the formatted path under root, making the folders on the way. */
PC_PRINTF(3, 4)
void scratch_write(const char *root, const char *text, const char *path_format, ...);
