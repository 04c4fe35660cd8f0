// Clues from the calls that td_rules knows.

#include "trace/replay/outcome/clues.h"

// A tag is a set of rules, by its number in `sets` plus 1.
struct reader {
	struct td_inquiry *inquiry;
	TD_VEC(uint64_t) sets;
	struct td_map named;	   // by function: the tag of the rules with its name
	struct td_map ended_tests; // as keys
	const struct td_sighting *excuse;
};

static void reader_deinit(struct reader *reader)
{
	td_vec_free(&reader->sets);
	td_map_free(&reader->named);
	td_map_free(&reader->ended_tests);
}

static struct td_error *tag_set(struct reader *reader, uint64_t set, uint32_t *ret)
{
	*ret = set ? (uint32_t)reader->sets.count + 1 : 0;
	return set ? td_vec_push(&reader->sets, set) : NULL;
}

static struct td_error *find_named(struct reader *reader, uint32_t function, uint64_t *ret)
{
	uint32_t tag = td_map_get(&reader->named, function);
	if (tag == TD_NONE) {
		uint64_t set = 0;
		for (size_t i = 0; i < td_rule_count; i++)
			if (td_rules[i].role <= TD_RULE_EXCUSES &&
			    td_survey_is_named(&reader->inquiry->survey, function,
					       td_rules[i].function))
				set |= (uint64_t)1 << i;
		TD_TRY(tag_set(reader, set, &tag));
		TD_TRY(td_map_put(&reader->named, function, tag));
	}
	*ret = tag ? reader->sets.items[tag - 1] : 0;
	return NULL;
}

static bool is_about_call(const struct td_rule *rule)
{
	return rule->caller || rule->other_caller || rule->argument;
}

static bool fits_call(const struct td_survey *survey, const struct td_rule *rule,
		      const struct td_block *call)
{
	if ((rule->caller && !td_survey_is_named(survey, call->function, rule->caller)) ||
	    td_survey_is_named(survey, call->function, rule->other_caller))
		return false;
	if (!rule->argument)
		return true;
	struct td_operands operands = { 0 };
	td_block_follow(survey->trace, call, &operands);
	struct td_register argument = td_argument(&operands, rule->argument - 1);
	return argument.state == TD_REGISTER_CONSTANT && argument.value < 64 &&
	       rule->values >> argument.value & 1;
}

// Watches the entry of a function or, for a rule about the call, the block that makes it. So a
// function that passing checks call too costs nothing.
static struct td_error *judge_block(void *context, const struct td_block *block, uint32_t *tag)
{
	struct reader *reader = context;
	const struct td_survey *survey = &reader->inquiry->survey;
	uint64_t entered = 0, called = 0, set = 0;
	if (block->is_entry && !td_name_matches(td_survey_name(survey, block->function), "*@plt"))
		TD_TRY(find_named(reader, block->function, &entered));
	uint32_t number;
	TD_TRY(td_block_target(survey->trace, block, &number));
	const struct td_block *target = td_trace_block(survey->trace, number);
	if (number && target->is_entry && target->function != block->function)
		TD_TRY(find_named(reader, target->function, &called));
	for (size_t i = 0; (entered | called) >> i && i < td_rule_count; i++) {
		const struct td_rule *rule = &td_rules[i];
		if (is_about_call(rule) ? called >> i & 1 && fits_call(survey, rule, block) :
					  entered >> i & 1)
			set |= (uint64_t)1 << i;
	}
	return tag_set(reader, set, tag);
}

static struct td_error *apply(struct reader *reader, const struct td_sighting *sighting,
			      const struct td_rule *rule)
{
	struct td_inquiry *inquiry = reader->inquiry;
	const struct td_block *block = td_trace_block(inquiry->survey.trace, sighting->block);
	struct td_clue clue = {
		.thread = &inquiry->survey.threads.items[sighting->thread],
		.index = sighting->index + (is_about_call(rule) ? block->count - 1U : 0),
		.rule = *rule,
		.test = td_tests_at(inquiry->tests, sighting->thread, sighting->index),
	};
	const struct td_sighting *excuse = reader->excuse;
	reader->excuse = rule->role == TD_RULE_EXCUSES ? sighting : NULL;
	if (reader->excuse || td_map_get(&inquiry->death_tests, clue.thread->pid) != TD_NONE ||
	    td_map_get(&reader->ended_tests, clue.test) != TD_NONE)
		return NULL;
	if (rule->may_end_hang && inquiry->has_hung)
		return NULL;
	if (excuse && excuse->thread == sighting->thread &&
	    td_tests_at(inquiry->tests, excuse->thread, excuse->index) == clue.test)
		return NULL;
	if (rule->ends_test && clue.test != TD_NONE)
		TD_TRY(td_map_put(&reader->ended_tests, clue.test, true));
	return td_vec_push(&inquiry->clues, clue);
}

struct td_error *td_clues_add_reports(struct td_inquiry *inquiry)
{
	TD_CLEANUP(reader_deinit) struct reader reader = { inquiry };
	TD_AUTO_LOOKOUT struct td_lookout lookout = { &inquiry->survey, judge_block, &reader };
	TD_AUTO_VEC struct td_sightings sightings = { 0 };
	TD_TRY(td_lookout_all(&lookout, TD_MAX_CLUES, &sightings));
	td_vec_each (sighting, &sightings) {
		for (size_t i = 0; i < td_rule_count; i++)
			if (reader.sets.items[sighting->tag - 1] >> i & 1)
				TD_TRY(apply(&reader, sighting, &td_rules[i]));
	}
	return NULL;
}
