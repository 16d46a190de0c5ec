/* Each process has a table that follows the spans, so it shows the descriptors as of the span that
 * is being taken. A lookup gives the open file that the table has, named or not.
 *
 * The preview runs ahead, and leaves sightings: readings of /proc, and entries into calls that
 * change a table. They are played into the tables in time order, between the spans. A reading names
 * the file that its number then stands for, and with it every earlier lookup that gave this file.
 * It is dropped if a call that may replace the number overlaps it. A call that has ended by then
 * has left its time in the slot. One that has not is known from its entry, since a close may block
 * long after it has freed the number.
 */
#include "spans/descriptors.h"

#include <dirent.h>
#include <fcntl.h>

#include "spans/descriptor_preview.h"
#include "spans/descriptor_table.h"
#include "sys/namespaces.h"

#define TABLE_BYTES_LIMIT (64 << 20)
#define BIRTH_LIMIT (1 << 16)

struct process {
	struct descriptor_table table;
	VEC(struct sighting) entries; /* into calls that have not returned; one for each thread */
	bool is_unsure;		      /* its table is not that of exactly its threads */
	bool outlives_first_thread;
};

struct descriptors {
	struct descriptor_calls calls;
	struct descriptor_preview preview;
	bool misses_calls;
	bool is_blind; /* /proc is of another pid namespace */

	struct map processes; /* by pid */
	size_t bytes;
	uint64_t known_from_ns;
	struct u32_vec ended; /* pids, kept until the readings before their ends have been played */
	struct descriptor_table ours; /* until the command has taken them */

	/* A child may run before its parent's call returns. Both returns are previewed, and the
	 * table is copied at whichever is taken first. */
	struct map parents;  /* from a child's pid to its parent's pid and tid */
	struct map children; /* from a new process's pid to whether it has its table */
};

static void process_destroy(struct descriptors *descriptors, struct process *process)
{
	descriptor_table_deinit(&process->table);
	vec_deinit(&process->entries);
	free(process);
	descriptors->bytes -= sizeof(*process);
}

static void drop_process(struct descriptors *descriptors, uint32_t pid)
{
	struct process *process = map_pointer(&descriptors->processes, pid);
	if (process)
		process_destroy(descriptors, process);
	map_remove(&descriptors->processes, pid);
}

static void forget_all(struct descriptors *descriptors, uint64_t until_ns)
{
	map_for_each (entry, &descriptors->processes)
		process_destroy(descriptors, entry->pointer);
	map_clear(&descriptors->processes);
	descriptor_table_deinit(&descriptors->ours);
	descriptors->known_from_ns = PC_MAX(descriptors->known_from_ns, until_ns);
}

/* NULL without memory. */
static struct process *process_of(struct descriptors *descriptors, uint32_t pid)
{
	struct process *process = map_pointer(&descriptors->processes, pid);
	if (process || pid == STEP_NO_ID)
		return process;
	process = calloc(1, sizeof(*process));
	struct map_entry *entry = process ? map_insert(&descriptors->processes, pid, NULL) : NULL;
	if (!entry) {
		free(process);
		return NULL;
	}
	descriptors->bytes += sizeof(*process);
	process->table = (struct descriptor_table){ .since_ns = descriptors->known_from_ns,
		.bytes = &descriptors->bytes };
	/* The first process to show is the command. */
	if (descriptors->ours.slots.count) {
		descriptor_table_inherit(&process->table, &descriptors->ours, 0);
		descriptor_table_deinit(&descriptors->ours);
	}
	return entry->pointer = process;
}

static void read_ours(struct descriptors *descriptors)
{
	DIR *folder = opendir("/proc/self/fd");
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		int fd = entry->d_name[0] == '.' ? -1 : (int)strtol(entry->d_name, NULL, 10);
		struct descriptor_link link;
		if (fcntl(fd, F_GETFD) != 0 ||
			!descriptor_links_read(
				&descriptors->preview.links, (uint32_t)getpid(), fd, 1, &link))
			continue;
		struct descriptor_slot *slot = descriptor_table_slot(&descriptors->ours, fd);
		if (slot) {
			descriptor_table_name(&descriptors->ours, slot, &link);
			slot->fate = FATE_SURVIVES;
		}
	}
	if (folder)
		closedir(folder);
}

struct pc_error *descriptors_create(
	const struct descriptors_options *options, struct descriptors **ret)
{
	struct descriptors *descriptors = calloc(1, sizeof(*descriptors));
	PC_TRY_ALLOC(descriptors);
	const struct sys_roots roots = SYS_ROOTS_HOST;
	const struct namespaces namespaces = namespaces_read(&roots);
	descriptor_calls_init(&descriptors->calls, options->arch);
	descriptors->misses_calls = options->misses_calls;
	descriptors->is_blind = namespaces.foreign_proc;
	descriptors->ours.bytes = &descriptors->bytes;
	descriptors->preview.calls = &descriptors->calls;
	descriptors->preview.reads_always = options->misses_calls;
	if (namespaces.shifted_clock)
		descriptors->preview.clock_offset_ns =
			namespaces_clock_offset(&roots, (uint32_t)getpid());
	if (options->starts_command && !options->misses_calls && !descriptors->is_blind)
		read_ours(descriptors);
	*ret = descriptors;
	return NULL;
}

void descriptors_destroy(struct descriptors *descriptors)
{
	if (!descriptors)
		return;
	forget_all(descriptors, 0);
	map_deinit(&descriptors->processes);
	map_deinit(&descriptors->parents);
	map_deinit(&descriptors->children);
	vec_deinit(&descriptors->ended);
	descriptor_preview_deinit(&descriptors->preview);
	free(descriptors);
}

static struct descriptor_call call_of(
	const struct descriptors *descriptors, const struct span *span)
{
	return descriptor_call_of(&descriptors->calls, span->flags & SPAN_32_BIT, span->number);
}

static bool has_arguments(const struct span *span)
{
	return span->outcome != SPAN_NO_START && span->outcome != SPAN_UNKNOWN;
}

bool descriptors_need(const struct descriptors *descriptors, const struct span *span)
{
	struct descriptor_call call = call_of(descriptors, span);
	return span->kind == SPAN_SYSCALL && call.role &&
		(!has_arguments(span) ||
			descriptor_effect_of(call, span->arguments).kind != EFFECT_NONE);
}

bool descriptors_need_number(const struct descriptors *descriptors, bool is_32_bit, int64_t number)
{
	return descriptor_call_of(&descriptors->calls, is_32_bit, number).role;
}

static void note_birth(struct map *births, uint32_t pid, uint64_t value)
{
	if (births->count > BIRTH_LIMIT)
		map_clear(births);
	struct map_entry *entry = map_insert(births, pid, NULL);
	if (entry)
		entry->value = value;
}

void descriptors_preview(struct descriptors *descriptors, const struct step *step)
{
	if ((step->kind != STEP_SYSCALL && step->kind != STEP_SYSCALL_RETURN) ||
		!(step->flags & STEP_OF_TARGET) || step->pid == STEP_NO_ID || descriptors->is_blind)
		return;
	descriptor_preview_step(&descriptors->preview, step);
	if (step->kind != STEP_SYSCALL_RETURN ||
		!descriptor_call_of(
			&descriptors->calls, step->flags & STEP_32_BIT, step->call.number)
			 .forks)
		return;
	if ((int32_t)step->call.result > 0)
		note_birth(&descriptors->parents, (uint32_t)step->call.result,
			(uint64_t)step->pid << 32 | step->tid);
	else if (!step->call.result && step->tid == step->pid)
		note_birth(&descriptors->children, step->pid, false);
}

static const struct sighting *find_entry(const struct process *process, uint32_t tid)
{
	vec_for_each (entry, &process->entries)
		if (entry->tid == tid)
			return entry;
	return NULL;
}

static void drop_entry(struct process *process, uint32_t tid)
{
	const struct sighting *entry = find_entry(process, tid);
	if (entry)
		process->entries.items[entry - process->entries.items] =
			process->entries.items[--process->entries.count];
}

/* The slot, if the number has stood for one file from since_ns until now. A call that own_tid is
 * in does not count against that; 0 is no thread. */
static struct descriptor_slot *steady_slot(
	struct process *process, int fd, uint64_t since_ns, uint32_t own_tid)
{
	if (!process || process->is_unsure)
		return NULL;
	vec_for_each (entry, &process->entries)
		if (entry->tid != own_tid && descriptor_effect_replaces(&entry->effect) &&
			entry->effect.first <= (uint32_t)fd && (uint32_t)fd <= entry->effect.last)
			return NULL;
	struct descriptor_slot *slot = descriptor_table_slot(&process->table, fd);
	return slot && slot->since_ns <= since_ns ? slot : NULL;
}

/* Where calls are missed, a file lasts only from one reading to the next, and is named if the two
 * agree. */
static void confirm(
	struct process *process, struct descriptor_slot *slot, const struct sighting *sighting)
{
	const struct descriptor_link *link = &sighting->reading.link;
	uint64_t hash = hash_bytes(link->name.text, strlen(link->name.text));
	bool agrees = slot->last_name == hash;
	if (agrees)
		descriptor_table_name(&process->table, slot, link);
	descriptor_table_set(&process->table, slot, NULL, agrees ? 0 : sighting->from_ns);
	slot->last_name = hash;
}

static void play_reading(
	struct descriptors *descriptors, struct process *process, const struct sighting *sighting)
{
	struct descriptor_slot *slot =
		steady_slot(process, sighting->reading.fd, sighting->from_ns, 0);
	if (slot && descriptors->misses_calls) {
		confirm(process, slot, sighting);
	} else if (slot) {
		descriptor_table_name(&process->table, slot, &sighting->reading.link);
		if (slot->fate == FATE_UNKNOWN && sighting->reading.survives_exec)
			slot->fate = FATE_SURVIVES;
	}
	free((char *)sighting->reading.link.name.text);
}

void descriptors_caught_up(struct descriptors *descriptors, uint64_t time_ns)
{
	if (descriptors->preview.missed_ns > descriptors->known_from_ns)
		forget_all(descriptors, descriptors->preview.missed_ns);
	for (struct sighting sighting;
		descriptor_preview_next(&descriptors->preview, time_ns, &sighting);) {
		struct process *process = process_of(descriptors, sighting.pid);
		if (sighting.is_reading) {
			play_reading(descriptors, process, &sighting);
		} else if (process) {
			drop_entry(process, sighting.tid);
			process->is_unsure |= !vec_push(&process->entries, sighting);
		}
	}
	while (descriptors->ended.count)
		drop_process(descriptors, descriptors->ended.items[--descriptors->ended.count]);
	if (descriptors->bytes > TABLE_BYTES_LIMIT)
		forget_all(descriptors, time_ns);
}

/* The parent's thread is still in its call. */
static void give_table(
	struct descriptors *descriptors, uint32_t pid, uint32_t parent_pid, uint32_t parent_tid)
{
	drop_process(descriptors, pid);
	struct process *parent = map_pointer(&descriptors->processes, parent_pid);
	const struct sighting *fork = parent ? find_entry(parent, parent_tid) : NULL;
	struct process *child = fork ? process_of(descriptors, pid) : NULL;
	if (!child)
		return;
	child->is_unsure = fork->effect.kind == EFFECT_UNSHARE;
	if (fork->effect.kind != EFFECT_FORK || parent->is_unsure || descriptors->misses_calls)
		return;
	descriptor_table_inherit(&child->table, &parent->table, fork->from_ns);
	vec_for_each (entry, &parent->entries)
		if (descriptor_effect_replaces(&entry->effect))
			descriptor_table_forget(&child->table, entry->effect.first,
				entry->effect.last, fork->from_ns);
}

static void take_birth(struct descriptors *descriptors, const struct span *span)
{
	bool is_parent = span->result;
	uint32_t pid = is_parent ? (uint32_t)span->result : span->thread.pid;
	const struct map_entry *parent = map_find(&descriptors->parents, pid);
	struct map_entry *child = map_find(&descriptors->children, pid);
	if (child && !child->value) {
		uint64_t ids = parent ? parent->value : 0;
		give_table(descriptors, pid, (uint32_t)(ids >> 32), (uint32_t)ids);
		child->value = true;
	}
	map_remove(is_parent ? &descriptors->parents : &descriptors->children, pid);
}

static void take_result(struct descriptors *descriptors, struct process *process,
	const struct span *span, const struct descriptor_effect *effect)
{
	struct descriptor_slot *source = effect->kind == EFFECT_COPY && !descriptors->misses_calls ?
		steady_slot(process, effect->source, span->from_ns, 0) :
		NULL;
	struct open_file *file = source ? descriptor_slot_file(source) : NULL;
	struct descriptor_slot *slot = descriptor_table_slot(&process->table, (int)span->result);
	if (!slot)
		return;
	descriptor_table_set(&process->table, slot, file, span->to_ns);
	if (effect->kind == EFFECT_COPY)
		slot->fate = effect->survives_exec ? FATE_SURVIVES : FATE_CLOSED;
	else if (effect->name.text)
		descriptor_table_name(&process->table, slot,
			&(struct descriptor_link){ effect->name, DETAIL_OF_CALL });
}

static void take_success(struct descriptors *descriptors, struct process *process,
	const struct span *span, const struct descriptor_effect *effect)
{
	if (effect->kind == EFFECT_MAKE || effect->kind == EFFECT_COPY) {
		take_result(descriptors, process, span, effect);
	} else if (effect->kind == EFFECT_FLAG) {
		descriptor_table_set_fate(&process->table, effect->first, effect->last,
			effect->survives_exec ? FATE_SURVIVES : FATE_CLOSED);
	} else if (effect->kind == EFFECT_EXEC) {
		/* It leaves one thread, with a table of its own. */
		if (process->is_unsure)
			descriptor_table_forget(&process->table, 0, UINT32_MAX, span->to_ns);
		descriptor_table_exec(&process->table, span->to_ns);
		process->entries.count = 0;
		process->is_unsure = process->outlives_first_thread = false;
	} else if (effect->kind == EFFECT_UNSHARE) {
		process->is_unsure = true;
	}
}

static void take_call(
	struct descriptors *descriptors, struct process *process, const struct span *span)
{
	const struct descriptor_call call = call_of(descriptors, span);
	const struct descriptor_effect effect = descriptor_effect_of(call, span->arguments);
	bool has_result = span->outcome != SPAN_UNFINISHED && span->outcome != SPAN_NO_RETURN;
	int error = has_result ? syscall_error(span->result, span->flags & SPAN_32_BIT) : 0;
	if (effect.kind == EFFECT_EXIT)
		process->outlives_first_thread |= span->thread.tid == span->thread.pid;
	else if (!has_arguments(span) && effect.kind != EFFECT_EXEC && !call.forks)
		descriptor_table_forget(&process->table, 0, UINT32_MAX, span->to_ns);
	/* A close frees the number even if it reports an error. */
	else if (has_result ? effect.kind == EFFECT_CLOSE && error != EBADF :
			      descriptor_effect_replaces(&effect))
		descriptor_table_forget(&process->table, effect.first, effect.last, span->to_ns);
	else if (has_result && !error)
		take_success(descriptors, process, span, &effect);
}

void descriptors_take_span(struct descriptors *descriptors, const struct span *span)
{
	const struct descriptor_call call = call_of(descriptors, span);
	if (span->kind != SPAN_SYSCALL || !call.role)
		return;
	descriptors_caught_up(descriptors, span->to_ns);
	if (call.forks && (int32_t)span->result >= 0)
		take_birth(descriptors, span);
	struct process *process = process_of(descriptors, span->thread.pid);
	if (!process)
		return;
	drop_entry(process, span->thread.tid);
	take_call(descriptors, process, span);
}

void descriptors_take_step(struct descriptors *descriptors, const struct step *step)
{
	if (step->kind != STEP_BLIND)
		return;
	descriptors_caught_up(descriptors, step->time_ns);
	forget_all(descriptors, step->blind.until_ns);
}

void descriptors_thread_ended(struct descriptors *descriptors, const struct span_thread *thread)
{
	struct process *process = map_pointer(&descriptors->processes, thread->pid);
	if (!process)
		return;
	drop_entry(process, thread->tid);
	if (thread->tid == thread->pid && !process->outlives_first_thread &&
		!vec_push(&descriptors->ended, thread->pid))
		drop_process(descriptors, thread->pid);
}

struct open_file *descriptors_find(
	struct descriptors *descriptors, const struct span *span, int fd, uint64_t since_ns)
{
	bool is_32_bit = span->flags & SPAN_32_BIT;
	/* A number that is closed must get no file, which a later reading would name. */
	if (fd < 0 || !descriptors->calls.is_known[is_32_bit] || descriptors->is_blind ||
		(span->kind == SPAN_SYSCALL && syscall_error(span->result, is_32_bit) == EBADF))
		return NULL;
	descriptors_caught_up(descriptors, span->to_ns);
	const struct span_party *thread = &span->thread;
	struct descriptor_slot *slot =
		steady_slot(process_of(descriptors, thread->pid), fd, since_ns, thread->tid);
	struct open_file *file = slot ? descriptor_slot_file(slot) : NULL;
	if (file && !open_file_was_read(file))
		descriptor_preview_read(
			&descriptors->preview, thread->pid, thread->tid, fd, span->to_ns);
	return open_file_hold(file);
}

uint64_t descriptors_ready_ns(const struct descriptors *descriptors)
{
	return descriptors->preview.latest_ns;
}
