/* Formats notes for their sink. */
#include "base/notes.h"

#include <stdarg.h>
#include <stdio.h>

void notes_add(const struct notes *notes, enum note_level level, const char *format, ...)
{
	if (!notes || !notes->emit)
		return;
	char text[2048];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	notes->emit(notes->context, level, text);
}
