#pragma once

// How many this process may run on: 1 or more.
unsigned td_core_count(void);
