// Files compiled into the binary by td_embed() in CMakeLists.txt.
#pragma once

struct td_asset {
	const char *path; // from the root of the repository, or of the build
	const char *begin, *end;
};

// Ends with a NULL path.
extern const struct td_asset td_assets[];

// NULL if there is none.
const struct td_asset *td_asset_find(const char *path);
