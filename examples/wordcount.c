/* Counts the words of a made-up text, more slowly than it should. docs/tutorial.md finds out why.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORDS = 1000000, VOCABULARY = 20000, BUCKETS = 16384, WORD_SIZE = 8 };

struct entry {
	struct entry *next;
	char word[WORD_SIZE];
	unsigned count;
};

static uint32_t next_random(uint32_t state)
{
	return state * 1664525 + 1013904223;
}

static void make_word(uint32_t number, char *word)
{
	for (int i = 0; i < WORD_SIZE - 1; i++) {
		number = next_random(number);
		word[i] = (char)('a' + (number >> 16) % 26);
	}
	word[WORD_SIZE - 1] = '\0';
}

static unsigned hash_word(const char *word)
{
	unsigned hash = 0;
	for (; *word; word++)
#ifdef BETTER_HASH
		hash = hash * 31 + (unsigned char)*word;
#else
		hash += (unsigned char)*word;
#endif
	return hash % BUCKETS;
}

static struct entry *find_entry(struct entry *entry, const char *word)
{
	while (entry && memcmp(entry->word, word, WORD_SIZE) != 0)
		entry = entry->next;
	return entry;
}

/* Returns 1 for a new word, else 0. */
static unsigned count_word(struct entry **table, const char *word)
{
	struct entry **bucket = &table[hash_word(word)], *entry = find_entry(*bucket, word);
	if (entry) {
		entry->count++;
		return 0;
	}
	entry = malloc(sizeof(*entry));
	if (!entry)
		abort();
	*entry = (struct entry){ .next = *bucket, .count = 1 };
	memcpy(entry->word, word, WORD_SIZE);
	*bucket = entry;
	return 1;
}

int main(void)
{
	static struct entry *table[BUCKETS];
	unsigned distinct = 0;
	uint32_t state = 1;
	for (int i = 0; i < WORDS; i++) {
		char word[WORD_SIZE];
		state = next_random(state);
		make_word((state >> 8) % VOCABULARY, word);
		distinct += count_word(table, word);
	}
	printf("%d words, %u distinct\n", WORDS, distinct);
	return 0;
}
