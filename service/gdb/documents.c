#include "service/gdb/documents.h"

#include <elf.h>
#include <inttypes.h>

#include "base/text.h"
#include "service/gdb/files.h"
#include "service/gdb/values.h"

static void write_escaped(struct td_writer *out, const char *text)
{
	TD_AUTO_WRITER struct td_writer printable = { 0 };
	td_write_printable(&printable, text);
	for (size_t i = 0; i < printable.size; i++) {
		if (strchr("<>&\"'", printable.data[i]))
			td_writef(out, "&#%d;", printable.data[i]);
		else
			td_write_char(out, printable.data[i]);
	}
}

static struct td_error *write_features(struct td_gdb_session *session, struct td_writer *out)
{
	(void)session;
	td_write_text(
		out,
		"<target><architecture>i386:x86-64</architecture><osabi>GNU/Linux</osabi></target>");
	return NULL;
}

static struct td_error *write_program(struct td_gdb_session *session, struct td_writer *out)
{
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_gdb_module_path(session->folder, session->program, 0));
	td_write_text(out, path);
	return NULL;
}

// By these GDB places the program, and knows the dynamic loader.
static struct td_error *write_auxv(struct td_gdb_session *session, struct td_writer *out)
{
	td_gdb_each (module, session->program, "modules") {
		Elf64_auxv_t entry = { AT_ENTRY, { td_gdb_address(module, "entry") } };
		if (td_text_equal(td_get_string(module, "role"), "loader"))
			entry = (Elf64_auxv_t){ AT_BASE, { td_gdb_address(module, "bias") } };
		if (!module_place || entry.a_type == AT_BASE)
			td_write(out, &entry, sizeof(entry));
	}
	td_write(out, &(Elf64_auxv_t){ AT_NULL }, sizeof(Elf64_auxv_t));
	return NULL;
}

static struct td_error *write_libraries(struct td_gdb_session *session, struct td_writer *out)
{
	td_write_text(out, "<library-list-svr4 version=\"1.0\">");
	td_gdb_each (module, session->program, "modules") {
		if (!module_place)
			continue;
		TD_AUTO_FREE char *path = NULL;
		TD_TRY_ALLOC(path,
			     td_gdb_module_path(session->folder, session->program, module_place));
		td_write_text(out, "<library name=\"");
		write_escaped(out, path);
		td_writef(out,
			  "\" lmid=\"0x0\" lm=\"0x%zx\" l_addr=\"0x%" PRIx64 "\" l_ld=\"0x%" PRIx64
			  "\"/>",
			  module_place, td_gdb_address(module, "bias"),
			  td_gdb_address(module, "dynamic"));
	}
	td_write_text(out, "</library-list-svr4>");
	return NULL;
}

static struct td_error *write_threads(struct td_gdb_session *session, struct td_writer *out)
{
	struct json_object *threads = NULL;
	TD_TRY(td_gdb_threads(session, &threads));
	td_write_text(out, "<threads>");
	td_gdb_each (thread, threads, "threads") {
		td_writef(out, "<thread id=\"%" PRIx64 "\"", td_gdb_id_of(td_gdb_tid(thread)));
		if (td_get_string(thread, "name")) {
			td_write_text(out, " name=\"");
			write_escaped(out, td_get_string(thread, "name"));
			td_write_char(out, '"');
		}
		td_write_text(out, "/>");
	}
	td_write_text(out, "</threads>");
	return NULL;
}

// Only a fault's is known in full.
static struct td_error *write_signal(struct td_gdb_session *session, struct td_writer *out)
{
	if (!session->shows_kept || !td_get_string(session->kept, "faultAddress"))
		return td_error_new(TD_NOT_FOUND,
				    "$_siginfo is known only at a fault whose values were kept");
	struct {
		int32_t number, error, code, padding;
		uint64_t address, rest[13];
	} signal = { (int32_t)td_get_i64(session->kept, "signal", 0), 0,
		     (int32_t)td_get_i64(session->kept, "signalCode", 0), 0,
		     td_gdb_address(session->kept, "faultAddress") };
	td_write(out, &signal, sizeof(signal));
	return NULL;
}

static const struct {
	const char *name;
	struct td_error *(*write)(struct td_gdb_session *session, struct td_writer *out);
} documents[] = {
	{ "features", write_features }, { "exec-file", write_program },
	{ "auxv", write_auxv },		{ "libraries-svr4", write_libraries },
	{ "threads", write_threads },	{ "traceframe-info", td_gdb_write_known_memory },
	{ "siginfo", write_signal },
};

struct td_error *td_gdb_write_document(struct td_gdb_session *session, const char *name,
				       struct td_writer *out)
{
	for (size_t i = 0; i < TD_COUNT(documents); i++)
		if (td_text_equal(name, documents[i].name))
			return documents[i].write(session, out) ?: td_writer_finish(out);
	return td_error_new(TD_NOT_FOUND, "GDB asked for '%s', which a trace does not have", name);
}

void td_gdb_write_document_names(struct td_writer *out)
{
	for (size_t i = 0; i < TD_COUNT(documents); i++)
		td_writef(out, ";qXfer:%s:read+", documents[i].name);
}
