#include "spans/descriptor_table.h"

struct open_file {
	size_t owners;
	struct descriptor_name name; /* it owns the text, which may be NULL */
	enum name_detail detail;
};

struct open_file *open_file_hold(struct open_file *file)
{
	if (file)
		file->owners++;
	return file;
}

void open_file_release(struct open_file *file)
{
	if (!file || --file->owners)
		return;
	free((char *)file->name.text);
	free(file);
}

const struct descriptor_name *open_file_name(const struct open_file *file)
{
	return file && file->name.text ? &file->name : NULL;
}

bool open_file_was_read(const struct open_file *file)
{
	return file->detail != DETAIL_OF_CALL;
}

struct descriptor_slot *descriptor_table_slot(struct descriptor_table *table, int64_t fd)
{
	if (fd < 0 || fd >= DESCRIPTOR_LIMIT)
		return NULL;
	while (table->slots.count <= (size_t)fd) {
		if (!vec_push(
			    &table->slots, (struct descriptor_slot){ .since_ns = table->since_ns }))
			return NULL;
		*table->bytes += sizeof(struct descriptor_slot);
	}
	return &table->slots.items[fd];
}

struct open_file *descriptor_slot_file(struct descriptor_slot *slot)
{
	if (!slot->file)
		slot->file = open_file_hold(calloc(1, sizeof(*slot->file)));
	return slot->file;
}

static void count_name(struct descriptor_table *table, struct descriptor_slot *slot)
{
	const struct descriptor_name *name = open_file_name(slot->file);
	*table->bytes -= slot->name_bytes;
	slot->name_bytes = name ? (uint32_t)(sizeof(*slot->file) + strlen(name->text)) : 0;
	*table->bytes += slot->name_bytes;
}

void descriptor_table_set(struct descriptor_table *table, struct descriptor_slot *slot,
	struct open_file *file, uint64_t time_ns)
{
	struct open_file *former = slot->file;
	*slot = (struct descriptor_slot){ open_file_hold(file), PC_MAX(time_ns, slot->since_ns),
		.name_bytes = slot->name_bytes };
	open_file_release(former);
	count_name(table, slot);
}

void descriptor_table_name(struct descriptor_table *table, struct descriptor_slot *slot,
	const struct descriptor_link *link)
{
	struct open_file *file = descriptor_slot_file(slot);
	char *text = file && link->detail >= file->detail ? strdup(link->name.text) : NULL;
	if (!text)
		return;
	free((char *)file->name.text);
	file->name = (struct descriptor_name){ link->name.kind, text };
	file->detail = link->detail;
	count_name(table, slot);
}

void descriptor_table_forget(
	struct descriptor_table *table, uint32_t first, uint32_t last, uint64_t time_ns)
{
	for (size_t fd = first; fd <= last && fd < table->slots.count; fd++)
		descriptor_table_set(table, &table->slots.items[fd], NULL, time_ns);
	if (last >= table->slots.count)
		table->since_ns = PC_MAX(table->since_ns, time_ns);
}

void descriptor_table_set_fate(
	struct descriptor_table *table, uint32_t first, uint32_t last, enum exec_fate fate)
{
	if (first == last)
		descriptor_table_slot(table, first);
	for (size_t fd = first; fd <= last && fd < table->slots.count; fd++)
		table->slots.items[fd].fate = (uint8_t)fate;
}

void descriptor_table_exec(struct descriptor_table *table, uint64_t time_ns)
{
	vec_for_each (slot, &table->slots)
		if (slot->fate != FATE_SURVIVES)
			descriptor_table_set(table, slot, NULL, time_ns);
	table->since_ns = PC_MAX(table->since_ns, time_ns);
}

void descriptor_table_inherit(
	struct descriptor_table *table, const struct descriptor_table *parent, uint64_t since_ns)
{
	vec_for_each (from, &parent->slots) {
		struct descriptor_slot *slot = from->file && from->since_ns <= since_ns ?
			descriptor_table_slot(table, from - parent->slots.items) :
			NULL;
		if (slot) {
			descriptor_table_set(table, slot, from->file, since_ns);
			slot->fate = from->fate;
		}
	}
}

void descriptor_table_deinit(struct descriptor_table *table)
{
	if (!table->slots.items)
		return;
	descriptor_table_forget(table, 0, UINT32_MAX, 0);
	*table->bytes -= table->slots.count * sizeof(struct descriptor_slot);
	vec_deinit(&table->slots);
}
