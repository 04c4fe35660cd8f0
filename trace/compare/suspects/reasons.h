// Puts the evidence against a suspect into words.
#pragma once

#include "trace/compare/suspects/evidence.h"
#include "trace/compare/suspects/suspects.h"

// `seen` is the site whose clue speaks for the suspect, and `blamed` the one that it names. They
// differ for a changed line that has no instructions.
TD_MUST_USE struct td_error *td_reasons_give(struct td_suspect *suspect,
					     const struct td_evidence *evidence, uint32_t seen,
					     uint32_t blamed);

TD_MUST_USE TD_PRINTF(3) struct td_error *td_reason_add(struct td_suspect *suspect,
							const char *code, const char *format, ...);

// Says where the evidence is thin.
TD_MUST_USE struct td_error *td_reasons_note_doubts(struct td_suspects *suspects,
						    const struct td_evidence *evidence);
