#include "store/model/baseline.h"

#include "base/text.h"

static const char *value_of(const struct td_tag *tags, size_t count, const char *key)
{
	for (size_t i = 0; i < count; i++)
		if (td_text_equal(tags[i].key, key) && *tags[i].value)
			return tags[i].value;
	return NULL;
}

bool td_tags_name_default_branch(const struct td_tag *tags, size_t count)
{
	const char *branch = value_of(tags, count, TD_TAG_BRANCH);
	const char *usual = value_of(tags, count, TD_TAG_DEFAULT_BRANCH);
	return branch && !value_of(tags, count, TD_TAG_TARGET_BRANCH) &&
	       (td_text_equal(branch, usual ?: "main") || td_text_equal(branch, usual ?: "master"));
}
