// Which of Intel's errata for PT a processor has. libipt's own list ends where its release does.
#pragma once

#include "trace/bundle/bundle.h"

// BDM70 is not here: see td_scanner_read_header().
enum td_erratum {
	TD_BDM64 = 1 << 0,  // the branch before a transaction's abort may be wrong
	TD_SKD007 = 1 << 1, // an OVF may begin in the second byte of a CYC
	TD_SKD010 = 1 << 2, // the FUP after an OVF may be missing
	TD_SKD022 = 1 << 3, // a VM entry that ends tracing may have a FUP
	TD_SKL014 = 1 << 4, // a direct branch out of the filter may have a TIP.PGD with no address
	TD_SKZ84 = 1 << 5,  // in a guest, a TMA may be corrupt and a byte too long
	TD_APL11 = 1 << 6,  // an OVF may be followed by a needless TIP.PGD
	TD_APL12 = 1 << 7,  // an OVF may be followed by a FUP although tracing is off
};

// A set of them. An Intel model that is not listed is taken to be like the latest ones.
unsigned td_errata_of(const struct td_cpu_info *cpu);

bool td_errata_are_known(const struct td_cpu_info *cpu);
