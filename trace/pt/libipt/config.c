#include "trace/pt/libipt/config.h"

#include "base/text.h"
#include "trace/pt/errata.h"

// The values of an ADDRn_CFG field in IA32_RTIT_CTL.
enum { RANGE_FILTERS = 1, RANGE_STOPS = 2 };

struct pt_config td_libipt_config(const struct td_source *source)
{
	const struct td_clock *clock = &source->bundle->clock;
	struct pt_config config;
	pt_config_init(&config);
	// The rest are dealt with before libipt sees the packets.
	config.errata = (struct pt_errata){ .bdm64 = !!(source->errata & TD_BDM64),
					    .skd010 = !!(source->errata & TD_SKD010),
					    .skd022 = !!(source->errata & TD_SKD022),
					    .skl014 = !!(source->errata & TD_SKL014),
					    .apl11 = !!(source->errata & TD_APL11),
					    .apl12 = !!(source->errata & TD_APL12) };
	config.mtc_freq = clock->mtc_period;
	config.cpuid_0x15_ebx = clock->ctc_ratio_numerator;
	config.cpuid_0x15_eax = clock->ctc_ratio_denominator;
	config.nom_freq = clock->nominal_ratio;
	return config;
}

bool td_libipt_needs_filter(const struct td_source *source)
{
	return source->bundle->filters.count && source->errata & TD_SKL014;
}

// perf keeps the path as it was typed, so only the last part can be compared.
static bool is_filtered(const struct td_module *module, const struct td_address_filter *filter)
{
	return td_text_equal(td_base_name(module->system_path), td_base_name(filter->path));
}

static bool has_file(const struct td_bundle *bundle, const struct td_address_filter *filter)
{
	td_vec_each (module, &bundle->modules) {
		if (is_filtered(module, filter))
			return true;
	}
	return false;
}

// The part of a filter's range that is mapped, or is mapped next, with both its ends. Returns
// false if there is none.
static bool place(const struct td_bundle *bundle, const struct td_image *image,
		  const struct td_address_filter *filter, uint64_t ret[2])
{
	uint64_t last = filter->start + filter->size - 1;
	if (!filter->path) {
		ret[0] = filter->start;
		ret[1] = last;
		return true;
	}
	if (image->process >= bundle->processes.count)
		return false;
	td_vec_each (mapping, &bundle->processes.items[image->process].space.mappings) {
		uint64_t from = TD_MAX(filter->start, mapping->file_offset);
		uint64_t to = TD_MIN(last, mapping->file_offset + mapping->length - 1);
		if (!mapping->length || from > to ||
		    (mapping->until_tsc && mapping->until_tsc <= image->tsc) ||
		    !is_filtered(&bundle->modules.items[mapping->module], filter))
			continue;
		ret[0] = mapping->address + (from - mapping->file_offset);
		ret[1] = ret[0] + (to - from);
		return true;
	}
	return false;
}

struct pt_conf_addr_filter td_libipt_filter(const struct td_source *source,
					    const struct td_image *image)
{
	const struct td_bundle *bundle = source->bundle;
	uint64_t ranges[TD_MAX_ADDRESS_FILTERS][2] = { 0 }, kinds = 0;
	for (size_t i = 0; i < bundle->filters.count; i++) {
		const struct td_address_filter *filter = &bundle->filters.items[i];
		uint64_t kind = filter->stops ? RANGE_STOPS : RANGE_FILTERS;
		if (place(bundle, image, filter, ranges[i]))
			kinds |= kind << 4 * i;
		else if (!has_file(bundle, filter))
			return (struct pt_conf_addr_filter){ 0 };
	}
	return (struct pt_conf_addr_filter){ { kinds },	   ranges[0][0], ranges[0][1],
					     ranges[1][0], ranges[1][1], ranges[2][0],
					     ranges[2][1], ranges[3][0], ranges[3][1] };
}
