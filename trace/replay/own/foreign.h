// The tables of code that is not a project's own. Each ends with NULL.
#pragma once

// Patterns of paths: see patterns.h.
extern const char *const td_foreign_modules[], *const td_foreign_files[];
// What a package manager put there. It is own only in a run that has nothing else.
extern const char *const td_installed_modules[];

// Patterns for fnmatch(), for code of which only the name is known.
extern const char *const td_foreign_functions[];

// The top folders of Go's standard library.
extern const char *const td_go_packages[];
