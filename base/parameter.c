#include "base/parameter.h"

#include <string.h>

size_t td_choice_index(const char *const *choices, const char *text)
{
	size_t index = 0;
	while (choices[index] && strcmp(choices[index], text) != 0)
		index++;
	return index;
}
