/* The JVM's names. JVMTI agents write the signature of the class, the method's name and its
 * descriptor, as in "Lshop/Cart;total(IJ)V", some with "::" before the name. Its own perf map is
 * readable as it is. */
#include "base/text.h"
#include "symbols/names/languages.h"

static const char *primitive_of(char letter)
{
	static const char letters[] = "BCDFIJSVZ";
	static const char *const names[] = { "byte", "char", "double", "float", "int", "long",
		"short", "void", "boolean" };
	const char *found = letter ? strchr(letters, letter) : NULL;
	return found ? names[found - letters] : NULL;
}

/** Appends the type at *place as Java spells it, and moves past it. */
static bool take_type(const char **place, struct buf *out)
{
	size_t dimensions = strspn(*place, "[");
	const char *at = *place + dimensions, *primitive = primitive_of(*at);
	if (primitive) {
		buf_puts(out, primitive);
	} else {
		if (*at != 'L' || at[1] == ';' || !strchr(at, ';'))
			return false;
		/* A hidden class has a dot before its suffix, where Class.getName() has a slash. */
		while (*++at != ';')
			buf_putc(out, (char)(*at == '/' ? '.' : *at == '.' ? '/' : *at));
	}
	while (dimensions--)
		buf_puts(out, "[]");
	*place = at + 1;
	return true;
}

bool jvm_put(const char *name, enum name_form form, struct buf *out)
{
	size_t start = out->size;
	const char *at = name;
	if (!take_type(&at, out))
		return false;
	at += text_starts_with(at, "::") ? 2 : 0;
	size_t length = strcspn(at, "(;/");
	if (!length || at[length] != '(')
		return false;
	buf_putc(out, '.');
	buf_add(out, at, length);

	size_t brief_end = out->size;
	buf_putc(out, '(');
	for (at += length + 1; *at != ')';) {
		if (!take_type(&at, out))
			return false;
		buf_puts(out, *at == ')' ? "" : ", ");
	}
	buf_putc(out, *at++);

	/* The result is only checked: methods that differ in it alone are one and its bridge. */
	size_t parameters_end = out->size;
	if (!take_type(&at, out) || *at)
		return false;
	out->size = form == NAME_BRIEF	? brief_end :
		form == NAME_PARAMETERS ? parameters_end :
					  start;
	return true;
}

bool jvm_trim_hidden_class(enum name_form form, struct buf *name, size_t start)
{
	if (name->size == start || !*buf_string(name) || name->failed)
		return false;
	char *text = name->bytes + start, *address = strstr(text, "/0x");
	if (!address)
		return false;
	char *end = address + strlen("/0x"), *counter = address;
	end += strspn(end, "0123456789abcdef");
	while (counter > text && isdigit((unsigned char)counter[-1]))
		counter--;
	if (*end != '.' || !memchr(text, '$', (size_t)(address - text)))
		return false;
	/* Since Java 21 a lambda has no counter, and only the address tells it from its siblings.
	 */
	bool counted = counter < address &&
		memmem(text, (size_t)(counter - text), "$$Lambda$", strlen("$$Lambda$"));
	if (form == NAME_BRIEF || counted) {
		char *cut = form == NAME_BRIEF && counted ? counter - 1 : address;
		memmove(cut, end, strlen(end) + 1);
		name->size -= (size_t)(end - cut);
	}
	return true;
}
