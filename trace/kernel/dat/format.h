// The constants of trace.dat.
#pragma once

#define TD_DAT_MAGIC "\x17\x08\x44tracing"
#define TD_DAT_MAX_CPUS 8192 // the kernel's own limit

// In version 6, one of these precedes each part after the metadata. Their NULs are in the file.
#define TD_DAT_OPTIONS "options  "
#define TD_DAT_FLYRECORD "flyrecord"
#define TD_DAT_LATENCY "latency  "

// In version 7, a section has the id of the option that points to it.
enum td_dat_option {
	TD_DAT_DONE = 0,
	TD_DAT_DATE = 1,
	TD_DAT_CPUSTAT = 2,
	TD_DAT_BUFFER = 3,
	TD_DAT_TRACECLOCK = 4,
	TD_DAT_UNAME = 5,
	TD_DAT_OFFSET = 7,
	TD_DAT_TIME_SHIFT = 12,
	TD_DAT_TSC2NSEC = 14,
	// The metadata, in the order of version 6.
	TD_DAT_HEADER_INFO = 16,
	TD_DAT_FTRACE_EVENTS = 17,
	TD_DAT_EVENT_FORMATS = 18,
	TD_DAT_KALLSYMS = 19,
	TD_DAT_PRINTK = 20,
	TD_DAT_CMDLINES = 21,
	TD_DAT_BUFFER_TEXT = 22,
	TD_DAT_LAST_BOOT = 24, // an instance's name, a colon, and its last_boot_info
};

// Among the CPUSTAT options, a line with this and a name begins those of an instance.
#define TD_DAT_STATS_OF "Buffer: "
