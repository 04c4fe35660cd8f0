// Reads and validates a description, in any of LLDB's spellings. It opens no file.
#pragma once

#include "base/map.h"
#include "trace/bundle/bundle.h"
#include "trace/bundle/fields.h"

// json-c needs about a kilobyte for each.
#define TD_MAX_DESCRIPTION_OBJECTS 400000

enum td_data_format {
	TD_PACKETS_FILE,
	TD_SWITCHES_FILE,
	TD_PATCHES_FILE,
	TD_OUTPUT_FILE,
	TD_SOURCE_FILE,
	TD_CORE_FILE,
};

// A place that names a file that is no module.
struct td_data_use {
	char **file; // in the bundle
	enum td_data_format format;
	struct td_pointer pointer;
};

// An object that describes a module. Several may describe the same one.
struct td_module_use {
	uint32_t module;
	struct td_pointer pointer;
};

struct td_reader {
	bool is_stored; // set by the caller: the text is ours, so only its types are checked
	struct td_warnings *warnings; // set by the caller, or NULL
	// As much as could be read, with the description's paths in place of keys.
	struct td_bundle bundle;
	struct td_faults faults;
	TD_VEC(struct td_data_use) data_uses;
	TD_VEC(struct td_module_use) module_uses;
	size_t table_size;     // the first modules of the bundle are those of the table
	uint64_t source_bytes; // of the source files that have been checked
	size_t suspicions;     // only the first few get a warning
	struct td_map modules_by_hash, pids, tids, cpu_ids;
};

// Fails only if the text is not JSON. What else is wrong is in `faults`.
TD_MUST_USE struct td_error *td_reader_read(struct td_reader *reader, struct td_bytes text);
// Moves the bundle out, unless there are faults.
TD_MUST_USE struct td_error *td_reader_take_bundle(struct td_reader *reader, struct td_bundle *ret);
void td_reader_deinit(struct td_reader *reader);

// For a key whose absence changes the result without a fault. Unknown keys are ignored, so this
// warns of one that is nearly it.
struct td_field td_reader_optional(struct td_reader *reader, struct td_field object,
				   const char *key);

// As td_field_address(), but warns of an integer that seems to have passed through a double.
bool td_reader_address(struct td_reader *reader, struct td_field field, uint64_t *ret);

// Copies the path to `file`, and notes the use. The arrays that hold `file` are sized before they
// are filled, so it does not move.
void td_read_data_path(struct td_reader *reader, struct td_field field, enum td_data_format format,
		       char **file);

// The object under the "tracedepot" key.
static inline struct td_field td_field_extension(struct td_field object)
{
	return td_field_object(td_field_optional(object, "tracedepot"));
}

// Equal for modules that a reader takes to be one.
uint64_t td_module_hash(const struct td_module *module);

// The parts in read_modules.c. The table comes first.
void td_read_module_table(struct td_reader *reader, struct td_field extension);
void td_read_supplements(struct td_reader *reader, struct td_field array);
void td_read_mappings(struct td_reader *reader, struct td_field array, struct td_space *space);
void td_read_process_modules(struct td_reader *reader, struct td_field array,
			     struct td_space *space);
void td_read_kernel_image(struct td_reader *reader, struct td_field kernel);

// The parts in read_extensions.c. Each takes the object under a "tracedepot" key.
void td_read_losses(const struct td_reader *reader, struct td_field extension,
		    struct td_stream *stream);
void td_read_exec_times(const struct td_reader *reader, struct td_field extension,
			struct td_process *process);
void td_read_root_extension(struct td_field extension, struct td_bundle *bundle);

// The parts in attachments.c. All but the first are for resolving, and need `warnings`.
void td_read_attachments(struct td_reader *reader, struct td_field extension);
// `is_outside` says that the file with this key is not in the description's folder.
TD_MUST_USE struct td_error *td_check_attachment(struct td_reader *reader,
						 const struct td_data_use *use,
						 const struct td_files *files, const char *key,
						 bool is_outside);
// For one that is not there. People delete them before they share a bundle, so that is no fault.
TD_MUST_USE struct td_error *td_drop_attachment(struct td_reader *reader,
						const struct td_data_use *use);
// Comes last, as it moves the others.
TD_MUST_USE struct td_error *td_forget_dropped_sources(struct td_reader *reader);
