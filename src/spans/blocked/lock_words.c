/* Splits a function's name into words, so that "clock" and "block" are no locks. */
#include "spans/blocked/lock_words.h"

#include <string.h>
#include <strings.h>

#include "base/macros.h"
#include "base/text.h"

enum word_kind { WORD_OTHER, WORD_LOCK, WORD_TAKING, WORD_MANNER, WORD_CONTRARY, WORD_KINDS };

static const char *const vocabulary[WORD_KINDS] = {
	[WORD_LOCK] = "lock lockers mutex rwlock lwlock spinlock rdlock wrlock",
	[WORD_TAKING] = "acquire wait await enter contended slow slowpath obtain",
	[WORD_MANNER] = "shared exclusive read write timed raw interruptibly",
	/* These wait for something else, with or without a lock. */
	[WORD_CONTRARY] = "unlock release cond condition condvar with while under holding held and",
};

static enum word_kind kind_of(const char *word, size_t length)
{
	for (int kind = WORD_LOCK; kind < WORD_KINDS; kind++)
		for (const char *known = vocabulary[kind]; *known;) {
			size_t known_length = strcspn(known, " ");
			if (known_length == length && strncasecmp(known, word, length) == 0)
				return kind;
			known += known_length + (known[known_length] == ' ');
		}
	return WORD_OTHER;
}

static bool is_upper(char letter)
{
	return letter >= 'A' && letter <= 'Z';
}

static bool is_lower(char letter)
{
	return letter >= 'a' && letter <= 'z';
}

/** "LWLockAcquire" has the words LW, Lock and Acquire. */
static size_t word_length(const char *word)
{
	size_t length = 0;
	while (is_upper(word[length]) && !(length && is_lower(word[length + 1])))
		length++;
	while (length <= 1 && is_lower(word[length]))
		length += strspn(word + length, "abcdefghijklmnopqrstuvwxyz");
	return length;
}

/** Whether a compiler or percore added this to the name, as in ".part.0" and "{file.c}". */
static bool is_suffix(const char *rest)
{
	static const char *const suffixes[] = { ".part", ".constprop", ".isra", ".cold", ".llvm",
		".lto_priv", ".abi0", "{", " [" };
	for (size_t at = 0; at < PC_COUNT(suffixes); at++)
		if (text_starts_with(rest, suffixes[at]))
			return true;
	return false;
}

enum lock_likeness lock_likeness(const char *function)
{
	unsigned counts[WORD_KINDS] = { 0 }, nesting = 0;
	for (const char *at = function; *at && (nesting || !is_suffix(at));) {
		size_t length = nesting ? 0 : word_length(at);
		if (length)
			counts[kind_of(at, length)]++;
		else if (*at == '<' || *at == '(')
			nesting++;
		else if (*at == '>' || *at == ')')
			nesting -= nesting > 0;
		else if (!nesting && (*at == ':' || *at == '.'))
			memset(counts, 0, sizeof(counts));
		at += length ?: 1;
	}
	if (!counts[WORD_LOCK] || counts[WORD_CONTRARY])
		return LOCK_UNLIKE;
	return counts[WORD_TAKING] || !counts[WORD_OTHER] ? LOCK_TAKER : LOCK_RELATED;
}
