// How the run-time notes the program's output in the recorder's log.
#pragma once

#include "collector/output/tap.h"
#include "collector/translator/runtime/thread.h"

struct td_tap td_tap_of(struct td_guest_thread *thread);
