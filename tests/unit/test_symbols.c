/* Symbol tables, demangling, JIT code over time, and the kernel's symbols in the cache. */
#include <stdio.h>

#include "base/atomics.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/parallel.h"
#include "support/check.h"
#include "symbols/files/cache_files.h"
#include "symbols/hex.h"
#include "symbols/jit/files.h"
#include "symbols/jit/parse.h"
#include "symbols/symtab.h"

static void add(struct symtab *table, uint64_t start, uint64_t size, const char *name, uint8_t rank,
	bool open)
{
	assert_ok(symtab_add(table, start, size, table->strings.size, rank, open));
	buf_add(&table->strings, name, strlen(name) + 1);
}

static const char *name_at(const struct symtab *table, uint64_t address)
{
	const struct symtab_entry *entry = symtab_find(table, address);
	return entry ? symtab_name(table, entry) : "";
}

static void aliases_labels_and_nesting(void **state)
{
	PC_DEINIT(symtab) struct symtab table = { 0 };
	add(&table, 0x300, 0x1000, "label", 2, true);
	add(&table, 0x100, 0x100, "__libc_malloc", 2, false);
	add(&table, 0x100, 0x100, "malloc", 2, false);
	add(&table, 0x100, 0x100, "local_alias", 1, false);
	add(&table, 0x110, 0x1000, "label_inside", 2, true);
	add(&table, 0x140, 0x10, "nested", 2, false);
	add(&table, 0x400, 0x10, "last", 2, false);
	assert_ok(symtab_finish(&table));
	assert_string_equal(name_at(&table, 0xff), "");
	assert_string_equal(name_at(&table, 0x120), "malloc");
	assert_string_equal(name_at(&table, 0x14f), "nested");
	assert_string_equal(name_at(&table, 0x150), "malloc");
	assert_string_equal(name_at(&table, 0x200), "");
	assert_string_equal(name_at(&table, 0x3ff), "label");
	assert_string_equal(name_at(&table, 0x410), "");

	for (uint64_t address = 0; address < 0x410; address++) {
		uint64_t end =
			address + symtab_alike_bytes(symtab_search(&table, address), address);
		for (uint64_t later = address; later < end; later++)
			assert_ptr_equal(symtab_find(&table, later), symtab_find(&table, address));
		assert_ptr_not_equal(symtab_find(&table, end), symtab_find(&table, address));
	}
}

static void any_byte_among_hexadecimal_digits(void **state)
{
	for (size_t place = 1; place < 16; place++)
		for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
			char texts[][17] = { "0123456789abcdef", "ffffffffc09a5b1e" }, *end;
			for (size_t i = 0; i < PC_COUNT(texts); i++) {
				/* strtoull() would take an "x" for a prefix. */
				texts[i][place] =
					(char)(place == 1 && (byte | 32) == 'x' ? 0 : byte);
				const char *at = texts[i];
				uint64_t value = 0;
				assert_true(hex_take(&at, at + 16, &value));
				assert_int_equal(value, strtoull(texts[i], &end, 16));
				assert_ptr_equal(at, end);
			}
		}
}

static void random_symbols_are_all_found(void **state)
{
	PC_DEINIT(symtab) struct symtab table = { 0 };
	uint64_t seed = 1;
	for (int i = 0; i < 5000; i++)
		add(&table, random_next(&seed) & ~0xffULL, 0x80, "f", 0, false);
	assert_ok(symtab_finish(&table));
	seed = 1;
	for (int i = 0; i < 5000; i++) {
		uint64_t start = random_next(&seed) & ~0xffULL;
		assert_int_equal(symtab_find(&table, start + 0x7f)->start, start);
		assert_null(symtab_find(&table, start + 0x80));
	}
}

static const char *jit_name(const struct jit_code *code, uint64_t address, uint64_t time_ns)
{
	uint32_t index;
	enum jit_answer answer =
		jit_code_find(code, (struct jit_query){ address, time_ns }, &index);
	if (answer >= JIT_LATE)
		return jit_code_piece(code, index)->name;
	return answer == JIT_AMBIGUOUS ? "?" : "";
}

static void perf_map_names_replaced_code_only_where_the_times_tell(void **state)
{
	const char text[] =
		"900 10 first\r1000 10 old\r\n2000 10 JS:~same\nrubbish\n#time 100\n#time 200\n"
		"0x1000 0x2000 new\n4000 10 JS:~f\n4000 10 JS:*f\n#time 300\n5000 1 cut";
	PC_DEINIT(jit_code) struct jit_code code = { 0 };
	PC_DEINIT(jit_parser) struct jit_parser parser = { .code = &code };
	size_t used;
	assert_ok(jit_parse_map(&parser, text, strlen(text), &used));
	assert_string_equal(text + used, "5000 1 cut");
	assert_string_equal(jit_name(&code, 0x908, 50), "first");
	assert_string_equal(jit_name(&code, 0x1008, 50), "old");
	assert_string_equal(jit_name(&code, 0x1008, 199), "old");
	assert_string_equal(jit_name(&code, 0x1008, 250), "?");
	assert_string_equal(jit_name(&code, 0x1008, 300), "new");
	assert_string_equal(jit_name(&code, 0x4000, 250), "JS:f");
	assert_string_equal(jit_name(&code, 0x4000, 50), "JS:f"); /* written late */
	assert_string_equal(jit_name(&code, 0x3000, 300), "");
}

/** Whether a later piece, up to the last, has taken an end of this one while that was on top. */
static bool is_overwritten(const struct jit_code *code, size_t index, size_t last)
{
	const struct jit_piece *pieces = code->pieces.items, *old = &pieces[index];
	for (const struct jit_piece *new = old + 1; new <= &pieces[last]; new ++) {
		uint64_t ends[] = { new->start, new->start + new->size - 1 };
		if (new->start > old->start && ends[1] < old->start + old->size)
			continue;
		for (size_t end = 0; end < 2; end++) {
			const struct jit_piece *top = new - 1;
			while (ends[end] - old->start < old->size &&
				ends[end] - top->start >= top->size)
				top--;
			if (top == old && ends[end] - old->start < old->size)
				return true;
		}
	}
	return false;
}

/** The names at two addresses and a time, in a recorder's copy as one life reads it. */
static void assert_copy_names(const char *text, struct jit_life life, uint64_t time_ns,
	const char *first, const char *second)
{
	PC_DEINIT(jit_code) struct jit_code code = { 0 };
	PC_DEINIT(jit_parser) struct jit_parser parser = { .code = &code, .life = &life };
	size_t used;
	assert_ok(jit_parse_map(&parser, text, strlen(text), &used));
	assert_string_equal(jit_name(&code, 0x100, time_ns), first);
	assert_string_equal(jit_name(&code, 0x200, time_ns), second);
}

#define BATCH(after, by, flags, lines) \
	"#time " #after "\n#batch " #by " " flags "\n" lines "#time " #by "\n"

static void each_batch_of_a_copy_goes_to_one_life(void **state)
{
	const char *text =
		BATCH(0, 100, "0 0", "100 8 a\n200 8 b\n") BATCH(300, 400, "0 0", "100 8 c\n");
	const struct jit_life first = { .ended_ns = 350, .succeeded_ns = 350 };
	assert_copy_names(text, first, 340, "a", "b");
	assert_copy_names(text, (struct jit_life){ .born_ns = 350 }, 360, "c", "");
	assert_copy_names(text, (struct jit_life){ .born_ns = 450 }, 460, "", "");

	/* What was written after its exit is another's. */
	text = BATCH(0, 100, "0 0", "100 8 a\n") BATCH(300, 400, "0 380", "200 8 b\n");
	assert_copy_names(text, (struct jit_life){ .exit_ns = 390 }, 200, "a", "b");
	assert_copy_names(text, (struct jit_life){ .exit_ns = 370 }, 200, "a", "");
}

static void a_map_that_is_written_anew_withdraws_the_old(void **state)
{
	const struct jit_life life = { 0 };
	const char *text =
		BATCH(0, 100, "0 0", "100 8 a\n200 8 b\n") BATCH(300, 400, "1 0", "100 8 c\n");
	assert_copy_names(text, life, 200, "a", "b");
	assert_copy_names(text, life, 350, "?", "b");
	assert_copy_names(text, life, 400, "c", "");

	/* Between two snapshots, what differs may have changed at any time. */
	text = BATCH(0, 100, "0 0", "100 8 a\n200 8 b\n")
		BATCH(300, 400, "1 0", "100 8 c\n200 8 b\n");
	assert_copy_names(text, life, 50, "a", "b");
	assert_copy_names(text, life, 200, "?", "b");
	assert_copy_names(text, life, 400, "c", "b");
}

static void overwritten_code_is_gone_as_a_whole_but_a_block_keeps_its_stubs(void **state)
{
	const struct jit_life life = { 0 };
	assert_copy_names(BATCH(0, 100, "0 0", "100 200 a\n") BATCH(300, 400, "0 0", "f0 20 c\n"),
		life, 400, "c", "");
	assert_copy_names(BATCH(0, 100, "0 0", "f0 200 a\n") BATCH(300, 400, "0 0", "100 8 c\n"),
		life, 400, "c", "a");
}

static void timed_code_agrees_with_a_plain_search(void **state)
{
	PC_DEINIT(jit_code) struct jit_code code = { 0 };
	uint64_t seed = 2;
	for (uint64_t time = 0; time < 2000; time++) {
		struct jit_piece piece = { .start = random_next(&seed) % 0x100000,
			.earliest_ns = time,
			.latest_ns = time };
		piece.size = 1 + (uint32_t)(random_next(&seed) % (1U << time % 18));
		assert_ok(jit_code_add(&code, piece, "f", 1));
	}
	for (int i = 0; i < 5000; i++) {
		uint64_t address = random_next(&seed) % 0x100000;
		int64_t time = (int64_t)(random_next(&seed) % 2000), expected = time;
		while (expected >= 0 &&
			address - code.pieces.items[expected].start >=
				code.pieces.items[expected].size)
			expected--;
		if (expected >= 0 && is_overwritten(&code, (size_t)expected, (size_t)time))
			expected = -1;
		uint32_t index;
		bool found = jit_code_find(&code, (struct jit_query){ address, (uint64_t)time },
				     &index) == JIT_FOUND;
		assert_int_equal(found ? (int64_t)index : -1, expected);
	}
}

static void jitdump_moves_code_and_gives_lines(void **state)
{
	PC_DEINIT(buf) struct buf dump = { 0 };
	PC_DEINIT(jit_code) struct jit_code code = { 0 };
	PC_DEINIT(jit_parser) struct jit_parser parser = { .code = &code };
	assert_ok(file_load(AT_FDCWD, "tests/fuzz/seeds/jitdump/records", 4096, &dump));
	size_t done = 0, used;
	for (size_t size = 0; size <= dump.size; size++, done += used)
		assert_ok(jit_parse_dump(&parser, dump.bytes + done, size - done, &used));
	assert_string_equal(jit_name(&code, 4097, 4), "");
	assert_string_equal(jit_name(&code, 4097, 5), "JS:f");
	assert_string_equal(jit_name(&code, 8193, 8), "");
	assert_string_equal(jit_name(&code, 8193, 9), "JS:f");
	assert_int_equal(code.pieces.items[1].lines->line, 3);
	assert_memory_equal(dump.bytes + code.pieces.items[1].bytes_at, "\x90\xc3", 2);
	assert_pc_error(
		jit_parse_dump(&parser, (char[16]){ 0 }, 16, &used), PC_ERROR_CORRUPT, "size");
}

static void assert_named(
	struct binary_store *store, struct binary_id id, uint64_t offset, const char *name)
{
	struct binary *binary;
	struct symbol symbol = { "" };
	assert_ok(binary_store_get(store, &id, &binary));
	binary_find(binary, offset, &symbol);
	assert_string_equal(symbol.name, name);
}

static void kernel_symbols_are_kept_once_and_follow_kaslr(void **state)
{
	const char *root = *state;
	char path[256];
	snprintf(path, sizeof(path), "%s/kernel/notes", root);
	scratch_write(root, "", "kernel/notes");
	PC_AUTO_CLOSE int notes = open(path, O_WRONLY);
	assert_ok(file_write_all(notes, "\4\0\0\0\4\0\0\0\3\0\0\0GNU\0kern", 20, path));
	snprintf(path, sizeof(path), "%s/cache", root);
	setenv("PERCORE_CACHE", path, 1);
	PC_SCOPED(cache) struct cache *cache = NULL;
	assert_ok(cache_open(&cache));

	scratch_write(root, "0000000000000000 T _text\n0000000000000000 T hidden\n", "kallsyms");
	assert_ok(cache_keep_kernel(cache, root, root));
	scratch_write(
		root, "ff100000 T _text\nff100100 T core\nfc000010 t part\t[m]\n", "kallsyms");
	scratch_write(root, "m 4096 0 - Live 0xfc000000 (O)\n", "modules");
	assert_ok(cache_keep_kernel(cache, root, root));
	scratch_write(root, "ff100000 T never_read\n", "kallsyms");
	assert_ok(cache_keep_kernel(cache, root, root));

	const struct binary_store_options options = { .kernel_build_id = build_id_from("kern", 4) };
	PC_SCOPED(binary_store) struct binary_store *store = NULL;
	assert_ok(binary_store_create(&options, &store));
	struct binary_id kernel = { BINARY_KERNEL, .path = "[kernel.kallsyms]_text",
		.load_address = 0xff700000 };
	struct binary_id module = { BINARY_MODULE, .path = "[m]", .load_address = 0xfc000000 };
	assert_named(store, kernel, 0xff700104, "core");
	assert_named(store, module, 0xfc000014, "part");
	/* Without a build id, a module at another address may be another build. */
	module.load_address += 0x4000;
	assert_named(store, module, 0xfc004014, "");
}

static uint64_t offset_of(struct jit_files *files, uint64_t address, uint64_t time_ns)
{
	return jit_place(&(struct jit_lineage){ { files }, 1 }, false, address, time_ns).offset;
}

static void live_store_names_offered_files_and_follows_a_growing_map(void **state)
{
	const struct binary_store_options options = { .live = true, .symfs = *state };
	PC_SCOPED(binary_store) struct binary_store *store = NULL;
	assert_ok(binary_store_create(&options, &store));
	struct binary *binary;
	struct binary_id gone = { BINARY_FILE, .path = "/gone (deleted)" };
	PC_AUTO_CLOSE int self = open("/proc/self/exe", O_RDONLY);
	assert_true(build_id_read(self, &gone.build_id));
	assert_ok(binary_store_get(store, &gone, &binary));
	binary_offer(binary, self);
	assert_null(binary_problem(binary));

	const struct binary_id jit = { BINARY_JIT, .pid = 7 };
	assert_ok(binary_store_get(store, &jit, &binary));
	assert_non_null(binary_problem(binary));
	scratch_write(*state, "1000 10 late\n", "tmp/perf-7.map");
	struct jit_files *files = binary_jit_files(binary);
	uint64_t first_ns = clock_now_ns();
	assert_named(store, jit, offset_of(files, 0x1004, first_ns), "");
	assert_ok(jit_files_read(files));
	uint64_t offset = offset_of(files, 0x1004, first_ns);
	assert_named(store, jit, offset, "late");
	assert_int_equal(binary_address(binary, offset), 0x1004);

	/* Java writes its map anew each time that it is asked. */
	scratch_write(*state, "2000 10 next\n1000 10 other\n", "tmp/perf-7.map");
	uint64_t second_ns = clock_now_ns();
	assert_named(store, jit, offset_of(files, 0x1004, second_ns), "");
	assert_ok(jit_files_read(files));
	uint64_t third_ns = clock_now_ns();
	assert_ok(jit_files_read(files));
	assert_named(store, jit, offset_of(files, 0x2004, second_ns), "next");
	assert_named(store, jit, offset_of(files, 0x1004, first_ns), "late");
	assert_named(store, jit, offset_of(files, 0x1004, second_ns), ""); /* either */
	assert_named(store, jit, offset_of(files, 0x1004, third_ns), "other");
}

enum { RACE_PIECES = 100000 };

struct jit_race {
	struct jit_code code;
	uint32_t added, wrong;
};

static struct jit_piece racing_piece(uint32_t number)
{
	return (struct jit_piece){ .start = number % 2 ? 0x100 : number * 0x1000ULL,
		.size = 1U << number % 12,
		.earliest_ns = number,
		.latest_ns = number };
}

static void *find_along(void *context)
{
	struct jit_race *race = context;
	for (uint32_t added, index; (added = shared_observe(&race->added)) < RACE_PIECES;)
		race->wrong += added &&
			(jit_code_find(&race->code,
				 (struct jit_query){ racing_piece(added - 1).start, added - 1 },
				 &index) != JIT_FOUND ||
				jit_code_piece(&race->code, index)->earliest_ns != added - 1);
	return NULL;
}

static void shared_code_is_searched_while_it_grows(void **state)
{
	struct jit_race race = { .code.shared = true };
	pthread_t reader;
	assert_ok(thread_start("reader", find_along, &race, &reader));
	for (uint32_t number = 0; number < RACE_PIECES; number++) {
		assert_ok(jit_code_add(&race.code, racing_piece(number), "f", 1));
		shared_publish(&race.added, number + 1);
	}
	pthread_join(reader, NULL);
	jit_code_deinit(&race.code);
	assert_int_equal(race.wrong, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(aliases_labels_and_nesting),
		cmocka_unit_test(any_byte_among_hexadecimal_digits),
		cmocka_unit_test(random_symbols_are_all_found),
		cmocka_unit_test(perf_map_names_replaced_code_only_where_the_times_tell),
		cmocka_unit_test(each_batch_of_a_copy_goes_to_one_life),
		cmocka_unit_test(a_map_that_is_written_anew_withdraws_the_old),
		cmocka_unit_test(overwritten_code_is_gone_as_a_whole_but_a_block_keeps_its_stubs),
		cmocka_unit_test(timed_code_agrees_with_a_plain_search),
		cmocka_unit_test(shared_code_is_searched_while_it_grows),
		cmocka_unit_test(jitdump_moves_code_and_gives_lines),
		scratch_test(kernel_symbols_are_kept_once_and_follow_kaslr),
		scratch_test(live_store_names_offered_files_and_follows_a_growing_map),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
