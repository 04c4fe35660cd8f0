// Tells a signal's handler from the target of a branch, and notes which thread a signal killed.
//
// QEMU tells plugins nothing of signals. But the plugin is also preloaded, and so stands between
// QEMU and the C library's sigaction() and kill().
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

enum td_signal_kind { TD_SIGNAL_NONE, TD_SIGNAL_FAULT, TD_SIGNAL_ASYNCHRONOUS };

// What has reached this thread, and may not be delivered yet.
extern __thread volatile sig_atomic_t td_signal_arrived;
// A jump to a bad address enters this one without a signal from the host.
extern _Atomic uint64_t td_segv_handler;

// A quick test of whether td_signals_take_at() may find anything.
static inline bool td_signals_suspect(uint64_t ip)
{
	return td_signal_arrived || ip == td_segv_handler;
}

// What kind of signal has brought the thread to `ip`, if any.
enum td_signal_kind td_signals_take_at(uint64_t ip);

bool td_signals_is_handler(uint64_t ip);
void td_signals_set_handler(uint64_t signal, uint64_t handler);

// Keeps QEMU's report of a fatal signal out of the program's standard error.
void td_signals_silence_qemu(void);
