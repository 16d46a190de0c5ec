/* A flame graph as a still picture: no script, and a tooltip on each box. */
#include <math.h>

#include "base/text.h"
#include "export/flame/tree.h"

enum { WIDTH = 1200, MARGIN = 10, HEAD = 52, ROW = 17, ROW_LIMIT = 500 };
#define NARROWEST 0.3
#define GLYPH_WIDTH 7.3

struct box {
	double left, taken; /* taken: by the children that are placed so far */
	uint32_t row;
	bool shown;
};

struct picture {
	const struct export_job *job;
	struct flame_tree tree;
	struct weight *totals, *before;
	struct box *boxes;
	double scale;
	uint32_t rows;
	struct buf scratch;
};

static void picture_deinit(struct picture *picture)
{
	flame_tree_deinit(&picture->tree);
	free(picture->totals);
	free(picture->before);
	free(picture->boxes);
	buf_deinit(&picture->scratch);
}

static double size_of(const struct picture *picture, struct weight weight)
{
	return (double)(picture->job->by_samples ? weight.samples : weight.period);
}

/* Appends at most columns of text, as XML. */
static void put_text(struct picture *picture, const char *text, size_t columns, struct buf *out)
{
	bool cut = text_width(text) > columns;
	picture->scratch.size = 0;
	text_put_clipped(&picture->scratch, text, cut ? columns - 1 : columns);
	for (const char *at = buf_string(&picture->scratch); *at; at++) {
		if (strchr("<>&", *at)) {
			buf_printf(out, "&#%d;", *at);
		} else if (text_starts_with(at, "\xef\xbf\xbe") ||
			text_starts_with(at, "\xef\xbf\xbf")) {
			buf_puts(out, "&#xfffd;"); /* XML forbids these two characters */
			at += 2;
		} else {
			buf_putc(out, *at);
		}
	}
	buf_puts(out, cut ? "&#x2026;" : "");
}

static void lay_out(struct picture *picture)
{
	double whole = size_of(picture, picture->totals[0]);
	picture->scale = whole > 0 ? (WIDTH - 2 * MARGIN) / whole : 0;
	picture->boxes[0] = (struct box){ .left = MARGIN, .shown = whole > 0 };
	picture->rows = 1;
	for (size_t node = 1; node < picture->tree.nodes.count; node++) {
		struct box *parent = &picture->boxes[picture->tree.nodes.items[node].parent];
		struct box *box = &picture->boxes[node];
		double width = size_of(picture, picture->totals[node]) * picture->scale;
		*box = (struct box){ .left = parent->left + parent->taken, .row = parent->row + 1 };
		box->shown = width >= NARROWEST && box->row < ROW_LIMIT;
		parent->taken += width;
		if (box->shown)
			picture->rows = PC_MAX(picture->rows, box->row + 1);
	}
}

/* Red for more, blue for less, and grey within two standard deviations of the sample counts. */
static void put_change_colour(struct weight before, struct weight after, struct buf *out)
{
	double change = (double)after.period - (double)before.period, variance = 0;
	const struct weight both[] = { before, after };
	for (size_t at = 0; at < PC_COUNT(both); at++)
		if (both[at].samples)
			variance += pow((double)both[at].period, 2) / (double)both[at].samples;
	if (change * change <= 4 * variance) {
		buf_puts(out, "#dcdcdc");
		return;
	}
	int pale = (int)(205 - 110 * fabs(change) / (double)PC_MAX(before.period, after.period));
	buf_printf(out, change > 0 ? "#ff%02x%02x" : "#%02x%02xff", pale,
		change > 0 ? pale : pale + 30);
}

static void put_colour(const struct flame_label *label, struct buf *out)
{
	/* Red, green and blue, then how far a name may shift the green. */
	static const uint8_t shades[][4] = {
		[FLAME_ROOT] = { 205, 208, 214, 0 },
		[FLAME_THREAD] = { 205, 208, 214, 0 },
		[FLAME_USER] = { 250, 140, 85, 75 },
		[FLAME_KERNEL] = { 135, 190, 140, 30 },
		[FLAME_INLINED] = { 253, 205, 150, 25 },
		[FLAME_UNNAMED] = { 214, 200, 190, 0 },
		[FLAME_WAIT] = { 140, 180, 240, 15 },
		[FLAME_ELIDED] = { 225, 225, 225, 0 },
	};
	const uint8_t *shade = shades[label->kind];
	unsigned shift = 0;
	for (const char *at = label->name; *at; at++)
		shift = shift * 31 + (uint8_t)*at;
	buf_printf(out, "#%02x%02x%02x", shade[0], shade[1] + shift % (shade[3] + 1U), shade[2]);
}

/** Only for an event whose periods are not its own. The weight's name needs no escaping. */
static void put_weight(
	const struct picture *picture, struct weight total, const char *after, struct buf *out)
{
	const struct event_weight *weight =
		&picture->job->profile->events.items[picture->job->event].weight;
	if (!weight->name)
		return;
	event_weight_put_amount(weight, total.period, out);
	buf_printf(out, " of %s%s", weight->name, after);
}

static void put_box(struct picture *picture, size_t node, struct buf *out)
{
	const struct flame_label *label =
		&picture->tree.labels.items[picture->tree.nodes.items[node].label];
	struct weight total = picture->totals[node];
	double left = picture->boxes[node].left, width = size_of(picture, total) * picture->scale;
	unsigned top = HEAD + (picture->rows - 1 - picture->boxes[node].row) * ROW;

	buf_puts(out, "<g><title>");
	put_text(picture, label->name, 1000, out);
	buf_puts(out, " (");
	put_weight(picture, total, ", ", out);
	buf_grouped(out, total.samples);
	buf_printf(out, " samples, %.2f%%", 100 * width / (WIDTH - 2 * MARGIN));
	if (picture->before && picture->before[node].period)
		buf_printf(out, ", %+.1f%% since before",
			100 * ((double)total.period / (double)picture->before[node].period - 1));
	else if (picture->before)
		buf_puts(out, ", new");
	buf_printf(out, ")</title><rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" fill=\"",
		left, top, width > 2 ? width - 0.6 : width, ROW - 1);
	if (picture->before)
		put_change_colour(picture->before[node], total, out);
	else
		put_colour(label, out);
	buf_puts(out, "\"/>");
	if (width >= 4 * GLYPH_WIDTH) {
		buf_printf(out, "<text x=\"%.1f\" y=\"%u\">", left + 3, top + 12);
		put_text(picture, label->name, (size_t)((width - 6) / GLYPH_WIDTH), out);
		buf_puts(out, "</text>");
	}
	buf_puts(out, "</g>\n");
}

static struct pc_error *put_head(struct picture *picture, struct buf *out)
{
	const struct export_job *job = picture->job;
	PC_DEINIT(buf) struct buf title = { 0 };
	PC_TRY(export_put_title(job, &title));
	unsigned height = HEAD + picture->rows * ROW + MARGIN;
	buf_printf(out,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
		"viewBox=\"0 0 %d %u\" font-family=\"monospace\" font-size=\"12\" fill=\"#1c1e21\">\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"<text x=\"%d\" y=\"22\" font-size=\"16\" font-weight=\"bold\">",
		WIDTH, height, WIDTH, height, MARGIN);
	put_text(picture, buf_string(&title), 120, out);
	buf_printf(out, "</text>\n<text x=\"%d\" y=\"40\" fill=\"#5b616b\">", MARGIN);
	put_weight(picture, picture->totals[0], " in ", out);
	buf_grouped(out, picture->totals[0].samples);
	buf_puts(out, " samples of ");
	put_text(picture, job->profile->events.items[job->event].name, 60, out);
	buf_puts(out, job->baseline ? "; red grew, blue shrank, grey is within noise" : "");
	buf_puts(out, "</text>\n");
	return NULL;
}

struct pc_error *export_flame_svg(const struct export_job *job, struct outfile *output)
{
	PC_DEINIT(picture) struct picture picture = { .job = job };
	const struct flame_tree *tree = &picture.tree;
	PC_TRY(flame_tree_build(job, &picture.tree));
	PC_TRY(flame_tree_weigh(
		tree, tree->baseline_tips, tree->tips.count, true, &picture.totals));
	if (job->baseline)
		PC_TRY(flame_tree_weigh(tree, 0, tree->baseline_tips, true, &picture.before));
	PC_TRY_ALLOC(picture.boxes = calloc(tree->nodes.count, sizeof(struct box)));
	lay_out(&picture);
	PC_TRY(put_head(&picture, &output->buf));
	for (size_t node = 0; node < tree->nodes.count; node++) {
		if (picture.boxes[node].shown)
			put_box(&picture, node, &output->buf);
		PC_TRY(outfile_spill(output));
	}
	buf_puts(&output->buf, "</svg>\n");
	return buf_check(&picture.scratch);
}
