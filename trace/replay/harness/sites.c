#include "trace/replay/harness/sites.h"

#include <string.h>

#include "trace/replay/harness/frameworks.h"

// A compiler lets the arms of several checks jump to one call.
#define MAX_JUMPS 2
// Own functions between a site and the library's printing.
#define MAX_PRINTER_DEPTH 2
// Of the checked forms of printf().
#define HIGHEST_FLAG 2

static const char printers[] =
	"printf|fprintf|dprintf|vprintf|vfprintf|__printf_chk|__fprintf_chk|__v*printf_chk|puts|fputs|"
	"fwrite|write|perror|err|errx|warn|warnx|_IO_puts|_IO_fputs|_IO_fwrite|_IO_printf|"
	"std::*operator<<*|std::__ostream_insert*|std::*__put_character_sequence*";
static const char source_files[] = "*.c|*.cc|*.cpp|*.cxx|*.h|*.hh|*.hpp|*.inc";
static const char failing_names[] = "*fail*|*Fail*|*FAIL*";

// A telling literal that a function keeps in a register, as it does outside a loop.
struct kept_text {
	uint32_t function;
	uint64_t number; // of the register
	const char *text;
};

struct finder {
	struct td_survey *survey;
	struct td_map printing; // by own function: how many calls lie between it and a printer
	TD_VEC(struct kept_text) kept;
	struct td_map counters; // by module and address: whether the variable counts failures
};

static void finder_deinit(struct finder *finder)
{
	td_map_free(&finder->printing);
	td_vec_free(&finder->kept);
	td_map_free(&finder->counters);
}

// The function that a block calls, perhaps after jumps; or TD_NONE. `operands` may be NULL.
static struct td_error *follow_to_call(struct td_trace *trace, const struct td_block *block,
				       struct td_operands *operands, uint32_t *ret)
{
	*ret = TD_NONE;
	for (int jumps = 0; jumps <= MAX_JUMPS; jumps++) {
		uint32_t number;
		TD_TRY(td_block_target(trace, block, &number));
		if (operands)
			td_block_follow(trace, block, operands);
		const struct td_block *target = td_trace_block(trace, number);
		if (number && (block->exit == TD_EXIT_CALL || target->function != block->function))
			*ret = target->function;
		if (!number || *ret != TD_NONE)
			break;
		block = target;
	}
	return NULL;
}

static struct td_error *note_printing(struct finder *finder, const struct td_block *block,
				      uint32_t depth)
{
	uint32_t callee;
	TD_TRY(follow_to_call(finder->survey->trace, block, NULL, &callee));
	if (callee == TD_NONE || td_map_get(&finder->printing, block->function) != TD_NONE)
		return NULL;
	bool prints = depth ? td_map_get(&finder->printing, callee) == depth - 1 :
			      td_survey_is_named(finder->survey, callee, printers);
	return prints ? td_map_put(&finder->printing, block->function, depth) : NULL;
}

static const char *literal_in(const struct td_elf *elf, struct td_register held)
{
	return held.state == TD_REGISTER_CONSTANT ? td_elf_literal(elf, held.value) : NULL;
}

static struct td_error *note_kept(struct finder *finder, const struct td_block *block)
{
	static const unsigned preserved[] = { 3, 5, 12, 13, 14, 15 };
	struct td_trace *trace = finder->survey->trace;
	struct td_operands operands = { 0 };
	td_block_follow(trace, block, &operands);
	for (size_t i = 0; i < TD_COUNT(preserved); i++) {
		const char *text =
			literal_in(td_block_elf(trace, block), operands.registers[preserved[i]]);
		if (text && td_wording_of(text) == TD_WORDING_STRONG)
			TD_TRY(td_vec_push(
				&finder->kept,
				(struct kept_text){ block->function, preserved[i], text }));
	}
	return NULL;
}

static const char *find_kept(const struct finder *finder, const struct td_block *block,
			     struct td_register held)
{
	td_vec_each (kept, &finder->kept) {
		if (held.state == TD_REGISTER_COPY && kept->function == block->function &&
		    kept->number == held.value)
			return kept->text;
	}
	return NULL;
}

static uint64_t mix(uint64_t key, const char *text)
{
	return key * 31 + td_map_hash(text, strlen(text));
}

static void read_arguments(const struct finder *finder, const struct td_block *block,
			   const struct td_operands *operands, struct td_site *site)
{
	const struct td_elf *elf = td_block_elf(finder->survey->trace, block);
	bool names_file = false;
	for (unsigned i = 0; i < TD_ARGUMENTS; i++) {
		struct td_register held = td_argument(operands, i);
		const char *text = literal_in(elf, held) ?: find_kept(finder, block, held);
		site->texts[i] = text;
		if (!text && held.state == TD_REGISTER_CONSTANT)
			site->numbers[i] = (uint32_t)held.value;
		if (!text)
			continue;
		// A path may differ between builds.
		if (td_name_matches(text, source_files)) {
			names_file = true;
			continue;
		}
		// Later ones are more likely the names of what is tested.
		enum td_wording wording = td_wording_of(text);
		if (!site->text || (wording > site->wording && !strpbrk(text + 1, " ") &&
				    site->wording != TD_WORDING_SUMMARY))
			site->text = text, site->wording = wording;
		site->names_check |= site->text != text;
		site->key = mix(site->key, text);
	}
	// With a file but no line, it is a helper into which the compiler moved the file.
	bool has_line = false;
	for (unsigned i = 0; i < TD_ARGUMENTS; i++)
		has_line |= site->numbers[i] > HIGHEST_FLAG;
	site->names_check = names_file ? has_line : site->names_check;
	if (names_file && site->wording != TD_WORDING_SUMMARY)
		site->wording = site->kind == TD_SITE_PRINTS && has_line ?
					TD_WORDING_STRONG :
					TD_MAX(site->wording, TD_WORDING_WEAK);
}

// As in `ok ? "ok" : "FAIL"`, where the block has both and passes neither for certain.
static void read_choice(const struct td_elf *elf, const struct td_operands *operands,
			struct td_site *site)
{
	const char *failing = NULL, *passing = NULL;
	for (unsigned i = 0; i < operands->constant_count; i++) {
		const char *text = td_elf_literal(elf, operands->constants[i]);
		enum td_wording wording = text ? td_wording_of(text) : TD_WORDING_NEUTRAL;
		failing = wording == TD_WORDING_STRONG ? text : failing;
		passing = wording == TD_WORDING_SUMMARY ? text : passing;
	}
	if (!failing || !passing || site->wording != TD_WORDING_NEUTRAL)
		return;
	site->passing_text = passing;
	site->text = failing;
	site->wording = TD_WORDING_STRONG;
}

static struct td_error *is_counter(struct finder *finder, const struct td_block *block,
				   uint64_t address, const char **ret_name)
{
	struct td_trace *trace = finder->survey->trace;
	uint64_t key = (uint64_t)td_trace_region(trace, block)->module << 48 ^ address;
	*ret_name = NULL;
	if (td_map_get(&finder->counters, key) == false)
		return NULL;
	const char *name = td_elf_variable(td_block_elf(trace, block), address);
	if (td_name_matches(name, failing_names) || td_name_matches(name, "*errors*|*nerr*|errs"))
		*ret_name = name;
	return td_map_put(&finder->counters, key, !!*ret_name);
}

// Without a literal, a site is known by its line within its function.
static struct td_error *mix_line(struct td_trace *trace, const struct td_block *block,
				 uint64_t *key)
{
	struct td_place place, entry;
	TD_TRY(td_block_place(trace, block, &place));
	TD_TRY(td_place_find(trace, td_trace_region(trace, block)->module, place.entry, &entry));
	*key = *key * 31 + (place.file == entry.file ? place.line - entry.line : place.line);
	return NULL;
}

static struct td_error *add_sites(struct finder *finder, const struct td_surveyed_block *ran,
				  struct td_sites *sites)
{
	struct td_survey *survey = finder->survey;
	const struct td_block *block = td_trace_block(survey->trace, ran->number);
	struct td_site site = { ran->number, ran->hits, block->count - 1U,
				mix(0, td_survey_name(survey, block->function)),
				.wording = TD_WORDING_NEUTRAL };
	struct td_operands operands = { 0 };
	uint32_t callee;
	TD_TRY(follow_to_call(survey->trace, block, &operands, &callee));
	const char *counter = NULL;
	if (operands.written && operands.adds_one && operands.written_at < block->count)
		TD_TRY(is_counter(finder, block, operands.written, &counter));
	if (counter) {
		struct td_site count = site;
		count.kind = TD_SITE_COUNTS;
		count.instruction = operands.written_at;
		count.key = mix(count.key, counter);
		TD_TRY(mix_line(survey->trace, block, &count.key));
		TD_TRY(td_vec_push(sites, count));
	}
	if (callee == TD_NONE)
		return NULL;
	site.kind = td_survey_is_named(survey, callee, printers) ? TD_SITE_PRINTS : TD_SITE_PASSES;
	if (site.kind == TD_SITE_PASSES && td_map_get(&finder->printing, callee) == TD_NONE)
		return NULL;
	read_arguments(finder, block, &operands, &site);
	if (site.kind == TD_SITE_PRINTS)
		read_choice(td_block_elf(survey->trace, block), &operands, &site);
	else if (td_survey_is_named(survey, callee, failing_names) &&
		 !td_survey_is_named(survey, callee, td_test_names))
		site.wording = TD_WORDING_STRONG;
	if (!site.text)
		TD_TRY(mix_line(survey->trace, block, &site.key));
	return td_vec_push(sites, site);
}

struct td_error *td_sites_find(struct td_survey *survey, struct td_sites *sites)
{
	TD_CLEANUP(finder_deinit) struct finder finder = { survey };
	TD_AUTO_VEC TD_VEC(struct td_surveyed_block) own = { 0 };
	td_vec_each (ran, &survey->blocks) {
		bool is_own = false;
		if (ran->number)
			TD_TRY(td_survey_is_own(
				survey, td_trace_block(survey->trace, ran->number)->function,
				&is_own));
		if (is_own)
			TD_TRY(td_vec_push(&own, *ran));
	}
	for (uint32_t depth = 0; depth < MAX_PRINTER_DEPTH; depth++) {
		td_vec_each (ran, &own)
			TD_TRY(note_printing(&finder, td_trace_block(survey->trace, ran->number),
					     depth));
	}
	td_vec_each (ran, &own) {
		const struct td_block *block = td_trace_block(survey->trace, ran->number);
		if (td_map_get(&finder.printing, block->function) != TD_NONE)
			TD_TRY(note_kept(&finder, block));
	}
	td_vec_each (ran, &own)
		TD_TRY(add_sites(&finder, ran, sites));
	return NULL;
}
