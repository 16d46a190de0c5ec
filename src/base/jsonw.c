/* A streaming JSON writer. Libraries build a tree first, and refuse names that are not UTF-8. */
#include "base/jsonw.h"

#include <math.h>

#include "base/text.h"

static void put_string(struct buf *out, const char *text)
{
	buf_putc(out, '"');
	while (*text) {
		uint32_t code;
		size_t length = text_decode(text, &code);
		if (!length) {
			buf_puts(out, "\\\\x");
			buf_hex(out, (uint8_t)*text, 2, '0');
		} else if (code == '"' || code == '\\') {
			buf_putc(out, '\\');
			buf_putc(out, *text);
		} else if (code < ' ' || code == '<' || (code >= 0x7f && code <= 0x9f) ||
			code == 0x2028 || code == 0x2029) {
			buf_puts(out, "\\u");
			buf_hex(out, code, 4, '0');
		} else {
			buf_add(out, text, length);
		}
		text += PC_MAX(length, 1);
	}
	buf_putc(out, '"');
}

static void begin_value(struct jsonw *json, const char *key)
{
	if (json->after_value)
		buf_putc(json->out, ',');
	if (key) {
		put_string(json->out, key);
		buf_putc(json->out, ':');
	}
	json->after_value = true;
}

static void put_mark(struct jsonw *json, char mark, bool ends_value)
{
	buf_putc(json->out, mark);
	json->after_value = ends_value;
}

void jsonw_object(struct jsonw *json, const char *key)
{
	begin_value(json, key);
	put_mark(json, '{', false);
}

void jsonw_end_object(struct jsonw *json)
{
	put_mark(json, '}', true);
}

void jsonw_array(struct jsonw *json, const char *key)
{
	begin_value(json, key);
	put_mark(json, '[', false);
}

void jsonw_end_array(struct jsonw *json)
{
	put_mark(json, ']', true);
}

void jsonw_end_line(struct jsonw *json)
{
	put_mark(json, '\n', false);
}

void jsonw_raw(struct jsonw *json, const char *key, const char *value)
{
	begin_value(json, key);
	buf_puts(json->out, value);
}

void jsonw_string(struct jsonw *json, const char *key, const char *value)
{
	jsonw_raw(json, key, value ? "" : "null");
	if (value)
		put_string(json->out, value);
}

void jsonw_u64(struct jsonw *json, const char *key, uint64_t value)
{
	begin_value(json, key);
	buf_decimal(json->out, value, 0, ' ');
}

void jsonw_i64(struct jsonw *json, const char *key, int64_t value)
{
	jsonw_raw(json, key, value < 0 ? "-" : "");
	buf_decimal(json->out, value < 0 ? -(uint64_t)value : (uint64_t)value, 0, ' ');
}

void jsonw_bool(struct jsonw *json, const char *key, bool value)
{
	jsonw_raw(json, key, value ? "true" : "false");
}

void jsonw_double(struct jsonw *json, const char *key, double value, int decimals)
{
	jsonw_raw(json, key, isfinite(value) ? "" : "null");
	if (isfinite(value))
		buf_printf(json->out, "%.*f", decimals, value);
}
