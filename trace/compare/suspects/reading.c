#include "trace/compare/suspects/reading.h"

#include "base/text.h"
#include "trace/compare/suspects/model.h"

// Partings that are less likely than this to matter are not weighed, nor any after so many.
#define NEGLIGIBLE 1e-4
#define MAX_WEIGHED_PARTINGS 300
// What is inlined in a condition may put so many items between it and its branch.
#define MAX_CONDITION_ITEMS 4

static struct td_own_site *site_of(const struct td_reading *reading, uint32_t site)
{
	return &reading->evidence->sites->list.items[site];
}

static struct td_site_clue *clue_of(const struct td_reading *reading, uint32_t site)
{
	return &reading->evidence->clues.items[site];
}

static struct td_site_clue *prepare_clue(const struct td_reading *reading, uint32_t number)
{
	struct td_site_clue *clue = clue_of(reading, number);
	if (clue->is_prepared)
		return clue;
	const struct td_own_site *site = site_of(reading, number);
	*clue = (struct td_site_clue){
		.is_prepared = true,
		.testiness = (uint8_t)td_testiness_of(reading->evidence->sites, site,
						      &reading->test_functions),
		.is_condition = td_is_changed_condition(reading->evidence->sites, site),
		.stand_in = td_stand_in_find(&reading->stand_ins, site),
		.latest_test = TD_NONE,
		.peak.parting = TD_NONE
	};
	return clue;
}

static bool is_line(const struct td_reading *reading, uint32_t site)
{
	return site != TD_NONE && !site_of(reading, site)->is_call;
}

static struct td_error *note_noise(struct td_reading *reading)
{
	const struct td_tape_item *items = reading->scene.tapes[TD_BASELINE].items.items;
	td_vec_each (noise, &reading->scene.noise.list) {
		const char *function =
			noise->branch == TD_NONE ?
				NULL :
				site_of(reading, items[noise->branch].site)->function;
		uint32_t number;
		if (function)
			TD_TRY(td_names_intern(&reading->noisy_functions, function, &number));
	}
	return NULL;
}

struct td_error *td_reading_begin(struct td_reading *reading)
{
	const struct td_tape *tape = &reading->scene.tapes[TD_FAILING_RUN];
	TD_TRY(td_vec_resize(&reading->evidence->clues, reading->evidence->sites->list.count));
	TD_TRY(td_vec_resize(&reading->steps, tape->items.count + 1));
	// Where tests share their file with what they test, that is the least testy code there is.
	uint8_t tested = TD_TEST_FILE;
	td_vec_each (item, &tape->items) {
		if (is_line(reading, item->site) && !prepare_clue(reading, item->site)->testiness)
			tested = TD_NO_TEST;
	}
	uint32_t step = reading->first_step = reading->last_step + 1;
	bool was_tested = true;
	for (size_t i = 0; i < tape->items.count; i++) {
		if (is_line(reading, tape->items.items[i].site)) {
			bool is_tested =
				clue_of(reading, tape->items.items[i].site)->testiness <= tested;
			step += is_tested && !was_tested;
			was_tested = is_tested;
		}
		reading->steps.items[i] = step;
	}
	*td_vec_last(&reading->steps) = reading->last_step = step;
	reading->latest_change = TD_NONE;
	reading->has_parted = false;
	reading->next_parting = reading->next_ghost = reading->visited.count = 0;
	return note_noise(reading);
}

static bool may_have_changed(const struct td_reading *reading, uint32_t number)
{
	const struct td_own_site *site = site_of(reading, number);
	return site->is_changed || clue_of(reading, number)->stand_in.change != TD_NONE ||
	       td_site_is_unmatched(reading->evidence->sites, site);
}

// Where paths could be compared, an unchanged line is suspect mainly as the place of a parting.
static double odds_as_bystander(const struct td_reading *reading, uint32_t site, uint32_t parting)
{
	bool has_better = parting != TD_NONE || reading->scene.is_aligned;
	return has_better && !may_have_changed(reading, site) ? TD_ODDS_BYSTANDER : 1;
}

static void add_weight(struct td_reading *reading, uint32_t site, double weight, uint32_t parting,
		       bool is_first_parting)
{
	struct td_site_clue *clue = clue_of(reading, site);
	weight *= reading->share;
	clue->weights[reading->failure] += weight;
	if (reading->failure || weight <= clue->peak.weight)
		return;
	clue->peak = (struct td_clue_peak){ weight,  clue->tid,		clue->index,
					    parting, clue->visits == 1, is_first_parting };
}

// The site's latest visit may have done harm with these odds, which nothing need show at once.
static void give_credit(struct td_reading *reading, uint32_t site, double odds, uint32_t parting)
{
	struct td_site_clue *clue = clue_of(reading, site);
	clue->credit = reading->soundness * odds;
	if (reading->failure != TD_NONE)
		add_weight(reading, site,
			   TD_WEIGHT_SILENT * clue->credit *
				   odds_as_bystander(reading, site, TD_NONE) *
				   td_odds_of_delay(reading->failure_step - clue->latest_step),
			   parting, false);
}

static struct td_error *visit(struct td_reading *reading, uint32_t site, uint32_t position,
			      uint64_t index)
{
	struct td_site_clue *clue = prepare_clue(reading, site);
	const struct td_episode *episode = reading->episode;
	uint32_t step = reading->steps.items[position];
	clue->leads_up |= reading->failure == 0;
	if (site_of(reading, site)->is_changed)
		reading->latest_change = site;
	clue->visits++;
	clue->position = position;
	clue->tid = episode->runs[TD_FAILING_RUN].thread.tid;
	clue->index = index;
	if (clue->latest_step == step)
		return NULL;
	if (episode->has_failed && clue->latest_step < reading->first_step)
		TD_TRY(td_vec_push(&reading->visited, site));
	if (clue->latest_test != episode->test)
		++*(episode->has_failed ? &clue->failing_tests : &clue->passing_tests);
	clue->latest_test = episode->test;
	clue->latest_step = step;
	bool is_idle = clue->is_condition && reading->scene.is_aligned;
	give_credit(reading, site,
		    td_odds_after_harmless(clue->steps++) * (is_idle ? TD_ODDS_IDLE : 1), TD_NONE);
	return NULL;
}

// A changed condition sent the run another way.
static void take_effect(struct td_reading *reading, uint32_t site)
{
	struct td_site_clue *clue = clue_of(reading, site);
	if (clue->latest_active_step == clue->latest_step)
		return;
	clue->latest_active_step = clue->latest_step;
	give_credit(reading, site, TD_ODDS_ACTIVE * td_odds_after_harmless(clue->active_steps),
		    site);
	clue->active_steps++;
}

// Shares the blame for what happened at `position` among the lines that ran before it.
static void blame(struct td_reading *reading, uint32_t position, double weight, uint32_t parting,
		  bool is_first)
{
	uint32_t step = reading->steps.items[position];
	td_vec_each (site, &reading->visited) {
		const struct td_site_clue *clue = clue_of(reading, *site);
		uint32_t gap = position - TD_MIN(position, clue->position);
		double nearness = td_odds_of_gap(gap) * odds_as_bystander(reading, *site, parting);
		double credit = td_credit_at_parting(clue->credit);
		add_weight(reading, *site,
			   weight * credit * nearness * td_odds_of_delay(step - clue->latest_step),
			   parting, is_first);
	}
}

static void part(struct td_reading *reading, uint32_t position, uint32_t branch, double surprise)
{
	struct td_site_clue *clue = clue_of(reading, branch);
	uint32_t step = reading->steps.items[position];
	if (clue->latest_parted_step == step)
		return;
	clue->latest_parted_step = step;
	const char *function = site_of(reading, branch)->function;
	bool is_noisy = function && td_names_find(&reading->noisy_functions, function) != TD_NONE;
	surprise *=
		td_surprise_after_harmless(clue->parted_steps) * (is_noisy ? TD_SURPRISE_NOISY : 1);
	clue->parted_steps++;
	if (reading->failure == TD_NONE)
		return;
	bool is_same_build = reading->scene.is_aligned && reading->evidence->sites->is_same_build;
	double chance = surprise * pow(td_odds_of_delay(reading->failure_step - step),
				       is_same_build ? TD_PATIENCE_IN_ONE_BUILD : 1);
	bool is_first = !reading->has_parted;
	reading->has_parted = true;
	if (chance * reading->soundness < NEGLIGIBLE ||
	    reading->weighed_partings++ >= MAX_WEIGHED_PARTINGS)
		return;
	double weight = chance * sqrt(reading->soundness);
	blame(reading, position, weight, branch, is_first);
	add_weight(reading, branch, weight, branch, is_first);
	reading->soundness *= is_same_build ? pow(1 - TD_EXPLAINED_AWAY_IN_ONE_BUILD, chance) :
					      1 - TD_EXPLAINED_AWAY * chance;
}

// Without a baseline's tape, a line that has not run before stands for a parting, the more so the
// more often the line before it has.
static void part_at_new_line(struct td_reading *reading, uint32_t position)
{
	const struct td_tape_item *item =
		&reading->scene.tapes[TD_FAILING_RUN].items.items[position];
	if (!position || !is_line(reading, item[-1].site) || clue_of(reading, item->site)->visits)
		return;
	const struct td_own_site *site = site_of(reading, item->site);
	const struct td_site_clue *before = clue_of(reading, item[-1].site);
	uint64_t known = before->steps - 1 + site_of(reading, item[-1].site)->hits[TD_BASELINE];
	if (known && !site->hits[TD_BASELINE])
		part(reading, position, item[-1].site, (double)known / ((double)known + 2));
}

// Whether some items have a line of the condition's function besides the condition.
static bool has_body(const struct td_reading *reading, enum td_run_role role, uint32_t from,
		     uint32_t to, uint32_t condition)
{
	const struct td_tape_item *items = reading->scene.tapes[role].items.items;
	for (uint32_t at = from; at < to; at = items[at].next) {
		if (!is_line(reading, items[at].site) || items[at].site == condition)
			continue;
		const struct td_own_site *site = site_of(reading, items[at].site);
		if (td_text_equal(site->function, site_of(reading, condition)->function) &&
		    site->has_code[role == TD_BASELINE ? TD_FAILING_RUN : TD_BASELINE])
			return true;
	}
	return false;
}

// How much a parting says. One that is the change itself, as when a deleted call is missing, says
// little: a harmless change makes it too.
static double judge_parting(struct td_reading *reading, const struct td_tape_parting *parting)
{
	const struct td_tape_item *items = reading->scene.tapes[TD_FAILING_RUN].items.items;
	uint32_t change = reading->latest_change;
	if (change == TD_NONE)
		return 1;
	const struct td_site_clue *clue = clue_of(reading, change);
	uint32_t gap = parting->position - clue->position;
	if (!clue->is_condition)
		return gap ? 1 : TD_SURPRISE_LOCAL;
	if (gap > MAX_CONDITION_ITEMS && items[parting->branch].site != change)
		return 1;
	if (has_body(reading, TD_FAILING_RUN, parting->position, parting->end, change) ||
	    has_body(reading, TD_BASELINE, parting->there_position, parting->there_end, change))
		take_effect(reading, change);
	return TD_SURPRISE_LOCAL;
}

static struct td_error *read_events(struct td_reading *reading, uint32_t position)
{
	const struct td_partings *partings = &reading->scene.partings;
	const struct td_tape *tape = &reading->scene.tapes[TD_FAILING_RUN];
	for (; reading->next_ghost < partings->ghosts.count; reading->next_ghost++) {
		const struct td_ghost *ghost = &partings->ghosts.items[reading->next_ghost];
		if (ghost->position > position)
			break;
		if (site_of(reading, ghost->site)->is_changed ||
		    prepare_clue(reading, ghost->site)->stand_in.change != TD_NONE)
			TD_TRY(visit(reading, ghost->site, position,
				     tape->items.items[position - (position > 0)].index));
	}
	for (; reading->next_parting < partings->list.count; reading->next_parting++) {
		const struct td_tape_parting *parting =
			&partings->list.items[reading->next_parting];
		if (parting->position > position)
			break;
		if (parting->branch != TD_NONE)
			part(reading, position, tape->items.items[parting->branch].site,
			     judge_parting(reading, parting));
	}
	return NULL;
}

struct td_error *td_reading_pass(struct td_reading *reading, uint32_t from, uint32_t to)
{
	const struct td_tape *tape = &reading->scene.tapes[TD_FAILING_RUN];
	for (uint32_t position = from; position < to; position++) {
		const struct td_tape_item *item = &tape->items.items[position];
		TD_TRY(read_events(reading, position));
		if (!is_line(reading, item->site)) {
			if (item->site != TD_NONE)
				clue_of(reading, item->site)->leads_up |= reading->failure == 0;
			continue;
		}
		if (!reading->scene.is_aligned && reading->failure != TD_NONE)
			part_at_new_line(reading, position);
		TD_TRY(visit(reading, item->site, position, item->index));
	}
	return NULL;
}

struct td_error *td_reading_weigh(struct td_reading *reading, uint32_t failure, uint32_t from,
				  uint32_t to)
{
	reading->failure = failure;
	reading->failure_step = reading->steps.items[to];
	reading->soundness = 1;
	reading->weighed_partings = 0;
	TD_TRY(td_reading_pass(reading, from, to));
	blame(reading, to, TD_WEIGHT_FAILURE * sqrt(reading->soundness), TD_NONE, false);
	reading->failure = TD_NONE;
	return NULL;
}

void td_reading_deinit(struct td_reading *reading)
{
	td_scene_deinit(&reading->scene);
	td_names_deinit(&reading->test_functions);
	td_names_deinit(&reading->noisy_functions);
	td_stand_ins_deinit(&reading->stand_ins);
	td_vec_free(&reading->steps);
	td_vec_free(&reading->visited);
}
