/* Each language's names, their keys and parts, and names that are made to do harm. */
#include <pthread.h>

#include "support/check.h"
#include "symbols/names/ada.h"
#include "symbols/names/demangle.h"
#include "symbols/names/jit_names.h"
#include "symbols/names/shown.h"

/** A raw name and its forms. One that is left out is the form before it; a variant, empty. */
struct forms {
	const char *raw, *brief, *parameters, *variant;
};

static void assert_forms(bool (*show)(const char *, enum name_form, struct buf *),
	const struct forms *names, size_t count)
{
	for (const struct forms *name = names; name < names + count; name++) {
		const char *brief = name->brief ?: name->raw;
		const char *expected[] = { brief, name->parameters ?: brief, name->variant ?: "" };
		for (enum name_form form = NAME_BRIEF; form <= NAME_VARIANT; form++) {
			PC_DEINIT(buf) struct buf out = { 0 };
			show(name->raw, form, &out);
			assert_string_equal(buf_string(&out), expected[form]);
		}
	}
}

static void linkers_names_are_demangled(void **state)
{
	static const struct forms names[] = {
		{ "_ZN12_GLOBAL__N_14spinEv", "(anonymous namespace)::spin",
			"(anonymous namespace)::spin()" },
		{ "_ZNKR1a1bEi.cold", "a::b", "a::b(int) const &" },
		{ "_Z3maxIiET_S0_S0_.isra.0", "max<int>", "max<int>(int, int)" },
		{ "_ZL4stepv.lto_priv.1.cold", "step", "step()", "1" },
		{ "_Znwm@plt", "operator new@plt", "operator new(unsigned long)@plt" },
		{ "_ZN4java4lang6String7indexOfEJiPS1_", "java.lang.String.indexOf",
			"java.lang.String.indexOf(java.lang.String)" },
		{ "_ZN4core3ptr13drop_in_place17h0123456789abcdefE", "core::ptr::drop_in_place",
			NULL, "h01234567" },
		{ "_ZN1a10_$LT$T$GT$1f17h0123456789abcdefE.llvm.12", "a::<T>::f", NULL,
			"h01234567" },
		{ "_D4shop4Cart5totalMxFilZv.part.0", "shop.Cart.total",
			"shop.Cart.total(int, long) const" },
		{ "_D4shop4Cart10__postblitMFZv", "shop.Cart.this(this)" },
		{ "_Dmain", "D main" },
		{ "camlChurn__mix_up_81", "Churn.mix_up", NULL, "81" },
		{ "camlStdlib__List__map_233", "Stdlib.List.map", NULL, "233" },
		{ "camlChurn__$2b$2b_7", "Churn.++", NULL, "7" },
		{ "camlChurn__entry", "Churn.entry" },
		{ "camlStdlib__List.a__b_233", "Stdlib.List.a__b", NULL, "233" },
		{ "camlChurn.$3e$3e$3d_9", "Churn.>>=", NULL, "9" },
		{ "camlStdlib__Map$add_436", "Stdlib.Map.add", NULL, "436" },
		{ "camlFib$$$5e$$2a_272", "Fib.^*", NULL, "272" },
		{ "camlChurn__mix_3_14_code", "Churn.mix", NULL, "3_14_code" },
	};
	assert_forms(demangle_symbol, names, PC_COUNT(names));
}

static void names_that_only_look_mangled_stay(void **state)
{
	static const struct forms names[] = { { "" }, { "_Z" }, { "_Reset" }, { "_Zero" },
		{ "_DYNAMIC" }, { "_D3" }, { "foo__bar" }, { "camlSomething" }, { "camlSome_2" },
		{ "camlSome__thing" }, { "camlSome.part.0" }, { "caml_call_gc" }, { "camlA__" },
		{ "camlA__reentry" }, { "camlA_code" }, { "_RNvMINvC1a1fFGzzzzzzzzzz_EuEu1g" } };
	assert_forms(demangle_symbol, names, PC_COUNT(names));
}

static void rusts_v0_names_are_demangled(void **state)
{
	static const char *const names[][2] = { { "_RNvNtCs1234_7mycrate3foo3bar",
							"mycrate::foo::bar" },
		{ "_RNvCsaFGbcdef_1a1f", "a::f" },
		{ "_RINvC1a4wideKo123456789abcdef01122_E", "a::wide::<0x123456789abcdef01122>" } };
	for (size_t i = 0; i < PC_COUNT(names); i++) {
		PC_DEINIT(buf) struct buf out = { 0 };
		assert_true(demangle_symbol(names[i][0], NAME_BRIEF, &out));
		assert_string_equal(buf_string(&out), names[i][1]);
	}
}

static void only_symbol_versions_are_cut(void **state)
{
	static const struct forms names[] = { { "memcpy@@GLIBC_2.14", "memcpy" },
		{ "memcpy@GLIBC_2.2.5", "memcpy" }, { "__res_init@GLIBC_PRIVATE", "__res_init" },
		{ "open@@Base", "open" }, { "open@libz.so.1", "open" },
		{ "_Z1fv@@LIB_1", "f", "f()" }, { "memcpy@plt" }, { "..@3.more" }, { "@start" },
		{ "step@inner_loop" }, { "Draw@12" }, { "a@b@c_1" }, { "f@" }, { "@plt" },
		{ "example.org/m@v1.2.0/pkg.F" } };
	assert_forms(demangle_symbol, names, PC_COUNT(names));
}

static void runtimes_names_are_demangled(void **state)
{
	static const struct forms names[] = {
		{ "LazyCompile:*f a.js:1", "JS:f a.js:1" },
		{ "JS:^f a.js:1", "JS:f a.js:1" },
		{ "void [app] A::B()[OptimizedTier1]", "void [app] A::B()" },
		{ "int A.b(int[])" },
		{ "_ZN3jit4loopEl", "jit::loop", "jit::loop(long)" },
		{ "Lshop/Cart;total(IJ)V", "shop.Cart.total", "shop.Cart.total(int, long)" },
		{ "LA$B;<init>([[Ljava/lang/String;Z)V", "A$B.<init>",
			"A$B.<init>(java.lang.String[][], boolean)" },
		{ "La/B$$Lambda$1.0x0800;::run()[I", "a.B$$Lambda.run", "a.B$$Lambda$1.run()" },
		{ "void B$$Lambda$14/0x7f08.run()", "void B$$Lambda.run()",
			"void B$$Lambda$14.run()" },
		{ "void B2$$Lambda/0x7f08.run()", "void B2$$Lambda.run()",
			"void B2$$Lambda/0x7f08.run()" },
		{ "py::f:/tmp/0x12.py" },
		{ "Loop" },
		{ "La;b(I" },
		{ "La;b(Q)V" },
		{ "La;b()" },
		{ "La;b()Vx" },
		{ "La;b(Lc)V" },
	};
	assert_forms(demangle_jit, names, PC_COUNT(names));
}

static void jitted_overloads_get_their_parameters(void **state)
{
	PC_DEINIT(jit_names) struct jit_names names = { 0 };
	const struct jit_brief *first = NULL, *second = NULL, *none = NULL;
	const char *with_int = jit_names_add(&names, "LCart;add(I)V", &first);
	assert_ptr_equal(jit_names_add(&names, "LCart;add(I)V", &first), with_int);
	assert_ptr_equal(jit_names_add(&names, with_int, &none), with_int);
	assert_null(none);
	assert_string_equal(jit_name_shown(with_int, first), "Cart.add");
	const char *with_long = jit_names_add(&names, "LCart;add(J)V", &second);
	assert_string_equal(jit_name_shown(with_int, first), "Cart.add(int)");
	assert_string_equal(jit_name_shown(with_long, second), "Cart.add(long)");
}

static void ada_names_are_decoded(void **state)
{
	static const char *const names[][2] = { { "_ada_hello", "hello" },
		{ "pkg__work__2", "pkg.work{2}" }, { "hello__inner.0", "hello.inner" },
		{ "pkg__Oadd", "pkg.\"+\"" }, { "pkg___elabb", "pkg'Elab_Body" },
		{ "pkg__tSR", "pkg.t'Read" }, { "Pkg__work", "" }, { "aSO__aSO__aSO__aSO", "" } };
	for (size_t i = 0; i < PC_COUNT(names); i++) {
		PC_DEINIT(buf) struct buf out = { 0 };
		assert_int_equal(ada_decode(names[i][0], &out), *names[i][1] != '\0');
		assert_string_equal(buf_string(&out), names[i][1]);
	}
}

static void names_that_read_alike_have_one_key(void **state)
{
	static const char *const groups[][5] = {
		{ "work", "_Z4worki", "_ZL4workd.cold", "work@@V_1", "_Z4workPc@plt" },
		{ "_Z4workIiEvT_", "_Z4workIiEvT_i" },
		{ "_ZN1a1fEv", "_ZNK1a1fEv", "_ZNO1a1fEi", "_ZN1aL1fEc" },
		{ "_ZN1aC1Ev", "_ZN1aC2ERKS_" },
		{ "_ZN1aixEi", "_ZNK1aixEm" },
		{ "_ZNSt6vectorIiSaIiEE2atEm", "_ZNKSt6vectorIiSaIiEE2atEm" },
		{ "_ZNSt6vectorIlSaIlEE2atEm" },
		{ "_ZN1bILi5EA3_iE1fEv", "_ZN1bILi5EA3_iE1fEi" },
		{ "_ZZ4mainENKUlT_E_clIiEEDaS_", "_ZZ4mainENUlT_E_clIiEEDaS_" },
		{ "_ZN1a1g17h0123456789abcdefE", "_ZN1a1g17hfedcba9876543210E.llvm.1" },
		{ "_RNvCs1234_4rand3gen", "_RNvCs9zz8a_4rand3gen" },
		{ "_RNvMs9_NtCsduwmD7cSIQq_1a4archNtB5_3Arm4name",
			"_RNvMs4i_NtCsinGEydwIUu5_1a4archNtB6_3Arm4name" },
		{ "_RINvCs12_1a4dropAhj20_EB2_", "_RINvCs345_1a4dropAhj20_ECs6_5other.llvm.1" },
		{ "_RNCNvCs12_1a4mains1_0B3_", "_RNCNvCs345_1a4mains1_0B4_" },
		{ "_RNCNvCs12_1a4mains2_0B3_" },
		{ "_RINvCs12_1a4dropAhj21_EB2_" },
		{ "_RINvCs12_1a4dropAmj20_EB2_" },
		{ "_RINvCs12_1a4dropKm20_NtCs6_1b1TE", "_RINvCs34_1a4dropKm20_NtCs789_1b1TE" },
		{ "_ZNK1amiES_", "_ZNK1angEv" },
		{ "_Zml1aS_", "_Zde1a" },
		{ "_ZN1aC1IiEET_", "_ZN1aC2IiEET_i" },
		{ "_ZN1bILNS_4KindE1EE1fEv", "_ZNK1bILNS_4KindE1EE1fEi" },
		{ "_ZN1bILNS_4KindE1EE1gEv" },
		{ "_D1a1fFiZv", "_D1a1fFdZv" },
		{ "camlA__f_1", "camlA__f_22" },
	};
	for (size_t i = 0; i < PC_COUNT(groups); i++)
		for (size_t j = 0; j < PC_COUNT(groups); j++)
			for (size_t k = 0; k < PC_COUNT(*groups) && groups[j][k]; k++)
				assert_int_equal(
					demangle_key(groups[i][0]) == demangle_key(groups[j][k]),
					i == j);
}

static void typed_names_match_with_or_without_their_additions(void **state)
{
	static const struct {
		const char *name, *typed;
		bool matches;
	} pairs[] = {
		{ "f", "f", true },
		{ "f(int) const &&", "f", true },
		{ "f(void (*)(int)){a.c#2}", "f", true },
		{ "f(int){a.c}", "f(int)", true },
		{ "f{a.c}{or g[abi:x] and 2 more}", "f", true },
		{ "f{a.c}{or g}", "f{a.c}", true },
		{ "f(int)@plt", "f@plt", true },
		{ "a::operator()(int)", "a::operator()", true },
		{ "a::operator()() const", "a::operator()", true },
		{ "a::operator()", "a::operator", false },
		{ "operator()", "operator", false },
		{ "f(int)@plt", "f", false },
		{ "f(int)", "f(long)", false },
		{ "f(int)::{lambda()#1}::operator()", "f", false },
		{ "f::{closure#0}", "f::", false },
		{ "f::{{closure}}{h01234567}", "f::{{closure}}", true },
		{ "fg(int)", "f", false },
		{ "f", "f(int)", false },
		{ "operator new[]", "operator", false },
		{ "(x)", "", false },
	};
	for (size_t i = 0; i < PC_COUNT(pairs); i++)
		assert_int_equal(
			shown_name_matches(pairs[i].name, pairs[i].typed), pairs[i].matches);
}

static void *demangle_in_place(void *context)
{
	struct buf *name = context;
	PC_AUTO_FREE char *raw = strdup(buf_string(name));
	name->size = 0;
	return demangle_symbol(raw, NAME_BRIEF, name) ? name : NULL;
}

/* The thread sanitizer keeps most of a megabyte for itself on each stack. */
#ifdef __SANITIZE_THREAD__
enum { SANITIZER_BYTES = 1 << 20 };
#else
enum { SANITIZER_BYTES = 0 };
#endif

/** On a stack half the size of a worker's. */
static bool is_demangled(struct buf *name)
{
	pthread_attr_t attributes;
	pthread_t thread;
	void *result;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, (512 << 10) + SANITIZER_BYTES);
	assert_int_equal(pthread_create(&thread, &attributes, demangle_in_place, name), 0);
	pthread_join(thread, &result);
	pthread_attr_destroy(&attributes);
	return result;
}

static void long_name_is_demangled(void **state)
{
	PC_DEINIT(buf) struct buf name = { 0 };
	buf_puts(&name, "_Z5sweepIJ");
	for (int i = 0; i < 400; i++)
		buf_printf(&name, "33some_tag_of_the_solver_number_%03d", i);
	buf_puts(&name, "EEvv");
	assert_true(is_demangled(&name));
	assert_int_equal(name.size, strlen("sweep<>") + 400 * strlen(", ") - 2 + 400UL * 33);
}

static void deep_names_do_not_overrun_the_stack(void **state)
{
	/* The start, what is repeated, the middle, what is repeated as often, and the end. */
	static const char *const shapes[][5] = { { "_Z1fI", "P", "i", "", "Evv" },
		{ "_Z1fI", "1aI", "i", "E", "Evv" }, { "_Z1fI", "J", "i", "E", "Evv" },
		{ "_Z1fIX", "ng", "Li1E", "", "EEvv" }, { "_Z", "Z", "1f", "E1g", "" },
		{ "_Z1fI", "F", "i", "iE", "Evv" }, { "_Z1fI", "M", "i", "i", "Evv" },
		{ "_Z1fI", "RT_", "", "1aIE", "Evv" }, { "_ZN1acv", "T_I", "i", "E", "Ev" },
		{ "_D1aF", "P", "i", "", "Zv" }, { "_RINvC1a1f", "R", "u", "", "E" } };
	size_t demangled = 0;
	for (size_t i = 0; i < PC_COUNT(shapes); i++)
		for (size_t depth = 2; depth < 20000; depth += depth / 2) {
			PC_DEINIT(buf) struct buf name = { 0 };
			for (size_t part = 0; part < PC_COUNT(*shapes); part++)
				for (size_t left = part % 2 ? depth : 1; left; left--)
					buf_puts(&name, shapes[i][part]);
			demangled += is_demangled(&name);
		}
	assert_true(demangled > 100);
}

static void names_that_would_grow_without_end_stay_mangled(void **state)
{
	/* f<p<int, int>, p<the one before, the one before>, ...>: 2^33 names in all. Within a pack
	 * expansion, they would be searched before any is printed. */
	static const char *const ends[][2] = { { "_Z1fI1pIiiE", "Evv" },
		{ "_Z1fIDpF1pIiiE", "EEvv" } };
	for (size_t i = 0; i < PC_COUNT(ends); i++) {
		PC_DEINIT(buf) struct buf name = { 0 };
		buf_puts(&name, ends[i][0]);
		for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *digit; digit++)
			buf_printf(&name, "S0_IS%c_S%c_E", *digit, *digit);
		buf_puts(&name, ends[i][1]);
		assert_false(is_demangled(&name));
	}

	/* In D, each parameter is a map from the one before to the one before. */
	for (size_t count = 4; count <= 40; count += 36) {
		PC_DEINIT(buf) struct buf name = { 0 };
		buf_puts(&name, "_D1aFHPiPi");
		for (size_t i = 0; i < count; i++)
			buf_puts(&name, "HQgQi");
		buf_puts(&name, "Zv");
		assert_int_equal(is_demangled(&name), count == 4);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(linkers_names_are_demangled),
		cmocka_unit_test(names_that_only_look_mangled_stay),
		cmocka_unit_test(rusts_v0_names_are_demangled),
		cmocka_unit_test(only_symbol_versions_are_cut),
		cmocka_unit_test(runtimes_names_are_demangled),
		cmocka_unit_test(jitted_overloads_get_their_parameters),
		cmocka_unit_test(ada_names_are_decoded),
		cmocka_unit_test(names_that_read_alike_have_one_key),
		cmocka_unit_test(typed_names_match_with_or_without_their_additions),
		cmocka_unit_test(long_name_is_demangled),
		cmocka_unit_test(deep_names_do_not_overrun_the_stack),
		cmocka_unit_test(names_that_would_grow_without_end_stay_mangled),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
