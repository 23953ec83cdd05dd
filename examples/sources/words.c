// Finds the most common words of a text with an open-addressed hash table.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SLOTS = 64 };

struct entry {
    char word[16];
    int count;
};

static struct entry table[SLOTS];

static unsigned hash(const char *word) {
    unsigned state = 2166136261u;
    while (*word) state = (state ^ (unsigned char)*word++) * 16777619u;
    return state;
}

static struct entry *find(const char *word) {
    unsigned slot = hash(word) % SLOTS;
    while (table[slot].count && strcmp(table[slot].word, word)) slot = (slot + 1) % SLOTS;
    return &table[slot];
}

static int most_common_first(const void *a, const void *b) {
    const struct entry *left = a, *right = b;
    return left->count != right->count ? right->count - left->count : strcmp(left->word, right->word);
}

int main(void) {
    char text[] = "snow that lasts a summer is firn and firn that lasts a century is ice and ice that moves is a glacier";
    for (char *word = strtok(text, " "); word; word = strtok(NULL, " ")) {
        struct entry *entry = find(word);
        strcpy(entry->word, word);
        entry->count++;
    }
    qsort(table, SLOTS, sizeof *table, most_common_first);
    for (int i = 0; i < 4; i++) printf("%d %s\n", table[i].count, table[i].word);
    return 0;
}
