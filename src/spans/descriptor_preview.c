#include "spans/descriptor_preview.h"

#define SIGHTING_LIMIT (1 << 18)
#define TEXT_BYTES_LIMIT (16 << 20)
#define READING_TIME_LIMIT (1 << 18)

/* Files are renamed and sockets connect, so one that is in use is read again this often. */
#define REFRESH_NS NS_PER_S

/* A value of reading_times is when the reading began, with this bit set if a change has been seen
 * since. Under WHOLE_TABLE it is when the latest change to many descriptors was seen. */
#define STALE 1ULL
#define WHOLE_TABLE UINT32_MAX

static uint64_t key_of(uint32_t pid, uint32_t fd)
{
	return (uint64_t)pid << 32 | fd;
}

static uint64_t now_ns(const struct descriptor_preview *preview)
{
	return clock_now_ns() - (uint64_t)preview->clock_offset_ns;
}

static bool push(struct descriptor_preview *preview, const struct sighting *sighting)
{
	if (preview->sightings.count >= SIGHTING_LIMIT || !vec_reserve(&preview->sightings, 1))
		return false;
	struct sighting *heap = preview->sightings.items;
	size_t at = preview->sightings.count++;
	for (; at && heap[(at - 1) / 2].to_ns > sighting->to_ns; at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = *sighting;
	return true;
}

bool descriptor_preview_next(
	struct descriptor_preview *preview, uint64_t time_ns, struct sighting *ret)
{
	struct sighting *heap = preview->sightings.items;
	if (!preview->sightings.count || heap[0].to_ns >= time_ns)
		return false;
	*ret = heap[0];
	size_t count = --preview->sightings.count, at = 0;
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && heap[child + 1].to_ns < heap[child].to_ns;
		if (heap[child].to_ns >= heap[count].to_ns)
			break;
		heap[at] = heap[child];
	}
	heap[at] = heap[count];
	if (ret->is_reading)
		preview->text_bytes -= strlen(ret->reading.link.name.text);
	return true;
}

static void note_time(struct descriptor_preview *preview, uint64_t key, uint64_t time_ns)
{
	struct map_entry *entry = map_insert(&preview->reading_times, key, NULL);
	if (entry)
		entry->value = time_ns & ~STALE;
}

void descriptor_preview_read(
	struct descriptor_preview *preview, uint32_t pid, uint32_t tid, int fd, uint64_t time_ns)
{
	const struct map_entry *last = map_find(&preview->reading_times, key_of(pid, (uint32_t)fd));
	if (fd < 0 || (last && last->value > time_ns) || preview->text_bytes > TEXT_BYTES_LIMIT)
		return;
	struct sighting sighting = { now_ns(preview), .pid = pid, .tid = tid, .is_reading = true };
	note_time(preview, key_of(pid, (uint32_t)fd), sighting.from_ns);

	/* The thread may have ended while its process goes on. */
	struct descriptor_link *link = &sighting.reading.link;
	uint64_t since_ns = time_ns + (uint64_t)preview->clock_offset_ns;
	if (!descriptor_links_read(&preview->links, tid, fd, since_ns, link) &&
		(tid == pid || !descriptor_links_read(&preview->links, pid, fd, since_ns, link)))
		return;
	sighting.reading.fd = fd;
	/* It is the standard streams that programs hand on, so only those are worth the cost. */
	sighting.reading.survives_exec = fd <= STDERR_FILENO && descriptor_survives_exec(tid, fd);
	sighting.to_ns = now_ns(preview);

	char *text = strdup(link->name.text);
	link->name.text = text;
	if (text && push(preview, &sighting)) {
		preview->text_bytes += strlen(text);
		preview->latest_ns = sighting.to_ns + 1;
	} else {
		free(text);
	}
}

static void read_if_stale(struct descriptor_preview *preview, const struct step *step, int fd)
{
	const struct map *times = &preview->reading_times;
	const struct map_entry *last = map_find(times, key_of(step->pid, (uint32_t)fd));
	const struct map_entry *change = map_find(times, key_of(step->pid, WHOLE_TABLE));
	if (preview->reads_always || !last || last->value & STALE ||
		(change && change->value >= last->value))
		descriptor_preview_read(preview, step->pid, step->tid, fd, step->time_ns);
}

static void mark_stale(
	struct descriptor_preview *preview, uint32_t pid, uint32_t first, uint32_t last)
{
	struct map_entry *entry = map_find(&preview->reading_times, key_of(pid, first));
	if (first != last)
		note_time(preview, key_of(pid, WHOLE_TABLE), now_ns(preview));
	else if (entry)
		entry->value |= STALE;
}

static void see_entry(
	struct descriptor_preview *preview, const struct step *step, struct descriptor_call call)
{
	const struct sighting entry = { step->time_ns, step->time_ns, step->pid, step->tid,
		.effect = descriptor_effect_of(call, step->call.arguments) };
	const struct descriptor_effect *effect = &entry.effect;
	if (effect->has_range && effect->kind != EFFECT_FLAG)
		mark_stale(preview, step->pid, effect->first, effect->last);
	if ((descriptor_effect_replaces(effect) || (call.forks && effect->kind != EFFECT_NONE)) &&
		!push(preview, &entry))
		preview->missed_ns = PC_MAX(preview->missed_ns, step->time_ns);

	for (int fd = 0; effect->kind == EFFECT_FORK && fd <= STDERR_FILENO; fd++)
		read_if_stale(preview, step, fd);
	for (unsigned at = 0; effect->kind != EFFECT_CLOSE && call.places >> at; at++)
		if (call.places >> at & 1)
			read_if_stale(preview, step, (int)step->call.arguments[at]);
	/* The address may not have been there yet for this reading. */
	if (effect->kind == EFFECT_ADDRESS)
		mark_stale(preview, step->pid, effect->first, effect->last);
}

void descriptor_preview_step(struct descriptor_preview *preview, const struct step *step)
{
	if (step->time_ns > preview->emptied_ns + REFRESH_NS ||
		preview->reading_times.count > READING_TIME_LIMIT) {
		map_clear(&preview->reading_times);
		preview->emptied_ns = step->time_ns;
	}
	struct descriptor_call call =
		descriptor_call_of(preview->calls, step->flags & STEP_32_BIT, step->call.number);
	if (step->kind == STEP_SYSCALL) {
		see_entry(preview, step, call);
	} else if (call.returns_one && (int)step->call.result >= 0) {
		descriptor_preview_read(
			preview, step->pid, step->tid, (int)step->call.result, step->time_ns);
	}
}

void descriptor_preview_deinit(struct descriptor_preview *preview)
{
	vec_for_each (sighting, &preview->sightings)
		if (sighting->is_reading)
			free((char *)sighting->reading.link.name.text);
	vec_deinit(&preview->sightings);
	map_deinit(&preview->reading_times);
	descriptor_links_deinit(&preview->links);
}
