/* The event parser, on made-up machines. */
#include <stdio.h>

#include "config.h"
#include "support/check.h"
#include "support/fake_pmus.h"
#include "sys/event/event.h"

/* Each spec as "NAME ENCODING", with "@LEADER" in a group and "+PRIMARY" if it is a further part.
 */
static void check_parse(const char *root, const char *text, const char *expected)
{
	PC_DEINIT(event_list) struct event_list list = { 0 };
	assert_ok(event_list_parse(&list, root, text));
	PC_DEINIT(buf) struct buf out = { 0 };
	for (uint32_t i = 0; i < list.count; i++) {
		struct event_spec spec = list.items[i];
		spec.attr.exclude_guest &= !!(spec.given & EVENT_GIVEN_GUEST);
		buf_printf(&out, "%s%s ", i ? " | " : "", spec.name);
		event_describe(&spec, &out);
		if (spec.leader != i)
			buf_printf(&out, " @%u", spec.leader);
		if (spec.primary != i)
			buf_printf(&out, " +%u", spec.primary);
	}
	assert_string_equal(buf_string(&out), expected);
}

static void check_refused(const char *root, const char *text, const char *expected)
{
	PC_DEINIT(event_list) struct event_list list = { 0 };
	assert_pc_error(event_list_parse(&list, root, text), PC_ERROR_USAGE, expected);
	assert_int_equal(list.count, 0);
}

static void a_hybrid_event_is_a_spec_for_each_core_type(void **state)
{
	fake_pmus_intel_hybrid(*state);
	check_parse(*state, "instructions,cs",
		"instructions type=0 config=0xa00000001 cpus=16-23 | "
		"instructions type=0 config=0x400000001 cpus=0-15 +0 | cs type=1 config=3");
	check_parse(*state, "LLC-load-misses",
		"LLC-load-misses type=3 config=0xa00010002 cpus=16-23 | "
		"LLC-load-misses type=3 config=0x400010002 cpus=0-15 +0");
	check_parse(*state, "r1a8",
		"r1a8 type=10 config=0x1a8 cpus=16-23 | r1a8 type=4 config=0x1a8 cpus=0-15 +0");
	check_parse(*state, "mem-loads",
		"mem-loads type=10 config=0x5d0 config1=3 cpus=16-23 | "
		"mem-loads type=4 config=0x1cd config1=3 cpus=0-15 +0");
	check_parse(*state, "slots", "slots type=4 config=0x400 cpus=0-15");
	check_parse(*state, "cpu_atom/cycles/",
		"cpu_atom/cycles/ type=0 config=0xa00000000 cpus=16-23");
}

static void a_hybrid_group_is_a_group_for_each_core_type(void **state)
{
	fake_pmus_intel_hybrid(*state);
	check_parse(*state, "{r1,cs,slots}:D",
		"r1 type=10 config=1 pinned=1 cpus=16-23 | cs type=1 config=3 cpus=16-23 @0 | "
		"r1 type=4 config=1 pinned=1 cpus=0-15 +0 | cs type=1 config=3 cpus=0-15 @2 +1 | "
		"slots type=4 config=0x400 cpus=0-15 @2");
}

static void terms_fill_the_bits_that_sysfs_names(void **state)
{
	fake_pmus_intel_hybrid(*state);
	check_parse(*state, "cpu_core/event=0xa8,umask=1,cmask=2,inv,name='a,b/c'/",
		"a,b/c type=4 config=0x28001a8 cpus=0-15");
	check_parse(*state, "cpu_core/ldlat=30,mem-loads/P",
		"cpu_core/ldlat=30,mem-loads/P type=4 config=0x1cd config1=0x1e precise_ip=3 cpus=0-15");
	check_parse(*state, "cpu_core/offcore_rsp=0xffffffffffffffff,r1b7,name=x/",
		"x type=4 config=0x1b7 config1=0xffffffffffffffff cpus=0-15");
	check_refused(*state, "cpu_core/umask=256/", "'umask' takes a number from 0 to 255");
	check_refused(*state, "cpu_core/umsk=1/", "did you mean 'umask'");
	check_refused(*state, "cpu_cor/event=1/", "did you mean 'cpu_core'");
	check_refused(*state, "cpu_core/slots,mem-loads/", "names two events");
}

static void a_field_may_be_in_pieces(void **state)
{
	fake_pmus_amd(*state);
	check_parse(*state, "cpu/event=0x28f,umask=3/",
		"cpu/event=0x28f,umask=3/ type=4 config=0x20000038f");
	check_parse(*state, "ibs_op/cnt_ctl/,cycles",
		"ibs_op/cnt_ctl/ type=11 config=0x80000 | cycles type=0");
	check_refused(*state, "cpu/event=0x1000/", "from 0 to 4095");
}

static void a_lone_arm_pmu_is_not_hybrid(void **state)
{
	fake_pmus_arm(*state);
	check_parse(*state, "cycles,INST_RETIRED:k,cpu/event=0x11,long/",
		"cycles type=0 | INST_RETIRED:k type=8 config=8 exclude_user=1 exclude_hv=1 | "
		"cpu/event=0x11,long/ type=8 config=0x11 config1=1");
}

static void an_uncore_event_is_on_every_box_with_its_unit(void **state)
{
	fake_pmus_uncore(*state);
	const char *boxes =
		"x type=20 config=0x304 cpus=0,28 | x type=21 config=0x304 cpus=0,28 +0 | "
		"x type=22 config=0x304 cpus=0,28 +0";
	check_parse(*state, "uncore_imc/cas_count_read,name=x/", boxes);
	check_parse(*state, "imc/event=4,umask=3,name=x/", boxes);
	check_parse(*state, "uncore_imc_*/cas_count_read,name=x/", boxes);
	check_parse(*state, "cas_count_read/name=x/", boxes);
	check_parse(*state, "uncore_imc_1/event=1/",
		"uncore_imc_1/event=1/ type=21 config=1 cpus=0,28");
	check_parse(*state, "{cs,energy-pkg,faults}",
		"energy-pkg type=24 config=2 cpus=0,28 | cs type=1 config=3 | faults type=1 config=2 @1");

	PC_DEINIT(event_list) struct event_list list = { 0 };
	assert_ok(event_list_parse(&list, *state, "power/energy-pkg/,msr/tsc/"));
	assert_string_equal(list.items[0].unit, "Joules");
	assert_true(list.items[0].scale == 0x1p-32);
	assert_int_equal(list.items[0].kind, EVENT_UNCORE);
	assert_int_equal(list.items[1].kind, EVENT_OTHER_PMU);

	struct cpuset now;
	scratch_write(*state, "1,28\n", "bus/event_source/devices/power/cpumask");
	assert_ok(event_current_cpus(&list.items[0], &now));
	assert_int_equal(cpuset_next(&now, -1), 1);
}

static void an_event_may_ask_for_a_value(void **state)
{
	fake_pmus_uncore(*state);
	check_parse(
		*state, "hv_24x7/pcyc,core=2/", "hv_24x7/pcyc,core=2/ type=26 config=0xe000020000");
	check_refused(*state, "hv_24x7/pcyc/", "needs a value for 'core'");
	check_refused(*state, "hv_24x7/odd/", "cannot set 'odd'");
}

static void wildcards_give_an_event_for_each_tracepoint(void **state)
{
	fake_tracepoints(*state);
	check_parse(*state, "sched:*:k",
		"sched:sched_switch:k type=2 config=0x12c exclude_user=1 exclude_hv=1 | "
		"sched:sched_wakeup:k type=2 config=0x12d exclude_user=1 exclude_hv=1");
	check_parse(*state, "{*:s[o]ft*,sched:*up}",
		"irq:softirq_entry type=2 config=0x12e | sched:sched_wakeup type=2 config=0x12d @0");
	check_refused(*state, "sched:sched_swich", "did you mean 'sched:sched_switch'");
	check_refused(*state, "sched_wakeup", "did you mean 'sched:sched_wakeup'");
	check_refused(*state, "sched:sched_switch:z", "unknown modifier 'z'");
	check_refused(*state, "sched:enable", "unknown event");
	check_refused(*state, "..:..", "unknown event");
}

static void terms_and_options_are_kept_for_each_event(void **state)
{
	fake_tracepoints(*state);
	PC_DEINIT(event_list) struct event_list list = { 0 };
	assert_ok(event_list_parse(&list, *state,
		"cs/period=7,max-stack=2/u, faults/freq=99,call-graph=no,no-inherit/"));
	assert_pc_error(event_list_filter(&list, "a"), PC_ERROR_USAGE, "tracepoint");
	assert_ok(event_list_parse(&list, *state, "irq:*"));
	assert_ok(event_list_filter(&list, "a"));
	assert_ok(event_list_filter(&list, "b"));
	assert_ok(event_list_set_cgroups(&list, "one,,three"));
	assert_pc_error(event_list_set_cgroups(&list, "a,b"), PC_ERROR_USAGE, "more cgroups");

	const struct event_spec *specs = list.items;
	assert_true(specs[0].attr.sample_period == 7 && !specs[0].attr.freq);
	assert_int_equal(specs[0].attr.sample_max_stack, 2);
	assert_int_equal(
		specs[0].given, EVENT_GIVEN_RATE | EVENT_GIVEN_MAX_STACK | EVENT_GIVEN_PRIVILEGE);
	assert_true(specs[1].attr.sample_freq == 99 && specs[1].attr.freq);
	assert_string_equal(specs[1].call_graph, "no");
	assert_string_equal(specs[2].filter, "(a) && (b)");
	assert_string_equal(specs[2].cgroup, "three");
}

static void narrowing_marks_the_name_as_perf_does(void **state)
{
	fake_tracepoints(*state);
	PC_DEINIT(event_list) struct event_list list = { 0 };
	assert_ok(event_list_parse(&list, *state, "cs,cs:p,cs/period=2/,irq:*,cs:u"));
	const char *const names[] = { "cs:u", "cs:pu", "cs/period=2/u", "irq:softirq_entry:u",
		"cs:u" };
	for (size_t i = 0; i < list.count; i++) {
		assert_ok(event_list_restrict_to_user(&list, i));
		assert_string_equal(list.items[i].name, names[i]);
	}
}

static void a_mistake_is_marked_where_it_is(void **state)
{
	check_refused(*state, "cs,cylces:u,faults", "\n    cs,cylces:u,faults\n       ^^^^^^");
	check_refused(*state, "cs,cylces:u,faults", "did you mean 'cycles'");
	check_refused(*state, "cycles:ux", "\n    cycles:ux\n            ^");
	check_refused(*state, "cycles:pppp", "most precise");
	check_refused(*state, "{cs,faults", "'}'");
	check_refused(*state, "cs,", "the name of an event");
	check_refused(*state, "", "the name of an event");
	check_refused(*state, "cs faults", "',' or the end");
	check_refused(*state, "cs/period=1", "no second '/'");
	check_refused(*state, "cs/period=0/", "from 1 to");
	check_refused(*state, "iTLB-stores", "unknown event");
	check_refused(*state, "r10000000000000000", "unknown event");
	check_refused(*state, "mem:here", "needs an address");
	check_refused(*state, "mem:8:wx", "r, w, rw or x");
	check_refused(*state, "mem:8/16", "from 1 to 8");
}

/* libpfm4 reads the variable once, at its first use. */
static void vendor_names_are_encoded_by_libpfm(void **state)
{
#if HAVE_PFM && defined(__x86_64__)
	fake_pmus_amd(*state);
	check_parse(*state, "br_misp_retired.near_taken:u,cpu/lsd.uops,name=x/",
		"br_misp_retired.near_taken:u type=4 config=0x20c5 exclude_kernel=1 exclude_hv=1 | "
		"x type=4 config=0x1a8");
	check_parse(*state, "skl::LSD:UOPS:c=1", "skl::LSD:UOPS:c=1 type=4 config=0x10001a8");
	check_refused(*state, "lsd.uosp", "did you mean 'lsd.uops'");
#else
	skip();
#endif
}

static void put_random_list(uint64_t *seed, struct buf *out)
{
	static const char *const names[] = { "cs", "cycles", "instructions:u", "mem-loads", "slots",
		"r1a8", "imc/clockticks/", "sched:*", "mem:0x10/8:w", "duration_time", "msr/tsc/",
		"cpu/event=1/k", "LLC-loads" };
	for (uint64_t items = 1 + random_next(seed) % 4; items; items--) {
		uint64_t members = random_next(seed) % 4;
		buf_puts(out, members ? "{" : "");
		for (uint64_t i = 0; i < (members ?: 1); i++)
			buf_printf(out, "%s%s", i ? "," : "",
				names[random_next(seed) % PC_COUNT(names)]);
		buf_printf(out, "%s%s", members ? "}:W" : "", items > 1 ? "," : "");
	}
}

static void check_shape(const struct event_list *list)
{
	for (uint32_t i = 0; i < list->count; i++) {
		const struct event_spec *spec = &list->items[i],
					*primary = &list->items[spec->primary];
		assert_true(spec->leader == i || (i && spec->leader == spec[-1].leader));
		assert_ptr_equal(spec->cpus, list->items[spec->leader].cpus);
		assert_true(spec->primary <= i && primary->primary == spec->primary);
		assert_string_equal(spec->name, primary->name);
		assert_true(spec == primary || spec->cpus != primary->cpus);
	}
}

static void any_list_keeps_its_shape_and_any_damage_is_survived(void **state)
{
	fake_pmus_intel_hybrid(*state);
	fake_pmus_uncore(*state);
	fake_tracepoints(*state);
	uint64_t seed = 4;
	for (int round = 0; round < 200; round++) {
		PC_DEINIT(buf) struct buf text = { 0 };
		PC_DEINIT(event_list) struct event_list list = { 0 };
		put_random_list(&seed, &text);
		assert_ok(event_list_parse(&list, *state, buf_string(&text)));
		size_t count = list.count;
		text.bytes[random_next(&seed) % text.size] =
			",{}/:='* \xff"[random_next(&seed) % 11];
		if (pc_failed(event_list_parse(&list, *state, buf_string(&text))))
			assert_int_equal(list.count, count);
		check_shape(&list);
	}
}

int main(void)
{
	setenv("LIBPFM_FORCE_PMU", "skl", 1);
	const struct CMUnitTest tests[] = {
		scratch_test(a_hybrid_event_is_a_spec_for_each_core_type),
		scratch_test(a_hybrid_group_is_a_group_for_each_core_type),
		scratch_test(terms_fill_the_bits_that_sysfs_names),
		scratch_test(a_field_may_be_in_pieces),
		scratch_test(a_lone_arm_pmu_is_not_hybrid),
		scratch_test(an_uncore_event_is_on_every_box_with_its_unit),
		scratch_test(an_event_may_ask_for_a_value),
		scratch_test(wildcards_give_an_event_for_each_tracepoint),
		scratch_test(terms_and_options_are_kept_for_each_event),
		scratch_test(narrowing_marks_the_name_as_perf_does),
		scratch_test(a_mistake_is_marked_where_it_is),
		scratch_test(vendor_names_are_encoded_by_libpfm),
		scratch_test(any_list_keeps_its_shape_and_any_damage_is_survived),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
