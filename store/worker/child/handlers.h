// What a worker does for each request.
#pragma once

// All of `tracedepot worker`. Returns the exit status.
int td_worker_main(void);
