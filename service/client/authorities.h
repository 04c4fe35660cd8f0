// Where this system keeps the certificates of the authorities that it trusts.
#pragma once

// A file in PEM, or NULL. libcurl knows only Debian's, and the client runs on other systems too.
const char *td_authorities_path(void);
