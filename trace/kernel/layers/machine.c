#include "trace/kernel/layers/machine.h"

struct td_error *td_machine_intern(struct td_machine *machine, const char *text, const char **ret)
{
	uint32_t number;
	TD_TRY(td_names_intern(&machine->strings, text, &number));
	*ret = machine->strings.list.items[number];
	return NULL;
}

void td_machine_deinit(struct td_machine *machine)
{
	td_vec_each (process, &machine->processes)
		td_vec_free(&process->mappings);
	td_vec_free(&machine->processes);
	td_vec_free(&machine->tasks);
	td_vec_free(&machine->cpus);
	td_names_deinit(&machine->strings);
	td_map_free(&machine->path_by_file);
	td_orc_deinit(&machine->orc);
}
