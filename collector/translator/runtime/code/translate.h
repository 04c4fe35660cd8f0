// Makes a fragment of the program's code.
#pragma once

#include "collector/translator/runtime/code/cache.h"

// Of that at the thread's `pc`; NULL if no code is known there. It needs the lock, and
// td_cache_prepare().
struct td_fragment *td_translate(struct td_guest_thread *thread);
