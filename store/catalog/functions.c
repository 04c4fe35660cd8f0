#include "store/catalog/functions.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "store/catalog/terms.h"

// These are part of the stored form.
#define ZERO '0'
#define COLUMN_BITS 6
#define PAGE_COLUMNS 128
#define PAGE_BITS ((int64_t)PAGE_COLUMNS * COLUMN_BITS)

// Looked up at once, to spare round trips to a database server.
#define BATCH_NAMES 32

// The first 64 bits of a name's SHA-256 stand for it: a C++ name can be longer than a key may be.
static uint64_t key_of(struct td_tx *tx, const char *name)
{
	struct td_digest digest = { 0 };
	td_tx_fail(tx, td_hash_bytes(name, strlen(name), &digest));
	digest.hex[16] = '\0';
	return strtoull(digest.hex, NULL, 16);
}

bool td_catalog_find_function(struct td_tx *tx, const char *name, struct td_function_bit *ret)
{
	int64_t number = td_sql_run(tx, "SELECT number FROM functions WHERE name_hash = $1",
				    td_sql_int(key_of(tx, name)));
	*ret = (struct td_function_bit){ number / PAGE_BITS,
					 (size_t)(number % PAGE_BITS / COLUMN_BITS),
					 1 << number % COLUMN_BITS };
	return number;
}

bool td_function_page_has(const char *page, size_t size, const struct td_function_bit *bit)
{
	return bit->column < size && (page[bit->column] - ZERO) & bit->mask;
}

struct page_term {
	char text[24];
};

static struct page_term term_of(int64_t page)
{
	struct page_term term;
	snprintf(term.text, sizeof(term.text), "%" PRId64, page);
	return term;
}

// The names of a page go with the last trace that has it.
void td_catalog_clear_functions(struct td_tx *tx, int64_t trace)
{
	TD_AUTO_VEC TD_VEC(int64_t) pages = { 0 };
	td_sql_each(row, tx,
		    "SELECT CAST(term AS BIGINT) FROM terms WHERE trace = $1 AND kind = $2",
		    td_sql_int(trace), td_sql_text(TD_TERM_FUNCTIONS))
		td_tx_fail(tx, td_vec_push(&pages, td_row_i64(&row, 0)));
	td_catalog_clear_terms(tx, trace, TD_TERM_FUNCTIONS);
	td_vec_each (page, &pages)
		if (!td_catalog_has_term(tx, TD_TERM_FUNCTIONS, term_of(*page).text))
			td_sql_run(tx, "DELETE FROM functions WHERE number >= $1 AND number < $2",
				   td_sql_int(*page * PAGE_BITS),
				   td_sql_int((*page + 1) * PAGE_BITS));
}

// Writes the page of the first of these rising numbers. Returns the first that is not on it.
static const int64_t *add_page(struct td_tx *tx, int64_t trace, const int64_t *number,
			       const int64_t *end)
{
	int64_t page = *number / PAGE_BITS;
	char bits[PAGE_COLUMNS + 1] = { 0 };
	for (; number < end && *number / PAGE_BITS == page; number++) {
		char *column = &bits[*number % PAGE_BITS / COLUMN_BITS];
		*column = (char)(*column | 1 << *number % COLUMN_BITS);
	}
	for (int64_t i = 0; i <= number[-1] % PAGE_BITS / COLUMN_BITS; i++)
		bits[i] += ZERO;
	td_catalog_add_term_text(tx, trace, TD_TERM_FUNCTIONS, term_of(page).text, bits);
	return number;
}

static int compare_numbers(const void *a, const void *b)
{
	return TD_COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static bool is_among(int64_t key, const int64_t *keys, size_t from, size_t to)
{
	while (from < to && keys[from] != key)
		from++;
	return from < to;
}

// Replaces up to BATCH_NAMES distinct keys with their numbers, and makes those that are new.
static void number_batch(struct td_tx *tx, int64_t *keys, size_t count, int64_t *highest)
{
	struct td_sql_value values[BATCH_NAMES + 1] = { 0 };
	for (size_t i = 0; i < BATCH_NAMES; i++)
		values[i] = td_sql_int(keys[i % count]);
	int64_t numbers[BATCH_NAMES] = { 0 };
	td_row_each(
		row, tx,
		"SELECT name_hash, number FROM functions WHERE name_hash IN ($1, $2, $3, $4, $5,"
		" $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21,"
		" $22, $23, $24, $25, $26, $27, $28, $29, $30, $31, $32)",
		values)
	{
		int64_t key = td_row_i64(&row, 0);
		for (size_t i = 0; i < count; i++)
			if (keys[i] == key)
				numbers[i] = td_row_i64(&row, 1);
	}
	for (size_t i = 0; i < count; i++) {
		if (!numbers[i])
			td_sql_run(tx, "INSERT INTO functions VALUES ($1, $2)", td_sql_int(keys[i]),
				   td_sql_int(++*highest));
		keys[i] = numbers[i] ?: *highest;
	}
}

void td_catalog_set_functions(struct td_tx *tx, int64_t trace,
			      const struct td_index_summary *summary)
{
	td_catalog_clear_functions(tx, trace);
	int64_t highest = td_sql_run(tx, "SELECT MAX(number) FROM functions");
	TD_AUTO_VEC TD_VEC(int64_t) numbers = { 0 };
	size_t done = 0; // keys follow that many numbers
	td_vec_each (name, &summary->functions) {
		int64_t key = (int64_t)key_of(tx, *name);
		if (!is_among(key, numbers.items, done, numbers.count))
			td_tx_fail(tx, td_vec_push(&numbers, key));
		if (numbers.count - done == BATCH_NAMES) {
			number_batch(tx, numbers.items + done, BATCH_NAMES, &highest);
			done = numbers.count;
		}
	}
	if (done < numbers.count)
		number_batch(tx, numbers.items + done, numbers.count - done, &highest);
	if (!numbers.count)
		return;
	td_vec_sort(&numbers, compare_numbers);
	const int64_t *end = numbers.items + numbers.count;
	for (const int64_t *next = numbers.items; next < end;)
		next = add_page(tx, trace, next, end);
}
