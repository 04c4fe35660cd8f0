// Notes the program's output in the recorder's log.
#pragma once

#include "collector/translator/runtime/switch.h"

// Takes any call that has been made.
void td_writes_note(struct td_guest_thread *thread, const struct td_system_call *call, long result);
