// Where a repository is.
#pragma once

struct td_location {
	const char *data_path;	 // all of it, or with a catalog elsewhere a daemon's working files
	const char *catalog_url; // NULL for SQLite in the folder. It may hold a password
	const char *blobs_url;	 // "s3://..."; goes with `catalog_url`, wherever blobs are needed
};
