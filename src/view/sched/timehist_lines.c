/* The lines of sched timehist, of which there may be millions, and the same as JSON. */
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "view/sched/timehist_state.h"

#define PRIORITY_COLUMNS 8
#define LINE_ROOM 512 /* for all but the CPUs' column, the next thread and the stack */

static bool is_schedulers_own(const struct named_frame *frame)
{
	static const char *const names[] = { "__schedule", "schedule", "preempt_schedule" };
	for (size_t i = 0; frame->is_kernel && frame->function && i < PC_COUNT(names); i++)
		if (strcmp(frame->function, names[i]) == 0)
			return true;
	return false;
}

static struct pc_error *shown_frames(
	struct timehist *hist, const struct span_stack *stack, struct stack_part *ret)
{
	const struct named_stack *named;
	PC_TRY(stack_names_get(hist->report.names, stack, &named));
	struct stack_part part = stack_whole(named);
	for (; part.depth && is_schedulers_own(part.frames[0]); part.depth--)
		part.frames++;
	*ret = (struct stack_part){ part.frames, PC_MIN(part.depth, hist->shown.frames) };
	return NULL;
}

struct pc_error *timehist_chain(
	struct timehist *hist, const struct span_stack *stack, uint32_t *ret)
{
	const struct map_entry *known = map_find(&hist->chain_by_stack, (uintptr_t)stack);
	if (PC_LIKELY(known)) {
		*ret = (uint32_t)known->value;
		return NULL;
	}
	struct stack_part part;
	PC_TRY(shown_frames(hist, stack, &part));
	PC_DEINIT(buf) struct buf text = { 0 };
	stack_put_chain(&text, part);
	PC_TRY(buf_check(&text));
	*ret = intern_string(&hist->chains, buf_string(&text));
	PC_TRY_ALLOC(*ret != INTERN_NONE);
	struct map_entry *entry = map_insert(&hist->chain_by_stack, (uintptr_t)stack, NULL);
	PC_TRY_ALLOC(entry);
	entry->value = *ret;
	return NULL;
}

void timehist_put_label(struct buf *out, const struct span_party *thread)
{
	text_put_printable(out, thread->name.text);
	buf_printf(out, "[%" PRIu32, thread->tid);
	if (thread->pid != thread->tid && thread->pid != STEP_NO_ID)
		buf_printf(out, "/%" PRIu32, thread->pid);
	buf_putc(out, ']');
}

static void make_label(struct thread_label *label, const struct span_thread *thread)
{
	PC_DEINIT(buf) struct buf text = { 0 };
	timehist_put_label(&text,
		&(struct span_party){
			.pid = thread->pid, .tid = thread->tid, .name = thread->name });
	*label = (struct thread_label){ thread->name, thread->pid, thread->tid };
	label->size = (uint8_t)PC_MIN(text.size, TIMEHIST_LABEL_BYTES);
	sched_pad(&text, 0, TIMEHIST_NAME_COLUMNS);
	label->padded_size = (uint8_t)PC_MIN(text.size, sizeof(label->text));
	memcpy(label->text, buf_string(&text), label->padded_size);
}

/* perf has one name for the idle task's runs, and another for what it does. */
static const struct thread_label idle_label = { .padded_size = TIMEHIST_NAME_COLUMNS,
	.text = "<idle>                        " };
static const struct thread_label swapper_label = { .padded_size = TIMEHIST_NAME_COLUMNS,
	.text = "swapper                       " };

static PC_ALWAYS_INLINE const struct thread_label *label_of(struct span_thread *thread)
{
	struct thread_label *label = &((struct timehist_thread *)thread->own)->label;
	if (PC_UNLIKELY(label->pid != thread->pid || label->tid != thread->tid ||
		    memcmp(&label->name, &thread->name, sizeof(label->name)) != 0))
		make_label(label, thread);
	return label;
}

static PC_ALWAYS_INLINE char *write_ms(char *at, uint64_t ns, size_t columns)
{
	uint64_t us = ns / NS_PER_US;
	if (PC_LIKELY(us < 100000000 && columns == 6)) {
		/* The eight digits of the microseconds get a point before their last three. */
		uint64_t spread = digits_spread_decimal((uint32_t)us);
		uint64_t zero_bits = (uint64_t)__builtin_ctzll(spread | 1ULL << 32) & ~7ULL;
		uint64_t blanks = EACH_BYTE('0' - ' ') & ((1ULL << zero_bits) - 1);
		uint64_t text = spread + EACH_BYTE('0') - blanks;
		uint64_t tail = '.' | text >> 40 << 8 | (uint64_t)' ' << 32;
		*at = ' ';
		memcpy(at + 1, &text, 8);
		memcpy(at + 6, &tail, 8);
		return at + 11;
	}
	at = digits_decimal(at, us / 1000, columns, ' ');
	*at++ = '.';
	at = digits_decimal(at, us % 1000, 3, '0');
	*at++ = ' ';
	return at;
}

void timehist_put_ms(struct buf *out, uint64_t ns, size_t columns)
{
	char *at = buf_room(out, columns + 2 * (size_t)DIGITS_ROOM);
	if (at)
		buf_end_at(out, write_ms(at, ns, columns));
}

static PC_ALWAYS_INLINE char *write_length(char *at, struct length length)
{
	if (PC_UNLIKELY(length.sureness == LENGTH_UNKNOWN))
		return mempcpy(at, "         ? ", 11);
	return write_ms(at, length.ns, 6);
}

/* perf has one column more than there are CPUs. */
static size_t visual_columns(const struct timehist *hist)
{
	return hist->shown.cpu_visual ? PC_MAX(hist->report.cpu_count, hist->cpus.count) + 1 : 0;
}

void timehist_put_titles(struct timehist *hist)
{
	static const char dashes[] = "------------------------------";
	static const struct {
		const char *time, *cpu, *name, *priority, *lengths[3], *moved, *state;
	} lines[] = {
		{ "time", "cpu", "task name", "prio", { "wait time", "sch delay", "run time" },
			"pre-mig time", "state" },
		{ "", "", "[tid/pid]", "", { "(msec)", "(msec)", "(msec)" }, "(msec)", "" },
		{ "---------------", "------", dashes, "--------",
			{ "---------", "---------", "---------" }, "---------", "-----" },
	};
	if (hist->has_titles || !hist->has_lines || hist->report.options.json)
		return;
	hist->has_titles = true;
	struct buf *out = &hist->report.out;
	size_t cpus = visual_columns(hist);
	for (size_t i = 0; i < PC_COUNT(lines); i++) {
		buf_printf(out, "%15s %6s %s", lines[i].time, lines[i].cpu, cpus ? " " : "");
		for (size_t cpu = 0; cpu < cpus; cpu++)
			buf_putc(out, (i ? " -" : "0123456789abcdef")[i ? i - 1 : cpu % 16]);
		buf_printf(out, "%s %-*s", cpus ? " " : "", TIMEHIST_NAME_COLUMNS, lines[i].name);
		if (hist->shown.priority)
			buf_printf(out, "  %-*s", PRIORITY_COLUMNS, lines[i].priority);
		for (size_t at = 0; at < PC_COUNT(lines[i].lengths); at++)
			buf_printf(out, "  %9s", lines[i].lengths[at]);
		if (hist->shown.pre_migration)
			buf_printf(out, "  %9s", lines[i].moved);
		if (hist->shown.state && lines[i].state[0])
			buf_printf(out, "  %s", lines[i].state);
		buf_putc(out, '\n');
	}
}

/** Writes up to the end of the thread's column, and leaves LINE_ROOM. NULL without memory. */
static PC_ALWAYS_INLINE char *start_line(
	struct timehist *hist, const struct step *step, struct span_thread *thread, char mark)
{
	if (PC_UNLIKELY(!hist->has_titles))
		timehist_put_titles(hist);
	size_t cpus = visual_columns(hist);
	char *at = buf_room(&hist->report.out, LINE_ROOM + cpus);
	if (!at)
		return NULL;
	at = sched_write_time(at, step->time_ns, 15);
	at = digits_decimal(mempcpy(at, " [", 2), step->cpu, 4, '0');
	at = mempcpy(at, "]  ", 3);
	if (cpus) {
		memset(at, ' ', cpus + 2);
		at[PC_MIN(step->cpu, cpus - 1)] = mark;
		at += cpus + 2;
	}
	const struct thread_label *label = thread ? label_of(thread) :
		mark == 'i'			  ? &idle_label :
						    &swapper_label;
	memcpy(at, label->text, 32);
	if (PC_UNLIKELY(label->padded_size > 32))
		memcpy(at, label->text, label->padded_size);
	at += label->padded_size;
	*at++ = ' ';
	return at;
}

static void json_length(struct jsonw *json, const char *key, struct length length)
{
	if (length.sureness == LENGTH_KNOWN)
		jsonw_u64(json, key, length.ns);
	else
		jsonw_string(json, key, NULL);
}

static void json_other(struct jsonw *json, const char *key, const struct span_thread *other)
{
	jsonw_object(json, key);
	sched_json_thread(json, other);
	jsonw_end_object(json);
}

static struct pc_error *json_stay(struct timehist *hist, const struct step *step,
	const struct span_thread *thread, const struct span_thread *next, const struct stay *stay)
{
	struct jsonw *json = &hist->report.json;
	sched_report_open_event(&hist->report, "run", step);
	sched_json_thread(json, thread);
	json_length(json, "wait_ns", stay->off_cpu);
	json_length(json, "delay_ns", stay->delay);
	json_length(json, "run_ns", stay->run);
	if (hist->shown.pre_migration)
		jsonw_u64(json, "pre_migration_ns", stay->pre_migration_ns);
	jsonw_string(json, "state", (char[2]){ (char)(thread ? step->sched.state : LEAVE_IDLE) });
	if (sched_report_has_tracepoints(&hist->report)) {
		jsonw_i64(json, "priority", step->sched.priority);
		json_other(json, "next", next);
	}
	if (hist->has_stacks && stay->stack) {
		struct stack_part part;
		PC_TRY(shown_frames(hist, stay->stack, &part));
		stack_json(json, "stack", part);
	}
	jsonw_end_object(json);
	return sched_report_spill(&hist->report);
}

static char *write_priority(char *at, const struct step *step, const struct stay *stay)
{
	char text[2 * sizeof("-32768->")];
	if (stay->has_first_priority && stay->first_priority != step->sched.priority)
		snprintf(text, sizeof(text), "%d->%d", stay->first_priority, step->sched.priority);
	else
		snprintf(text, sizeof(text), "%d", step->sched.priority);
	return at + snprintf(at, sizeof(text) + 2, " %-*s ", PRIORITY_COLUMNS, text);
}

static struct pc_error *put_tail(struct timehist *hist, const struct step *step,
	const struct span_thread *next, const struct span_stack *stack)
{
	struct buf *out = &hist->report.out;
	size_t start = out->size;
	if (hist->shown.next) {
		buf_puts(out, " next: ");
		text_put_printable(out, step->sched.other_name.text);
		buf_putc(out, '[');
		buf_decimal(out, next ? next->tid : 0, 0, ' ');
		buf_putc(out, ']');
	}
	if (!stack)
		return NULL;
	if (hist->shown.next || hist->shown.wakeups)
		sched_pad(out, start, TIMEHIST_NAME_COLUMNS + (hist->shown.next ? 1 : 2));
	uint32_t chain;
	PC_TRY(timehist_chain(hist, stack, &chain));
	buf_add(out, "   ", 3);
	buf_add(out, intern_at(&hist->chains, chain), hist->chains.entries.items[chain].size);
	return NULL;
}

struct pc_error *timehist_put_stay(struct timehist *hist, const struct step *step,
	struct span_thread *thread, const struct span_thread *next, const struct stay *stay)
{
	const struct timehist_options *shown = &hist->shown;
	struct buf *out = &hist->report.out;
	if (hist->report.options.json)
		return json_stay(hist, step, thread, next, stay);
	char *at = start_line(hist, step, thread, thread ? 's' : 'i');
	PC_TRY_ALLOC(at);
	if (shown->priority)
		at = write_priority(at, step, stay);
	at = write_length(at, stay->off_cpu);
	at = write_length(at, stay->delay);
	at = write_length(at, stay->run);
	if (shown->pre_migration)
		at = write_ms(at, stay->pre_migration_ns, 6);
	if (shown->state) {
		at = mempcpy(at, "       ", 7);
		at[-2] = (char)(thread ? step->sched.state : LEAVE_IDLE);
	}
	buf_end_at(out, at);
	const struct span_stack *stack = hist->has_stacks ? stay->stack : NULL;
	if (shown->next || stack)
		PC_TRY(put_tail(hist, step, next, stack));
	buf_putc(out, '\n');
	return sched_report_spill(&hist->report);
}

/* Such a line leaves the lengths' columns blank. */
static struct pc_error *put_deed(struct timehist *hist, const struct step *step,
	struct span_thread *thread, char mark, const char *deed, struct span_thread *other)
{
	const size_t blanks = 34 + (hist->shown.priority ? PRIORITY_COLUMNS + 2 : 0) +
		(hist->shown.pre_migration ? 11 : 0);
	char *at = start_line(hist, step, thread, mark);
	PC_TRY_ALLOC(at);
	const struct thread_label *label = label_of(other);
	memset(at, ' ', blanks);
	buf_end_at(&hist->report.out, mempcpy(stpcpy(at + blanks, deed), label->text, label->size));
	return NULL;
}

struct pc_error *timehist_put_wakeup(struct timehist *hist, const struct step *step,
	struct span_thread *thread, struct span_thread *woken)
{
	struct jsonw *json = &hist->report.json;
	bool by_interrupt = step->flags & STEP_IN_INTERRUPT;
	if (hist->report.options.json) {
		sched_report_open_event(&hist->report, "wakeup", step);
		sched_json_thread(json, thread);
		jsonw_bool(json, "in_interrupt", by_interrupt);
		json_other(json, "woken", woken);
		jsonw_end_object(json);
	} else {
		PC_TRY(put_deed(hist, step, thread, ' ', "awakened: ", woken));
		buf_puts(&hist->report.out, by_interrupt && thread ? " (by an interrupt)\n" : "\n");
	}
	return sched_report_spill(&hist->report);
}

struct pc_error *timehist_put_migration(struct timehist *hist, const struct step *step,
	struct span_thread *thread, struct span_thread *moved)
{
	struct jsonw *json = &hist->report.json;
	if (hist->report.options.json) {
		sched_report_open_event(&hist->report, "migration", step);
		sched_json_thread(json, thread);
		json_other(json, "moved", moved);
		jsonw_u64(json, "from_cpu", step->sched.from_cpu);
		jsonw_u64(json, "to_cpu", step->sched.to_cpu);
		jsonw_end_object(json);
	} else {
		PC_TRY(put_deed(hist, step, thread, 'm', "migrated: ", moved));
		buf_printf(&hist->report.out, " cpu %" PRIu32 " => %" PRIu32 "\n",
			step->sched.from_cpu, step->sched.to_cpu);
	}
	return sched_report_spill(&hist->report);
}
