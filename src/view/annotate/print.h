/* An annotation as text and as JSON. Threads: any. */
#pragma once

#include "base/jsonw.h"
#include "view/annotate/annotation.h"

struct annotation_style {
	bool no_source; /* no source lines between the instructions */
	bool no_asm;	/* only the source lines, in the order of their files */
	bool full_paths;
	bool show_samples; /* a column of counts after the shares */
	bool show_period;
	bool color;
};

/** The hottest lines, then the instructions with their source. */
PC_CHECKED struct pc_error *annotation_put_text(
	const struct annotation *annotation, const struct annotation_style *style, struct buf *out);

/** One object, as an item of an array. */
void annotation_put_json(const struct annotation *annotation, struct jsonw *json);
