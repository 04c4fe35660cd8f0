// Finding QEMU and our plugin. Errors name the remedy.
#pragma once

#include "base/error.h"
#include "collector/qemu/shared.h"

TD_MUST_USE struct td_error *td_emulator_locate(struct td_emulator_paths *ret);

// Also starts QEMU once, to see that it takes the plugin.
TD_MUST_USE struct td_error *td_emulator_probe(void);
