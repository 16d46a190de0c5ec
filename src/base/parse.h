/* Numbers and lists as people type them. Blanks around a value are allowed; the locale is not used.
 *
 * A bad value is a PC_ERROR_USAGE that quotes it. Threads: any.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

/** A whole number, decimal or with 0x, from least to most. */
PC_CHECKED struct pc_error *parse_u64(
	const char *text, uint64_t least, uint64_t most, uint64_t *ret);
PC_CHECKED struct pc_error *parse_i64(const char *text, int64_t least, int64_t most, int64_t *ret);

/** A decimal number such as 0.5, from least to most. */
PC_CHECKED struct pc_error *parse_double(const char *text, double least, double most, double *ret);

/** Bytes: a number, with B, K, M, G or T (also KB or KiB, in any case) as powers of 1,024. */
PC_CHECKED struct pc_error *parse_size(const char *text, uint64_t *ret_bytes);

/** A time: a number with ns, us, ms, s, m, h or d. A bare number counts in bare_unit_ns. */
PC_CHECKED struct pc_error *parse_duration(
	const char *text, uint64_t bare_unit_ns, uint64_t *ret_ns);

/** Appends the comma-separated items of text, trimmed and copied into arena. None may be empty. */
PC_CHECKED struct pc_error *parse_list(
	const char *text, struct arena *arena, struct string_vec *out);

/** As parse_list(), but blanks part items too, as in what pidof and pgrep print. */
PC_CHECKED struct pc_error *parse_words(
	const char *text, struct arena *arena, struct string_vec *out);

/** As parse_list(), but a comma between brackets belongs to its item, as in map<int, int>::find. */
PC_CHECKED struct pc_error *parse_names(
	const char *text, struct arena *arena, struct string_vec *out);

/** Appends the lines that are not blank, trimmed and copied into arena. */
PC_CHECKED struct pc_error *parse_lines(
	const char *text, struct arena *arena, struct string_vec *out);
