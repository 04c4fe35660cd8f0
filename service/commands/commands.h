// The subcommands. Each has a file of its own, and a row in main.c.
#pragma once

#include "service/options.h"

extern const struct td_command td_serve_command;
extern const struct td_command td_record_command;
extern const struct td_command td_push_command;
extern const struct td_command td_pull_command;
extern const struct td_command td_list_command;
extern const struct td_command td_failures_command;
extern const struct td_command td_search_command;
extern const struct td_command td_show_command;
extern const struct td_command td_explain_command;
extern const struct td_command td_gdb_command;
extern const struct td_command td_output_command;
extern const struct td_command td_diff_command;
extern const struct td_command td_delete_command;
extern const struct td_command td_reindex_command;
extern const struct td_command td_validate_command;
extern const struct td_command td_doctor_command;
extern const struct td_command td_token_command;
extern const struct td_command td_fsck_command;
extern const struct td_command td_backup_command;
extern const struct td_command td_migrate_command;
extern const struct td_command td_routes_command;
extern const struct td_command td_worker_command;
extern const struct td_command td_describe_command;

extern const struct td_command *const td_commands[];
extern const size_t td_command_count;
