#include "trace/index/diagnosis.h"

#include <inttypes.h>

#include "base/number.h"
#include "trace/bundle/system_path.h"
#include "trace/index/omissions.h"
#include "trace/perf/kernel.h"
#include "trace/pt/describe.h"
#include "trace/pt/errata.h"

// Past this many warnings of one kind, the rest are only counted.
#define MAX_NAMED 20

static struct td_error *warn_of_module(const struct td_module *module, const char *unreadable,
				       struct td_warnings *warnings)
{
	if (unreadable)
		return td_warn(warnings, "missing-module", "the file for %s cannot be used: %s",
			       module->system_path, unreadable);
	if (td_perf_is_kernel(module))
		return td_warn(
			warnings, "missing-module",
			"the kernel (build id %s) is missing, so its code is not decoded; record with perf record --kcore or, for the parts that it did not patch, send its vmlinux to POST /v1/modules%s",
			module->build_id ?: "unknown",
			module->build_id ? "" : "?trace=ID&systemPath=PATH");
	if (module->build_id)
		return td_warn(
			warnings, "missing-module",
			"%s (build id %s) is missing, so its code is not decoded; send it to POST /v1/modules",
			module->system_path, module->build_id);
	return td_warn(
		warnings, "missing-module",
		"%s is missing, so its code is not decoded; send it to POST /v1/modules?trace=ID&systemPath=PATH",
		module->system_path);
}

static struct td_error *check_modules(const struct td_source *source, struct td_warnings *warnings)
{
	size_t missing = 0, unpatched = 0;
	for (size_t i = 0; i < source->code.modules.count; i++) {
		const struct td_codemap_module *loaded = &source->code.modules.items[i];
		const struct td_module *module = &source->bundle->modules.items[i];
		if (!module->file && td_perf_is_kernel_module(module))
			continue;
		// A copy from kcore has no such id.
		bool is_vmlinux =
			loaded->elf && loaded->elf->has_gnu_build_id && td_perf_is_kernel(module);
		if ((is_vmlinux || loaded->is_linked) && !unpatched++)
			TD_TRY(td_warn(
				warnings, "unpatched-kernel",
				"the kernel's code is taken from a vmlinux or .ko files, but a kernel patches itself, so expect gaps and some wrong instructions; record with perf record --kcore"));
		if (!loaded->elf && ++missing <= MAX_NAMED)
			TD_TRY(warn_of_module(module, loaded->unreadable, warnings));
		else if (loaded->elf && loaded->unreadable)
			TD_TRY(td_warn(warnings, "unreadable-debug-info",
				       "the debug file for %s cannot be used: %s",
				       module->system_path, loaded->unreadable));
	}
	if (missing <= MAX_NAMED)
		return NULL;
	return td_warn(warnings, "missing-module",
		       "%zu more modules are missing; the trace's list of modules has them all",
		       missing - MAX_NAMED);
}

// Only `record` is sure to have looked for debug files, and to list just the modules that ran.
static struct td_error *check_debug_info(const struct td_source *source,
					 struct td_warnings *warnings)
{
	if (!source->bundle->recording.backend)
		return NULL;
	for (size_t i = 0, named = 0; i < source->code.modules.count && named < MAX_NAMED; i++) {
		const struct td_codemap_module *loaded = &source->code.modules.items[i];
		const struct td_module *module = &source->bundle->modules.items[i];
		if (!loaded->elf || loaded->unreadable || td_dwarf_of(loaded) ||
		    *module->system_path != '/' || td_is_installed_path(module->system_path))
			continue;
		named++;
		TD_TRY(td_warn(
			warnings, "no-debug-info",
			"%s has no debug information, so it has no source lines; %s",
			module->system_path,
			loaded->elf->has_gnu_build_id ?
				"build it with -g or, if it was stripped, send its debug file to POST /v1/modules" :
				"build it with -g, and do not strip it"));
	}
	return NULL;
}

static struct td_error *check_tracks(const struct td_source *source, struct td_warnings *warnings)
{
	size_t unsynced = 0, with_bytes = 0;
	td_vec_each (track, &source->tracks) {
		with_bytes += track->bytes.size > 0;
		if (td_psb_find(track->bytes, 0) < track->bytes.size || !track->bytes.size ||
		    ++unsynced > MAX_NAMED)
			continue;
		TD_TRY(td_warn(
			warnings, "no-sync-point",
			"the %zu bytes of %s %" PRIu64
			" hold no PSB packet, so none can be decoded; is this an Intel PT file?",
			track->bytes.size, track->cpu ? "CPU" : "thread", track->tid));
	}
	if (!with_bytes)
		return td_warn(warnings, "no-sync-point", "every PT file in the trace is empty");
	if (unsynced <= MAX_NAMED)
		return NULL;
	return td_warn(warnings, "no-sync-point", "%zu more PT files hold no PSB packet",
		       unsynced - MAX_NAMED);
}

// Not every recorder tells. But tracing begins with a PSB, after zeroes at most, and it is turned
// on in the kernel: a PSB that finds it on in user code is not the first.
static bool has_lost_start(const struct td_track *track)
{
	if (track->stream->has_wrapped)
		return true;
	struct td_segment first = { track, td_psb_find(track->bytes, 0), track->bytes.size };
	if (first.begin == first.end)
		return false;
	for (uint64_t at = 0; at < first.begin; at++)
		if (track->bytes.data[at])
			return true;
	struct td_scanner scanner = td_segment_scanner(&first);
	return td_scanner_read_header(&scanner) == TD_HEADER_TRACING_ON && !(scanner.last_ip >> 63);
}

static struct td_error *check_starts(const struct td_source *source, struct td_warnings *warnings)
{
	TD_AUTO_WRITER struct td_writer owners = { 0 };
	size_t count = 0;
	td_vec_each (track, &source->tracks)
		if (has_lost_start(track) && ++count <= MAX_NAMED)
			td_writef(&owners, "%s%" PRIu64, count > 1 ? ", " : "", track->tid);
	if (!count)
		return NULL;
	if (count > MAX_NAMED)
		td_writef(&owners, " and %zu more", count - MAX_NAMED);
	TD_TRY(td_writer_finish(&owners));
	bool is_part = td_omissions_of(&source->bundle->warnings) & TD_OMITS_REST;
	return td_warn(
		warnings, "wrapped",
		"the trace lost its start on %s%s %s, so what ran earlier is not in what was kept; for all of it, %s",
		source->bundle->mode == TD_PER_THREAD ? "thread" : "CPU", count > 1 ? "s" : "",
		owners.data,
		is_part ? "see the trace that it was cut from" : "record with a larger buffer");
}

static void suggest_remedy(const struct td_bundle *bundle, const struct td_tally *tally,
			   enum td_cause cause, struct td_writer *out)
{
	static const char *const remedies[TD_CAUSE_COUNT] = {
		[TD_CAUSE_MISSING_MODULE] = "send the missing modules",
		[TD_CAUSE_BAD_PACKET] = "the PT data is damaged, or from a newer processor",
		[TD_CAUSE_OVERFLOW] = "record with fewer timing packets",
		[TD_CAUSE_LOST_DATA] = "record with a larger buffer",
		[TD_CAUSE_LOST_SWITCHES] = "record with a larger buffer for context switches",
	};
	if (cause != TD_CAUSE_UNMAPPED) {
		td_write_text(out,
			      remedies[cause] ?:
				      "a module is probably another build than the one that ran, "
				      "has the wrong loadAddress, or was patched in memory");
		return;
	}
	td_writef(out, "code ran at 0x%" PRIx64 ", where no module lies: ", tally->lowest_unmapped);
	td_write_text(out, bundle->mode == TD_KERNEL ?
				   "with KASLR, the kernel's loadAddress must be the address of "
				   "_stext in /proc/kallsyms" :
				   "a loadAddress is wrong, a module is not listed, or the code "
				   "was generated at run time");
}

static struct td_error *check_errors(const struct td_bundle *bundle, const struct td_tally *tally,
				     struct td_index_summary *summary)
{
	if (tally->ownerless_errors)
		TD_TRY(td_warn(&summary->warnings, "decode-errors",
			       "data was lost or damaged in %" PRIu64
			       " places while no listed process was known to run",
			       tally->ownerless_errors));
	if (!summary->errors)
		return NULL;
	TD_AUTO_WRITER struct td_writer text = { 0 };
	td_writef(&text, "%" PRIu64 " %s in the trace (", summary->errors,
		  summary->errors == 1 ? "gap" : "gaps");
	enum td_cause commonest = 0;
	const char *separator = "";
	for (enum td_cause cause = 0; cause < TD_CAUSE_COUNT; cause++) {
		if (!tally->errors[cause])
			continue;
		td_writef(&text, "%s%s: %" PRIu64, separator, td_cause_name(cause),
			  tally->errors[cause]);
		separator = ", ";
		if (tally->errors[cause] > tally->errors[commonest])
			commonest = cause;
	}
	td_write_text(&text, "); ");
	// Calls are lost in missing code, so it causes more gaps of other kinds than of its own.
	suggest_remedy(bundle, tally,
		       tally->errors[TD_CAUSE_MISSING_MODULE] ? TD_CAUSE_MISSING_MODULE : commonest,
		       &text);
	TD_TRY(td_writer_finish(&text));
	return td_warn(&summary->warnings, "decode-errors", "%s", text.data);
}

struct td_error *td_diagnose(const struct td_source *source, const struct td_tally *tally,
			     struct td_index_summary *summary)
{
	const struct td_bundle *bundle = source->bundle;
	struct td_warnings *warnings = &summary->warnings;
	TD_TRY(check_modules(source, warnings));
	TD_TRY(check_debug_info(source, warnings));
	TD_TRY(td_perf_warn_of_kernel_modules(bundle, warnings));
	if (!td_errata_are_known(&bundle->cpu_info))
		TD_TRY(td_warn(
			warnings, "unknown-cpu",
			"the errata of this processor (family %u, model %u) are not known, so %s",
			bundle->cpu_info.family, bundle->cpu_info.model,
			bundle->cpu_info.is_intel ? "those of Intel's latest ones are assumed" :
						    "it is taken to have none"));
	TD_TRY(check_tracks(source, warnings));
	TD_TRY(check_starts(source, warnings));
	if (tally->unattributed_bytes)
		TD_TRY(td_warn(
			warnings, "unattributed-trace",
			"%s of packets fall in times when no listed process ran, and are not decoded; unless other programs shared the CPUs, check the pids and \"tscPerfZeroConversion\"",
			td_format_size(tally->unattributed_bytes).text));
	if (tally->doubtful_runs)
		TD_TRY(td_warn(
			warnings, "uncertain-threads",
			"%" PRIu64
			" of the stretches that began near a context switch may have gone to the wrong thread, as the trace's clock is too coarse to tell; record with MTC packets at a period of 3, or per thread",
			tally->doubtful_runs));
	return check_errors(bundle, tally, summary);
}
