#include "service/location.h"

struct td_error *td_option_location(const struct td_arguments *arguments, struct td_location *ret)
{
	*ret = (struct td_location){ .catalog_url = td_option_text(arguments, "catalog") };
	return td_option_data_folder(arguments, &ret->data_path);
}
